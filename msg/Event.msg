# Something that happened at an instant, such as a grasp.
std_msgs/Header header           # when it happened, dated back to the onset
string id
string type
string arm
builtin_interfaces/Time decided  # stamp of the newest sample that the decision needed
float64 confidence               # 0 to 1
Evidence[] evidence
string source                    # operator, detector, model or reviewer

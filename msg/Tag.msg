# An accepted command.
std_msgs/Header header  # when it was given
string id
string verb
string label            # a label, tier, outcome or context key; for undo, the id of a tag
string text             # an instruction, remark, reason or context value
string arm
bool known              # whether the label is in the ontology
string source

# The message of another camera or LiDAR that belongs to a frame.
string topic
builtin_interfaces/Time stamp  # its header stamp
int64 skew_ns                  # its time minus the frame's
int64 received_ns              # its log_time in the episode
bool valid

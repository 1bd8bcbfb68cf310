# The recorder's state: sent twice a second, and once for every command.
std_msgs/Header header
string state                     # waiting, ready, recording or error
string episode                   # the folder being written
builtin_interfaces/Time started
string instruction
Segment[] open_segments
Reply reply                      # to the latest command
StreamHealth[] streams
string[] problems
float64 disk_minutes_left        # at the present data rate; -1 while that is unknown
TakeSummary[] takes              # the latest, newest first
PlanProgress[] plan

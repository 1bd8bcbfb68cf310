# One task of the session plan.
string task
string instruction
uint32 done
uint32 target
bool current
string next_subtask  # what the next command would open

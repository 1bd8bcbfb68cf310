string topic
string state     # ok, waiting (nothing yet), silent or frozen
bool required    # whether start is refused without it
float64 rate_hz
uint64 messages
int64 lost       # in transport; -1 where that cannot be known
uint64 overflow  # dropped here, because the disk fell behind
string problem   # the likely cause and what to do

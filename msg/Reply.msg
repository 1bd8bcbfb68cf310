# The answer to a command, sent once what it changed is written.
uint64 sequence  # counts replies from 1
string id        # of the typed command; empty for a line
string line
string verb      # empty if the line was not understood
bool accepted
string message

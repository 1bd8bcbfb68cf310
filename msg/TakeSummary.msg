# An episode of this session.
string episode
string instruction
float64 duration_s
string outcome   # success, failure or empty
string proposed  # the detectors' outcome; the confirm command accepts it
string reason    # for the proposal
bool discarded

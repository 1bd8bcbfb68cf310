# Every stream at the instant of one reference image.
std_msgs/Header header  # the image's own header
int64 time_ns           # the instant: the stamp plus its offset, or the receive time if the stamp is unusable
string reference        # the camera's topic; empty for frames at a fixed rate
StreamMatch[] streams
ArmState[] arms

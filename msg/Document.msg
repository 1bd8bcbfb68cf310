# State that an episode needs in order to stand alone: the effective config, or the arms' models.
std_msgs/Header header
string json

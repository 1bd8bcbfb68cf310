# The typed form of a command line: "@ARM VERB ARGUMENT".
std_msgs/Header header  # when it was meant, if that was up to a minute ago; zero for now
string id               # any text; comes back in the reply
string arm
string verb
string argument

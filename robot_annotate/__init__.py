"""Record robot demonstrations on ROS 2 and have them labelled by the time they end."""

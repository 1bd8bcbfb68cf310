"""What the robot's own signals say happened: the wrench model and the detectors."""

"""Camera geometry, and the labels that the robot can supply by itself."""

"""Labels in space: their geometry, their tracks, and those that the robot supplies itself."""

"""Turns messages and commands into episodes, live or from a bag. It imports no rclpy."""

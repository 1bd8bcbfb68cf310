"""What the end effector holds: a hidden semi-Markov model over its stops."""

"""Motion primitives: what the arm is doing, as segments with no gaps."""

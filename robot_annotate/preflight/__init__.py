"""What is run before recording: `doctor`, `init` and `calibrate`."""

"""What this robot is: its profile, its cameras, and which topics belong to which arm."""

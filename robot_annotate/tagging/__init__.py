"""What the operator says: the command grammar, the session and its segments."""

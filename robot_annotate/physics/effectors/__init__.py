"""End effectors. Each kind turns its own signals into the same evidence of holding."""

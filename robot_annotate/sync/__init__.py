"""Streams on one timeline: transforms, each arm's signals and synced frames."""

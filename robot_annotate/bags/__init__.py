"""Reads any recording, and writes MCAP."""

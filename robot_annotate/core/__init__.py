"""Typed values that every other folder shares, and the schemas of users' files."""

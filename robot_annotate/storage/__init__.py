"""Bags and episodes on disk: reading, writing, recovery and the edit journal."""

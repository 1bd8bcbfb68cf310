"""The web pages: live, and review."""

"""The page that a reviewer corrects episodes with."""

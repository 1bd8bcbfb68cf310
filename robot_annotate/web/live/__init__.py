"""The page that an operator records with."""

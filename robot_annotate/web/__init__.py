"""The live page and the review page."""

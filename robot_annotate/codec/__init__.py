"""Bytes to values and back: CDR, images, video, clouds and our own messages."""

"""Streams on one timeline: series, clocks, TF, synced frames and stream health."""

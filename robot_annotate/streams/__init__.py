"""Raw messages to arrays: CDR batches, clocks and stream health."""

"""Many episodes: index, check, rank, report and export."""

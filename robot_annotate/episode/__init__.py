"""An episode on the disk: its reader, writer, journal and recovery."""

"""The pipeline, the session and the disk put together. Nodes and replay both drive this."""

"""The model of what the wrist sensor reads when nothing touches the tool."""

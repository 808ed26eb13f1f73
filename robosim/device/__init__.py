"""A real rig at the end of a serial line."""

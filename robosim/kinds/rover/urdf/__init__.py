"""Turns a user's URDF or xacro file into plain data. Start at `reader.read_robot`."""

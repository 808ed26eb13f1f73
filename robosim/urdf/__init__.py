"""Turns a robot's URDF or xacro file into plain data. Start at `reader.read_robot`."""

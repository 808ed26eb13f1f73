"""Occupancy maps: read from ROS's files or drawn as text, and packed to travel in a scene."""

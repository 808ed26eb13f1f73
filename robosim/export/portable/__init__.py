"""The parts of an exported policy. Their source is copied into policy.py, with all that it uses.

So they may use only numpy 1.21 and Python 3.10, which is what ROS 2 Humble has.
"""

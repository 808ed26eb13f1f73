"""Writes a run's whole policy as one file, in Python or in C, which needs no robosim.

policy.py gathers the data, python.py and header.py write it, and agreement.py checks the result.
standalone.py and driving.py run on the robot, so they keep to ROS 2 Humble's Python 3.10 and numpy
1.21, as do all the modules that they and the policies import.
"""

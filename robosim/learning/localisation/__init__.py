"""Monte Carlo localisation: where a rover is on its map, from its own odometry and lidar.

Start at particle_filter.py. Section numbers are those of Thrun, Burgard and Fox,
Probabilistic Robotics (2005).
"""

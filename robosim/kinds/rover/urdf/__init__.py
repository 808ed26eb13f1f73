"""The limits that the lidar shares with robots' files."""

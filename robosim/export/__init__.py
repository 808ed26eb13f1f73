"""Writes a run's whole policy as one file, in Python or in C, which needs no robosim."""

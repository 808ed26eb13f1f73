"""Shapes and poses on a floor, and solids in space. Needs only numpy."""

"""Shapes, rays and contacts on a floor, and the solids that drawings are made of."""

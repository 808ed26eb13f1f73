"""Finite models, dynamic programming and the floor grid."""

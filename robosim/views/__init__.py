"""Figures, films and the live view."""

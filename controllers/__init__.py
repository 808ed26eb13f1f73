"""The bundled controllers, one file for each algorithm."""

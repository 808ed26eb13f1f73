"""The service: its port, and the workers that hold its worlds."""

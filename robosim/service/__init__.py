"""The protocol, and both of its ends. No other package imports ZeroMQ."""

"""The protocol, and the end of it that controllers hold. It imports no world."""

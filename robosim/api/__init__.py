"""All that the commands do, callable from Python. docs/python.md is the manual."""

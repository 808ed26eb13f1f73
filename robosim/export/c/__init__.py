"""Writes a policy as a C99 header. The .h files here mirror `portable` and the features.

Each paragraph of them defines one thing, and a header takes only those that its policy uses.
"""

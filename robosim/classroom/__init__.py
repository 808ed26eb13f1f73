"""For a class: marks a student's learner, and tells the lobby how a run is going.

A learner is marked by what it does, and never by its text. `trials` feeds it fixed transitions,
and `marking` holds its choices and updates against the right `rules` and the usual mistakes.
"""

"""For a class: marks a student's learner, tells the lobby how a run is going, and holds contests.

A learner is marked by what it does, and never by its text. `trials` feeds it fixed transitions,
and `marking` holds its choices and updates against the right `rules` and the usual mistakes.

In a `contest`, each of the `entrants` speaks only to a `referee` of its own, who tests it alone or
enters it in a `race`. `competing` is what a Python entrant does at the other end.
"""

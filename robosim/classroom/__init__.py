"""Holds a student's controller against a rule, by what it does and never by its text.

`trials` feeds it fixed transitions. `choices` judges its actions, and `updates` its table, by the
right `rules` and the usual `mistakes`.
"""

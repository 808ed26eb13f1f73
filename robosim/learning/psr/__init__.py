"""Predictive state representations, learned from a record of actions and what followed."""

"""Finite models, with or without hidden state, and the methods that plan on them."""

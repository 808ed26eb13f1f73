"""The one training loop, and the parts that controllers are made of."""

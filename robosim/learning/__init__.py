"""The parts that controllers are made of."""

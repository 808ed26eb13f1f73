"""Bodies in PyBullet. No other package imports it."""

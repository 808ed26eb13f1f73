"""Bodies: how a command becomes motion, in Bullet or by equations."""

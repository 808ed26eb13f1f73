"""Each kind of world.

To add one, copy chain.py, and name its `Kind` under `robosim.kinds` in pyproject.toml. A large kind
is a folder: the `Kind` is in __init__.py, the keys in scene.py, episodes and rewards in world.py,
physics in bullet.py, and drawing in looks.py. A robot among obstacles builds on world/floor/.
"""

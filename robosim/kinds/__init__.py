"""One file or folder for each kind of world: its keys, its world, its model and its looks."""

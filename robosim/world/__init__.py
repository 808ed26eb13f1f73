"""What every kind of world is made from: Kind, Scene, World, the loader and the Bullet client."""

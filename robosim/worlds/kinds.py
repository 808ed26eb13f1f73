"""Builds the world for a scene."""

from pkgutil import resolve_name

from robosim.errors import about
from robosim.scene.kinds import for_training
from robosim.scene.schema import Scene
from robosim.worlds.world import World

# Each is built from the scene to play, the scene as written, and the number of copies.
WORLDS = {
    "rover": "robosim.worlds.rover:RoverWorld",
    "cartpole": "robosim.worlds.cartpole:CartPoleWorld",
    "grid": "robosim.worlds.lost:grid_world",
    "bandit": "robosim.worlds.bandit:BanditWorld",
    "chain": "robosim.worlds.chain:ChainWorld",
    "tic-tac-toe": "robosim.worlds.tic_tac_toe:TicTacToeWorld",
    "pomdp": "robosim.worlds.pomdp:PomdpWorld",
    "gymnasium": "robosim.worlds.gymnasium:GymnasiumWorld",
}


def build_world(scene: Scene, copies: int = 1, train: bool = False) -> World:
    with about(scene.name):
        played = for_training(scene) if train else scene
        return resolve_name(WORLDS[scene.kind])(played, scene, copies)

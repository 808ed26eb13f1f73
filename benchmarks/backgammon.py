"""Backgammon: its moves against OpenSpiel's, and its players against GNU Backgammon at 0 plies.

python benchmarks/backgammon.py moves
python benchmarks/backgammon.py baselines [--games N]
python benchmarks/backgammon.py learned [--games N] [--seed N] [--run FOLDER]
"""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import robosim
from robosim.api.games import match_result
from robosim.client.private import PrivateService
from robosim.kinds.backgammon import game
from robosim.runs.game import points_in_match


def moves(_):
    from open_spiel_moves import compare

    print(dict(compare(100_000)))


def baselines(given):
    with (
        PrivateService() as service,
        robosim.connect(service.address) as client,
        client.open("backgammon", 256, settings=game.SELF_PLAY) as world,
        game.gnubg() as gnubg,
    ):
        for name in ("rule", "random"):
            with game.opponents(np.random.default_rng(given.seed))[name] as choose:

                def player(reply):
                    return choose(reply["observation"]).astype(np.int64)

                asked = {"seed": given.seed, "afterstates": True}
                points = points_in_match(world, player, gnubg, given.games, **asked)
            print(f"{name}: {match_result('gnubg', points).words}", flush=True)


def learned(given):
    with TemporaryDirectory() as folder:
        if given.run:
            run = robosim.load(given.run)
        else:
            began = time.process_time()
            run = robosim.train("backgammon", seed=given.seed, out=folder)
            games, used = len(run.stored.progress.history), time.process_time() - began
            print(f"{run}\nThe learner made {games / used:,.0f} games in each CPU second.")
        for opponent in ("gnubg", "rule", "random"):
            print(run.play_against(opponent, given.games, given.seed).words, flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (moves, baselines, learned)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--games", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--run", help="a folder to test, in place of training")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)

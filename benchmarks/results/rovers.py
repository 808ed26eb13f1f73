"""The rover in the arena, among moving obstacles, and with no goal."""

import numpy as np
from hand_rules import ArenaRule, CrossingRule
from trials import EPISODES, designed, show, show_avoiders, show_baselines, show_planner, trained

from robosim.geometry import shapes
from robosim.geometry.floor import FloorGrid
from robosim.views.replay import replay

SWEEPS = 4  # episodes for each seed


def arena(client):
    show("q-learning", runs := trained("arena", count=3))
    show_baselines(runs, "straight")
    show_planner("arena")
    show_avoiders("arena", EPISODES)
    show("  a hand rule on the table's bins", designed("arena", ArenaRule))
    show("with no spin mask", trained("arena", count=2, settings={"spin_mask": False}))


def learners(client):
    for controller in ("fuzzy-q", "dqn"):
        show(controller, trained("arena", controller, 2))


def crossing(client):
    show("td-lambda", runs := trained("crossing"))
    show_baselines(runs, "straight")
    show_planner("crossing")
    show_avoiders("crossing", EPISODES)
    show("  a hand rule on the table's bins", designed("crossing", CrossingRule))


def scans(client):
    show("crossing, by dqn", trained("crossing", "dqn"))
    untold = designed("crossing", "velocity-obstacles", {"tracking": False})
    show("  velocity-obstacles, told no velocities", untold)


def wander(client):
    tests = show("q-learning", runs := trained("wander", count=3), 16)
    print(f"    {sum(it.each.score.sum() for it in tests):,.0f} m in all")
    for run in runs:
        plan, agent = run.stored.plan, run.stored.agent()
        seeds = range(SWEEPS * plan.seed, SWEEPS * (plan.seed + 1))
        episodes = [replay(client, plan.controller, agent, plan.scene, it, 3000) for it in seeds]
        swept = [f"{swept_share(it):.1%} ({it.outcome})" for it in episodes]
        print(f"    seed {plan.seed} sweeps {', '.join(swept)}", flush=True)
    show_baselines(runs, "random")


def swept_share(episode):
    """Return the share of the free floor, in 5 cm cells, that the robot's body passed over."""
    scenery, floor = episode.scenery, FloorGrid(tuple(episode.scenery["bounds"]), 0.05)
    free = floor.clearance(episode.looks[0]["pieces"], 0.05) > 0
    discs = np.array([shapes.cylinder(*it["pose"][:2], scenery["radius"]) for it in episode.looks])
    return (floor.clearance(discs, 0.05) <= 0)[free].mean()

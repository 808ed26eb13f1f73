"""Options against a flat table, in Bullet and on the four rooms."""

from dataclasses import replace

import numpy as np
from msgspec import structs
from robosim_controllers.navigator import Navigator
from robosim_controllers.options.driving import Building
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from trials import FIRST_SEED, show, show_avoiders, show_baselines, show_planner, trained

from robosim.abstraction.lidar import goal_of, pose_of
from robosim.planning import dynamic
from robosim.planning.model import Model
from robosim.planning.rooms import find_rooms
from robosim.training.plan import make_plan
from robosim.training.training import Progress, Training

LEARNERS = 4  # seeds of the four rooms, side by side in one batch


def traps(client):
    show("options", runs := trained("traps", count=3))
    show_baselines(runs, "policy_over_options=random")
    show_planner("traps")
    show_avoiders("traps")


class FlatWithDoors(Navigator):
    """One flat table with the options' rooms and waypoints, which is also told the next door."""

    def __init__(self, context):
        super().__init__(context)
        self.building = building = Building(self.world.map(), door_width=1.0)
        follows = building.enters[:, None] == building.leaves
        self.between = shortest_path(cdist(building.far_sills, building.far_sills) * follows)

    def plan(self, view, copies):
        building, goals = self.building, goal_of(view.observation, self.fields)
        places = pose_of(view.observation, self.fields)[:, :2]
        here, there = building.room_at(places), building.room_at(goals)
        first = np.where(
            building.leaves == here[:, None], cdist(places, building.far_sills), np.inf
        )
        last = np.where(building.enters == there[:, None], cdist(goals, building.far_sills), np.inf)
        passage = (first + (self.between + last[:, None]).min(axis=2)).argmin(axis=1)
        return np.where((here == there)[:, None], goals, building.waypoint(places, passage))


def rooms(client):
    show("options", runs := trained("rooms"))
    show_baselines(runs, "policy_over_options=random")
    show_planner("rooms")
    flat = trained("rooms", FlatWithDoors, settings={"steps": runs[0].steps})
    show("a flat table with the doors", flat)


def greedy_policy(tables, learner, approaches):
    """Return the chance of each move in each cell. With interruption, options choose every step."""
    if "q" in tables:
        return dynamic.greedy_chances(tables["q"][learner])
    over, (doorways, cells) = tables["chooser"][learner].copy(), approaches.shape
    over[:, :doorways][~approaches.T] = -np.inf
    skills = dynamic.greedy_chances(tables["doorways"][learner]).reshape(doorways, cells, 4)
    moves = np.concatenate([skills, np.broadcast_to(np.eye(4)[:, None], (4, cells, 4))])
    return np.einsum("co,ocm->cm", dynamic.greedy_chances(over), moves)


def steps_to_learn(client, controller, goal, seed, tables, **keys):
    """Train each learner until its greedy policy takes at most 20% more steps than the best does.

    The expected steps from the start are exact, from the model. Return each learner's training
    steps, and its tables as they were at that moment.
    """
    plan = make_plan("four-rooms", controller, {"goal": goal, "copies": 16, **keys}, seed)
    plan = replace(plan, budget=structs.replace(plan.budget, steps=plan.budget.steps * LEARNERS))
    with client.open(plan.scene) as world:
        model, rooms = Model.from_message(world.model()), find_rooms(world.map()["blocked"])
    approaches = np.array([rooms.approaches(it).ravel() for it in range(len(rooms.joins))])
    counting = Model(model.transitions, np.full(model.rewards.shape, -1.0), model.start, 1.0)
    least = dynamic.start_value(counting, dynamic.policy_iteration(counting).values)
    progress = Progress.reusing(plan, tables)
    progress.agent.learners = LEARNERS
    training, steps, kept = Training(client, plan, progress), np.zeros(LEARNERS), {}

    def check(*_):
        if progress.agent.phase == "doorways" or progress.agent.steps % (512 * LEARNERS):
            return
        for learner in np.flatnonzero(steps == 0):
            for name, table in progress.policy.items():
                kept.setdefault(name, table.copy())[learner] = table[learner]
            values = dynamic.policy_values(counting, greedy_policy(kept, learner, approaches))
            if dynamic.start_value(counting, values) >= 1.2 * least:
                steps[learner] = progress.steps / LEARNERS
        training.stopped = steps.all()

    training.listeners.append(check)
    training.run()
    return np.where(steps, steps, progress.steps / LEARNERS), kept


def series(client, controller, goals=10, seed=FIRST_SEED, **keys):
    """Return the mean steps that each of some random goals took. Only options carry over."""
    with client.open("four-rooms") as world:
        cells = np.argwhere(~world.map()["blocked"])[1:, ::-1]
    means, tables = [], {}
    for number, goal in enumerate(np.random.default_rng(seed).choice(cells, goals, replace=False)):
        steps, learned = steps_to_learn(
            client, controller, goal.tolist(), 20 * seed + number, tables, **keys
        )
        tables = learned if controller == "options" else {}
        means.append(steps.mean())
    return np.array(means)


def goals(client):
    hasty = {"epsilon": 0.4, "alpha": {"power": 1.0}}  # the best that was found for this measure
    for title, controller, keys in (
        ("options", "options", {}),
        ("q-learning, tuned", "q-learning", {"steps": 100_000, **hasty}),
    ):
        steps = series(client, controller, **keys)
        print(
            f"four-rooms, {title}: the first goal takes {steps[0]:,.0f} steps, a later one "
            f"{steps[1:].mean():,.0f}, and all {len(steps)} {steps.sum():,.0f}",
            flush=True,
        )

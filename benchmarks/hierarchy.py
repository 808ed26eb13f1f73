"""Options against a flat table, in Bullet and on the four rooms."""

import numpy as np
from trials import main, show_rates, test, train

from robosim.learning.controller import Mind
from robosim.learning.plan import make_plan
from robosim.learning.training import Progress, Training
from robosim.planning import dynamic
from robosim.planning.model import Model
from robosim.planning.rooms import find_rooms

SEEDS = range(5)


def traps(client):
    runs = [train(client, "traps", "options", seed) for seed in SEEDS]
    show_rates("traps, options", [test(client, it, 200).success.mean() for it in runs])
    show_rates(
        "the same runs on arena", [test(client, it, 200, "arena").success.mean() for it in runs]
    )
    show_rates(
        "traps, q-learning",
        [test(client, train(client, "traps", "q-learning"), 100).success.mean()],
    )


def rooms(client):
    runs = (train(client, "rooms", "options", seed) for seed in SEEDS)
    show_rates("rooms, options", [test(client, it, 200).success.mean() for it in runs])
    show_rates(
        "rooms, q-learning",
        [test(client, train(client, "rooms", "q-learning"), 100).success.mean()],
    )


def greedy_policy(tables, rooms):
    """Return the chance of each move in each cell. With interruption, options choose every step."""
    if "q" in tables:
        return dynamic.greedy_chances(tables["q"][0])
    chooser = tables["chooser"][0].copy()
    cells, doorways = len(chooser), len(rooms.joins)
    for doorway in range(doorways):
        chooser[~rooms.approaches(doorway).ravel(), doorway] = -np.inf
    skills = dynamic.greedy_chances(tables["doorways"][0]).reshape(doorways, cells, 4)
    moves = np.concatenate([skills, np.broadcast_to(np.eye(4)[:, None], (4, cells, 4))])
    return np.einsum("co,ocm->cm", dynamic.greedy_chances(chooser), moves)


def steps_to_learn(client, controller, goal, seed, tables, **keys):
    """Train until the greedy policy's expected steps from the start are within 20% of the least."""
    plan = make_plan("four-rooms", controller, {"goal": goal, "copies": 16, **keys}, seed)
    with client.open(plan.scene) as world:
        model, rooms = Model.from_message(world.model()), find_rooms(world.map()["blocked"])
    counting = Model(model.transitions, -1.0 * (model.rewards > -1), model.start, 1.0)
    least = dynamic.start_value(counting, dynamic.policy_iteration(counting).values)
    progress = Progress.reusing(plan, tables) if tables else Progress(Mind(plan.parameters))
    training = Training(client, plan, progress)

    def check(*_):
        if progress.mind.phase != "doorways" and progress.mind.steps % 256 == 0:
            values = dynamic.policy_values(counting, greedy_policy(progress.policy, rooms))
            training.stopped = dynamic.start_value(counting, values) >= 1.2 * least

    training.listeners.append(check)
    training.run()
    return progress.steps, progress.policy


def series(client, seed, controller, **keys):
    """Return the steps that each of 20 random goals took. Only options carry anything over."""
    with client.open("four-rooms") as world:
        cells = np.argwhere(~world.map()["blocked"])[1:, ::-1]
    steps, tables = [], None
    for number, goal in enumerate(np.random.default_rng(seed).choice(cells, 20, replace=False)):
        count, learned = steps_to_learn(
            client, controller, goal.tolist(), 20 * seed + number, tables, **keys
        )
        tables = learned if controller == "options" else None
        steps.append(count)
    return steps


def goals(client):
    for controller in ("options", "q-learning"):
        steps = np.array([series(client, seed, controller) for seed in SEEDS])
        print(
            f"four-rooms, {controller}: the first goal takes {steps[:, 0].mean():,.0f} steps, a "
            f"later one {steps[:, 1:].mean():,.0f}, and all 20 {steps.sum(axis=1).mean():,.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main(traps, rooms, goals)

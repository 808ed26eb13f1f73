"""A world's exact model must agree with what happens in play."""

import numpy as np
from scipy import sparse, stats

from robosim.arrays import Array, Floats
from robosim.planning.model import Model
from robosim.world.contract.arrays import ROUNDING, require
from robosim.world.contract.episodes import SEED, random_actions
from robosim.world.world import World

COPIES, STEPS = 32, 100
UNLIKELY = 1e-9  # the chance below which a count is not put down to luck


def check_model(world: World) -> None:
    model, spec = Model.from_message(world.model()), world.spec
    require(
        model.rewards.shape == (spec.states, spec.actions) and len(model.start) == spec.states,
        f"the scene is `tabular`, so model() needs {spec.states} states and {spec.actions} actions",
    )
    require(
        model.transitions.sum(axis=1).max() <= 1 + ROUNDING and np.isclose(model.start.sum(), 1),
        "in model(), the chances of `start` must sum to 1, and those of an action to 1 at most",
    )
    rng, replies, rows = np.random.default_rng(SEED), [world.reset(SEED)], []
    for _ in range(STEPS):
        actions = random_actions(replies[-1], rng.random((world.copies, spec.actions)))
        rows.append(replies[-1]["state"] * spec.actions + actions)
        replies.append(world.step(actions))
    row = np.concatenate(rows)
    reached, ended, reward = (
        np.concatenate([reply[key] for reply in replies[1:]])
        for key in ("final_state", "terminated", "reward")
    )

    def case(row: int) -> str:
        state, action = divmod(row, spec.actions)
        return f"model() says that '{spec.action_names[action]}' in state {state}"

    starts, counts = np.unique(replies[0]["state"], return_counts=True)
    for it in _unlikely(counts, world.copies, model.start[starts]):
        raise AssertionError(
            f"model() starts in state {starts[it]} with chance {model.start[starts[it]]:.3g}, but "
            f"{counts[it]} of {world.copies} episodes did"
        )

    # An ending is one more column of the transitions.
    chances = sparse.hstack([model.transitions, model.endings.reshape(-1, 1)], "csr")
    seen = np.array([row, np.where(ended, spec.states, reached)])
    (origin, column), counts = np.unique(seen, axis=1, return_counts=True)
    tries, chance = np.bincount(row)[origin], np.ravel(chances[origin, column])
    for it in _unlikely(counts, tries, chance):
        result = "ends the episode" if column[it] == spec.states else f"leads to {column[it]}"
        raise AssertionError(
            f"{case(origin[it])} {result} with chance {chance[it]:.3g}, but it did so "
            f"{counts[it]} times in {tries[it]}"
        )

    span = np.ptp([*reward, *model.rewards.flat[row]])
    for it in np.unique(row):
        paid, mean = reward[row == it], model.rewards.flat[it]
        # As in Bernstein's inequality, the second term allows for a rare reward that never came.
        luck = 6 * paid.std() / len(paid) ** 0.5 + 12 * span / len(paid) + ROUNDING
        require(
            abs(paid.mean() - mean) <= luck,
            f"{case(it)} pays {mean:.4g}, but it paid {paid.mean():.4g} in {len(paid)} tries",
        )


def _unlikely(counts: Array, tries: Array | int, chances: Floats) -> Array:
    return np.flatnonzero(stats.binom.sf(counts - 1, tries, chances.clip(0, 1)) < UNLIKELY)

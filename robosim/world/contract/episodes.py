"""An episode depends on its seed, its number and its actions, and on nothing else."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from robosim.arrays import Data, Floats, Ints
from robosim.world.contract.arrays import ROUNDING, require
from robosim.world.world import World

COPIES, SEED = 3, 5
LONGEST = 20  # steps, after which an episode is cut short so that the next can be seen
STREAMS = "draw every random number from `streams`, for just the copies that need it"
LEFT_OVER = f"something is left over from an earlier episode; clear it as one begins, and {STREAMS}"

Episodes = dict[int, list[Floats]]  # by number: the first observation, and then each step


def random_actions(reply: Data, draws: Floats) -> Ints:
    return (draws + 2 * reply.get("allowed", 0)).argmax(axis=1)


def play(
    world: World,
    first: int = 0,
    steps: int = 2 * LONGEST,
    others: int = 0,
    between: Callable[[], object] = lambda: None,
) -> Episodes:
    """An episode's number sets its actions. `others` changes them in all copies but the first."""
    spec, copies = world.spec, np.arange(world.copies)
    numbers, reply = first + copies, world.reset(SEED, first, COPIES)
    episodes: Episodes = defaultdict(list)
    for _ in range(steps):
        keys = np.column_stack([numbers, world.lengths, others * copies])
        draws = np.array([np.random.default_rng(key).random(spec.actions) for key in keys])
        draws[:, 0] += 0.3  # leaning to one action gets further than dithering
        for copy in np.flatnonzero(world.lengths == 0):
            episodes[int(numbers[copy])].append(reply["observation"][copy].copy())
        between()
        world.step_limits = np.minimum(world.step_limits, LONGEST)
        reply = world.step(random_actions(reply, draws))
        rows = np.column_stack([reply[it] for it in ("final_observation", "reward", "outcome")])
        for number, row in zip(numbers.tolist(), rows, strict=True):
            episodes[number].append(row)

        ended = reply["terminated"] | reply["truncated"]
        require(
            np.array_equal(ended, reply["outcome"] != 0)
            and np.array_equal(ended, world.lengths == 0)
            and np.array_equal(reply["observation"][~ended], reply["final_observation"][~ended])
            and np.array_equal(reply["state"], spec.abstraction_named()(reply["observation"])),
            "step() must restart just the copies that end; leave it and `lengths` to robosim.World",
        )
        numbers = numbers + COPIES * ended
    return episodes


def check_episodes(build: Callable[[int], World], neighbour: World) -> None:
    """`build` makes a new world with a number of copies."""
    world, twin = build(COPIES), build(COPIES)
    expected = play(world)
    names = [field.name for field in world.spec.observation for _ in range(field.size)]
    names += ["reward", "outcome"]

    def same(episodes: Episodes, otherwise: str, within: float = 0.0) -> None:
        for number in sorted(episodes.keys() & expected.keys()):
            pairs = zip(expected[number], episodes[number], strict=False)
            for step, (old, new) in enumerate(pairs):
                for it in np.flatnonzero(np.abs(new - old) > within):
                    raise AssertionError(
                        f"{otherwise} (after {step} steps of episode {number}, '{names[it]}' was "
                        f"{old[it]:.9g} and then {new[it]:.9g})"
                    )

    same(play(twin), f"two new worlds differ under the same seed and actions; {STREAMS}")
    same(play(world), LEFT_OVER)
    same(
        {number: it for number, it in play(world, others=1).items() if number % COPIES == 0},
        f"what one copy does depends on the other copies; change only those given, and {STREAMS}",
    )
    same(play(twin, COPIES, LONGEST), LEFT_OVER, ROUNDING)
    same(
        play(build(1), COPIES - 1, LONGEST),
        "an episode depends on which copy plays it, or on how many copies there are",
        ROUNDING,
    )
    same(
        play(world, steps=LONGEST // 2, between=lambda: play(neighbour, 9, steps=1)),
        "another world changes what this one does; keep state in the object, not in its class "
        "or module",
    )


def check_commands(world: World) -> None:
    """A world that declares a `command` takes any rows of floats within its bounds."""
    if fields := world.spec.command:
        bounds = np.array([(it.low, it.high) for it in fields for _ in range(it.size)])
        low, high = bounds.clip(-1e3, 1e3).T
        world.reset(SEED)
        for command in np.random.default_rng(SEED).uniform(low, high, (5, world.copies, len(low))):
            world.step(command)

"""The contract tests, for a plug-in's author to call from any test runner, or from none.

Each plays a few short episodes in this process, and raises AssertionError for a broken promise.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import reduce
from typing import Any, get_args

import numpy as np
from scipy import sparse, stats

from robosim.abstraction import Field
from robosim.abstraction.declaration import Axis
from robosim.abstraction.lidar import wrapped
from robosim.abstraction.states import function_of
from robosim.api.arguments import Place, Settings, keys_from, typed
from robosim.arrays import Array, Data, Floats, Ints
from robosim.checking import checked
from robosim.client import codec
from robosim.errors import BadInput
from robosim.geometry.solids import Drawing, Part, parts_of
from robosim.kinds.rover.robot import Robot
from robosim.kinds.rover.sensors import Sensor
from robosim.kinds.rover.task import Measurements, Task
from robosim.kinds.rover.world import RoverWorld
from robosim.planning.model import Model
from robosim.world.camera import Camera, photograph
from robosim.world.kind import kind_named
from robosim.world.loader import load_scene, with_keys
from robosim.world.looks import Snapshot, ending_of, looks_of
from robosim.world.overlay import merged
from robosim.world.scene import Scene
from robosim.world.schemas import data_of, scene_from
from robosim.world.world import RUNNING, TIME_OUT, Advance, World, build_world

__all__ = ["check_feature", "check_robot", "check_scene", "check_sensor", "check_task"]

Source = Place | Data | Scene  # a name, a file, or keys that include `kind`


def check_scene(scene: Source, settings: Settings = None) -> None:
    """Check a scene's world, its parts, its looks, and its model if it is `tabular`."""
    loaded = _loaded(scene, settings)
    with ExitStack() as worlds:

        def build(copies: int, train: bool = False) -> World:
            world = worlds.enter_context(closing(build_world(loaded, copies, train)))
            watch_world(world)
            watch_parts(world)
            return world

        training = build(2, train=True)
        check_episodes(build, neighbour=training)
        check_commands(training)
        check_looks(training, loaded)
        if loaded.tabular:
            check_model(build(MODEL_COPIES))


def check_robot(name: str, scene: Source = "arena", settings: Settings = None) -> None:
    """Check a scene with this robot in it."""
    check_scene(_loaded(scene, settings, robot={"drive": name}))


def check_sensor(
    name: str, keys: Data | None = None, scene: Source = "arena", settings: Settings = None
) -> None:
    """Check a scene with this sensor fitted."""
    check_scene(_loaded(scene, settings, sensors={name: keys or True}))


def check_task(
    name: str, keys: Data | None = None, scene: Source = "arena", settings: Settings = None
) -> None:
    """Check a scene with this task set."""
    check_scene(_loaded(scene, settings, task={"name": name, **(keys or {})}))


def check_feature(
    name: str, axis: Data | None = None, scene: Source = "arena", settings: Settings = None
) -> None:
    """Check a feature on what a scene observes. `axis` holds its axis's other keys."""
    declared = {"feature": name, **(axis or {})}
    _loaded(scene, settings, abstractions={name: {"axes": [declared]}})  # as a scene checks it
    with closing(build_world(_loaded(scene, settings), COPIES)) as world:
        fields, played = world.abstraction.fields, play(world).values()
    declaration = checked(declared, Axis)
    feature = function_of(declaration, fields)(declaration, fields)
    seen = fields.mended(np.array([row[: fields.width] for rows in played for row in rows]))
    given = seen.copy()
    values = feature.measure(given)

    require(np.array_equal(given, seen), f"'{name}' changed the observations that it was given")
    require_array(f"what '{name}' measures", values, (len(seen),), "fiub")
    require(
        feature.low - ROUNDING <= values.min() and values.max() <= feature.high + ROUNDING,
        f"'{name}' is declared from {feature.low:g} to {feature.high:g}, but went from "
        f"{values.min():g} to {values.max():g}",
    )
    require(not (feature.discrete and (values % 1).any()), f"'{name}' is discrete, but not whole")
    alone = [feature.measure(row[None])[0] for row in seen[::-1]]
    require(
        np.allclose(alone[::-1], values),
        f"'{name}' must depend on one observation alone: not on others, on the past or on chance",
    )


def _loaded(source: Source, settings: Settings, **part: Data) -> Scene:
    keys = merged(keys_from(settings), part)
    source = scene_from(source) if isinstance(source, dict) else typed(source)
    return with_keys(source, keys) if isinstance(source, Scene) else load_scene(source, keys)


# Each array that a world returns is checked as it is returned.

SORTS = {"f": "floats", "iu": "whole numbers", "b": "booleans", "fiub": "numbers"}
ROUNDING = 1e-6


def require(promise: Any, otherwise: str) -> None:
    if not promise:
        raise AssertionError(otherwise)


def require_array(what: str, array: Any, shape: tuple[int, ...], sort: str = "f") -> None:
    """`sort` holds numpy's letters for the kinds of type that will do."""
    require(isinstance(array, np.ndarray), f"{what} is a {type(array).__name__}, not a numpy array")
    require(array.shape == shape, f"{what} has the shape {array.shape}, and should have {shape}")
    require(array.dtype.kind in sort, f"{what} holds {array.dtype}, and should hold {SORTS[sort]}")
    require(np.isfinite(array).all(), f"{what} holds NaN or infinity")


def require_fields(source: str, columns: Any, rows: int, fields: Sequence[Field]) -> None:
    names, width = ", ".join(field.name for field in fields), sum(field.size for field in fields)
    require_array(f"what {source} gives for the fields {names}", columns, (rows, width))


def require_bounds(source: str, columns: Floats, fields: Sequence[Field]) -> None:
    owners = [field for field in fields for _ in range(field.size)]
    for field, values in zip(owners, columns.T, strict=True):
        wrong = (values < field.low - ROUNDING) | (values > field.high + ROUNDING)
        wrong |= field.discrete & (values != values.round())
        if wrong.any():
            sort = "whole number" if field.discrete else "number"
            raise AssertionError(
                f"{source} gave {values[wrong][0]:g} for '{field.name}', which is declared as a "
                f"{sort} from {field.low:g} to {field.high:g}"
            )


def watch(part: Any, method: str, check: Callable[..., None]) -> None:
    """From now on, pass what a method returns to `check`, followed by its arguments."""
    original = getattr(part, method)

    def watched(*arguments: Any) -> Any:
        result = original(*arguments)
        check(result, *arguments)
        return result

    setattr(part, method, watched)


def watch_world(world: World) -> None:
    spec, kept = world.spec, dict[str, tuple[Array, Array]]()

    def keep(arrays: dict[str, Array]) -> None:
        for what, (array, was) in kept.items():
            require(
                np.array_equal(array, was),
                f"{what} was changed after it had been returned; return a copy, not a buffer that "
                "is used again",
            )
        kept.update({what: (array, array.copy()) for what, array in arrays.items()})

    def begun(observation: Floats, copies: Ints) -> None:
        require_fields("begin()", observation, len(copies), spec.observation)
        require_bounds("begin()", observation, spec.observation)
        keep({"the observation from begin()": observation})

    def advanced(step: Advance, _: Array) -> None:
        require(isinstance(step, Advance), "advance() must return a robosim.Advance")
        require_fields("advance()", step.observation, world.copies, spec.observation)
        for name, sort in (("reward", "f"), ("test_reward", "f"), ("outcome", "iu")):
            require_array(f"the {name} from advance()", getattr(step, name), (world.copies,), sort)
        require_outcomes("advance()", step.outcome, spec.outcomes)
        # Leaving the bounds may be just what ends an episode, and nothing is chosen from there.
        require_bounds("advance()", step.observation[step.outcome == RUNNING], spec.observation)
        keep({f"the {name} from advance()": array for name, array in step._asdict().items()})

    def advised(allowed: Array | None) -> None:
        if allowed is not None:
            require_array("what allowed() gives", allowed, (world.copies, spec.actions), "b")

    watch(world, "begin", begun)
    watch(world, "advance", advanced)
    watch(world, "allowed", advised)


def require_outcomes(source: str, outcome: Ints, names: Sequence[str]) -> None:
    known = {number: name for number, name in enumerate(names) if number != TIME_OUT}
    if strays := set(outcome.tolist()) - known.keys():
        raise AssertionError(f"{source} gave the outcome {min(strays)}; it may give {known}")


# An episode depends on its seed, its number and its actions, and on nothing else.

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
    """An episode's number sets its actions. `others` changes them in all arenas but the first."""
    spec, copies = world.spec, np.arange(world.copies)
    robots = spec.details.get("robots", 1)
    numbers, reply = first + copies, world.reset(SEED, first, COPIES * robots)
    episodes: Episodes = defaultdict(list)
    for _ in range(steps):
        keys = np.column_stack([numbers, world.lengths, others * (copies // robots)])
        draws = np.array([np.random.default_rng(key).random(spec.actions) for key in keys])
        draws[:, 0] += 0.3  # leaning to one action gets further than dithering
        for copy in np.flatnonzero(world.lengths == 0):
            episodes[int(numbers[copy])].append(reply["observation"][copy].copy())
        between()
        world.step_limits = np.minimum(world.step_limits, LONGEST)
        reply = world.step(random_actions(reply, draws))
        rows = np.column_stack([reply[key] for key in ("final_observation", "reward", "outcome")])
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
        numbers = numbers + COPIES * robots * ended
    return episodes


def check_episodes(build: Callable[[int], World], neighbour: World) -> None:
    """`build` makes a new world with a number of copies. In a crowd, arenas stand for copies."""
    robots = neighbour.spec.details.get("robots", 1)
    world, twin = build(COPIES * robots), build(COPIES * robots)
    expected = play(world)
    names = [field.name for field in world.spec.observation for _ in range(field.size)]
    names += ["reward", "outcome"]

    def same(episodes: Episodes, otherwise: str, within: float = 0.0) -> None:
        for number in sorted(episodes.keys() & expected.keys()):
            pairs = zip(expected[number], episodes[number], strict=False)
            for step, (old, new) in enumerate(pairs):
                for column in np.flatnonzero(np.abs(new - old) > within):
                    raise AssertionError(
                        f"{otherwise} (after {step} steps of episode {number}, '{names[column]}' "
                        f"was {old[column]:.9g} and then {new[column]:.9g})"
                    )

    same(play(twin), f"two new worlds differ under the same seed and actions; {STREAMS}")
    same(play(world), LEFT_OVER)
    among_others = play(world, others=1).items()
    same(
        {number: rows for number, rows in among_others if number // robots % COPIES == 0},
        f"what one copy does depends on the other copies; change only those given, and {STREAMS}",
    )
    if robots == 1:  # in a crowd, a later episode begins among robots that are under way
        same(play(twin, COPIES, LONGEST), LEFT_OVER, ROUNDING)
    same(
        play(build(robots), (COPIES - 1) * robots, LONGEST),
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
        bounds = np.array([(field.low, field.high) for field in fields for _ in range(field.size)])
        low, high = bounds.clip(-1e3, 1e3).T
        world.reset(SEED)
        for command in np.random.default_rng(SEED).uniform(low, high, (5, world.copies, len(low))):
            world.step(command)


# A world's looks must cross the wire, and make a picture at the other end.


def check_looks(world: World, scene: Scene) -> None:
    spec, reply = world.spec, world.reset(SEED)
    looks, first = looks_of(spec, _sent("scenery()", world.scenery())), world.look(0)
    before = _sent("look()", first)
    world.step(random_actions(reply, np.zeros((world.copies, spec.actions))))
    after = _sent("look()", world.look(0))
    require(
        codec.encode(first, packed=False) == codec.encode(before, packed=False),
        "what look() returned was changed by the next step; return copies of its arrays",
    )

    camera = Camera(160, 120, _drawn("fixed()", looks.fixed()))
    ending = ending_of(spec, "time-out")
    for now in (Snapshot(looks.glide(before, after, 0.5)), Snapshot(after, ending=ending)):
        _drawn("draw()", looks.draw(now))
    require(
        np.ptp(photograph(camera, looks, Snapshot(after))),
        "the picture is blank; point the looks' `viewpoint` at what they draw",
    )
    for button in looks.buttons:
        try:
            change, _ = looks.pressed(button, after)
        except BadInput:  # a button may have nothing to do just now, and say so
            continue
        world.edit(0, _sent("pressed()", change))
    for editable in kind_named(scene.kind).editable:
        found = reduce(_inside, editable.key.split("."), data_of(scene))
        require(found is not KeyError, f"'{editable.key}' is `editable`, but no key of the scene")


def _inside(table: Any, key: str) -> Any:
    return table.get(key, KeyError) if isinstance(table, dict) else table


def _sent(source: str, data: Any) -> Data:
    """Return data as a view receives it."""
    require(isinstance(data, dict), f"{source} must give a dictionary")
    for key, value in data.items():
        try:
            for packed in (False, True):
                codec.encode({key: value}, packed)
        except (TypeError, AttributeError):
            raise AssertionError(
                f"'{key}' from {source} cannot be sent as JSON; give numbers, text, lists, "
                "dictionaries and arrays"
            ) from None
    return codec.unpack(codec.encode(data, packed=True))


def _drawn(source: str, drawing: Drawing) -> Drawing:
    require(isinstance(drawing, dict), f"{source} must give a dictionary of parts by name")
    names = ", ".join(sort.__name__ for sort in get_args(Part))
    for part in parts_of(drawing):
        require(
            isinstance(part, Part),
            f"{source} gave a {type(part).__name__}; the parts of a drawing are {names} and Group",
        )
    return drawing


# A world's exact model must agree with what happens in play.

MODEL_COPIES, STEPS = 32, 100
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
    for n in _unlikely(counts, world.copies, model.start[starts]):
        raise AssertionError(
            f"model() starts in state {starts[n]} with chance {model.start[starts[n]]:.3g}, but "
            f"{counts[n]} of {world.copies} episodes did"
        )

    # An ending is one more column of the transitions.
    chances = sparse.hstack([model.transitions, model.endings.reshape(-1, 1)], "csr")
    seen = np.array([row, np.where(ended, spec.states, reached)])
    (origin, column), counts = np.unique(seen, axis=1, return_counts=True)
    tries, chance = np.bincount(row)[origin], np.ravel(chances[origin, column])
    for move in _unlikely(counts, tries, chance):
        result = "ends the episode" if column[move] == spec.states else f"leads to {column[move]}"
        raise AssertionError(
            f"{case(origin[move])} {result} with chance {chance[move]:.3g}, but it did so "
            f"{counts[move]} times in {tries[move]}"
        )

    span = np.ptp([*reward, *model.rewards.flat[row]])
    for pair in np.unique(row):
        paid, mean = reward[row == pair], model.rewards.flat[pair]
        # As in Bernstein's inequality, the second term allows for a rare reward that never came.
        luck = 6 * paid.std() / len(paid) ** 0.5 + 12 * span / len(paid) + ROUNDING
        require(
            abs(paid.mean() - mean) <= luck,
            f"{case(pair)} pays {mean:.4g}, but it paid {paid.mean():.4g} in {len(paid)} tries",
        )


def _unlikely(counts: Array, tries: Array | int, chances: Floats) -> Array:
    return np.flatnonzero(stats.binom.sf(counts - 1, tries, chances.clip(0, 1)) < UNLIKELY)


# A rover's robot, sensors and task are watched too, so that a fault is reported as theirs.


def watch_parts(world: World) -> None:
    """If the world is a rover's, have a fault in a part reported as that part's own."""
    if isinstance(world, RoverWorld):
        _watch_robot(world.robot)
        for sensor in world.sensors:
            _watch_sensor(sensor, sensor.fields(sensor.keys, world.scene))
        for task in world.tasks:
            _watch_task(task, world)


def _watch_robot(robot: Robot) -> None:
    name, poses = type(robot).__name__, np.zeros((robot.copies, 3))

    def placed(_: None, copies: Ints, starts: Floats) -> None:
        poses[copies] = starts
        require(
            _same_poses(robot.motion[copies], starts) and not robot.motion[copies, 3:5].any(),
            f"{name}.reset() must leave `motion` at rest at the poses; call super().reset()",
        )

    def drove(path: Floats, _: Floats) -> None:
        count = max(2, np.shape(path)[1]) if np.ndim(path) == 3 else 2
        require_array(f"the path from {name}.drive()", path, (robot.copies, count, 3))
        require_array(f"{name}.motion", robot.motion, (robot.copies, 6))
        require(
            _same_poses(path[:, 0], poses), f"the path from {name}.drive() must start where it was"
        )
        require(
            _same_poses(path[:, -1], robot.motion), f"{name}.drive() must leave `motion` at its end"
        )
        require(
            np.abs(np.diff(path[..., 2])).max() < np.pi,
            f"the headings in the path from {name}.drive() jump; do not wrap them",
        )
        poses[:] = path[:, -1]

    def rolled(metres: Floats, copies: Ints) -> None:
        require_array(f"what {name}.rolled() gives", metres, (len(copies), 2))

    watch(robot, "reset", placed)
    watch(robot, "drive", drove)
    watch(robot, "rolled", rolled)


def _same_poses(poses: Floats, others: Floats) -> bool:
    apart = poses[:, :3] - others[:, :3]
    return max(np.abs(apart[:, :2]).max(), np.abs(wrapped(apart[:, 2])).max()) < ROUNDING


def _watch_sensor(sensor: Sensor, fields: list[Field]) -> None:
    name = type(sensor).__name__

    def read(columns: Floats, copies: Ints) -> None:
        require_fields(f"{name}.read()", columns, len(copies), fields)

    def drew(lines: Floats, _: int) -> None:
        require_array(f"what {name}.lines() gives", lines, (len(lines), 2, 2))

    watch(sensor, "read", read)
    watch(sensor, "lines", drew)


def _watch_task(task: Task, world: World) -> None:
    name, outcomes = type(task).__name__, world.spec.outcomes
    require(set(task.successes) <= set(outcomes), f"{name}.successes must be among {outcomes}")

    def judged(verdict: tuple[Floats, Ints], _: Measurements) -> None:
        require(isinstance(verdict, tuple), f"{name}.judge() must give rewards and outcomes")
        require_array(f"the reward from {name}.judge()", verdict[0], (world.copies,))
        require_array(f"the outcome from {name}.judge()", verdict[1], (world.copies,), "iu")
        require_outcomes(f"{name}.judge()", verdict[1], outcomes)

    watch(task, "judge", judged)

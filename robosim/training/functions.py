"""Runs a user's reward and features, in the controller's process.

The service cannot know a feature. So each is added here to the observation as one more field, and
the states are worked out again. To a controller it is then a field like any other.
"""

import traceback
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from robosim.abstraction import Abstraction, Axis, Declaration, Field, Fields
from robosim.abstraction.features import Feature
from robosim.abstraction.states import LEFT_TO_CONTROLLER, PLACES
from robosim.arrays import Array, Flags, Floats, Ints
from robosim.client.connection import Client, RemoteWorld
from robosim.errors import BadInput, about
from robosim.learning.controller import Functions, Step, View
from robosim.spec import Spec, Symmetry
from robosim.world.scene import Scene

SAMPLES = 64  # made-up observations, on which a function shows what it is


def called(name: str, function: Callable, argument: Any, copies: int) -> Floats:
    """Return what a user's function gives for a batch, or say what is wrong with it."""
    try:
        given = function(argument)
    except Exception as error:
        inner = traceback.extract_tb(error.__traceback__)[1:2]
        place = "".join(f"{frame.filename}, line {frame.lineno}: " for frame in inner)
        raise BadInput(f"{name}: {place}{type(error).__name__}: {error}") from error
    wanted = f"{name} must return a number for each copy, in an array of shape ({copies},)"
    try:
        values = np.asarray(given).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise BadInput(f"{wanted}, but it returned {given!r:.80}") from None
    if values.shape != (copies,):
        raise BadInput(f"{wanted}, but it returned the shape {values.shape}")
    if not np.isfinite(values).all():
        raise BadInput(f"{name} returned NaN or infinity; every number must be finite")
    return _frozen(values)


class Observer:
    """Turns the observations of a world from `open_world` into views, with the features added."""

    def __init__(self, spec: Spec, functions: Functions) -> None:
        self.fields, self._features = Fields(spec.observation), functions.features
        self._sensed = Fields(
            field for field in spec.observation if field.name not in self._features
        )
        self._abstraction = spec.abstraction_named() if self._features else None

    def __call__(self, observation: Floats, state: Ints, allowed: Flags) -> View:
        if self._abstraction:
            view = View(self._sensed.mended(observation), state, allowed, self._sensed)
            columns = [_measured(name, feature, view) for name, feature in self._features.items()]
            observation = _frozen(np.column_stack([observation, *columns]))
            state = _frozen(self._abstraction(observation))
        return View(observation, state, allowed, self.fields)


def open_world(
    client: Client, scene: Scene, functions: Functions, copies: int = 1, train: bool = False
) -> RemoteWorld:
    """Open a world whose spec counts the user's features among its fields."""
    key = {"key": client.device.key} if client.device else {}
    if not functions.features:
        return client.open(scene, copies, train, **key)

    def served(declaration: Declaration) -> Declaration:
        blank = Axis(feature=LEFT_TO_CONTROLLER, bins=1)
        axes = tuple(
            blank if axis.feature in functions.features else axis for axis in declaration.axes
        )
        return Declaration(axes=axes)

    others = {name: served(declaration) for name, declaration in scene.abstractions.items()}
    plain = replace(scene, abstraction=served(scene.abstraction), abstractions=others)
    world = client.open(plain, copies, train, **key)
    try:
        with about(scene.name):
            world.spec = _with_features(world.spec, scene, functions)
    except BaseException:
        world.close()
        raise
    return world


def samples_of(functions: Functions, spec: Spec) -> dict[str, list[float]]:
    """Return what each function gives for made-up steps, by which a run knows it again.

    One that refuses them, or answers differently each time, has no samples.
    """
    sensed = Fields(field for field in spec.observation if field.name not in functions.features)
    before, after = (_made_up(Fields(spec.observation), spec, seed) for seed in (1, 2))
    numbers = np.arange(SAMPLES)
    outcome = numbers % len(spec.outcomes)
    ended, reward = outcome > 0, np.cos(numbers)
    step = Step(before, numbers % spec.actions, reward, after, ended, ended, outcome)

    def sample(name: str) -> Floats:
        if name == "reward" and functions.reward:
            return called(name, functions.reward, step, SAMPLES)
        name = name.removeprefix("features.")
        return _measured(name, functions.features[name], _made_up(sensed, spec, 0))

    samples: dict[str, list[float]] = {name: [] for name in functions.names}
    for name in samples:
        with suppress(BadInput), np.errstate(all="ignore"):
            if np.array_equal(values := sample(name), sample(name)):
                samples[name] = (values.reshape(4, -1) @ np.arange(1, SAMPLES // 4 + 1)).tolist()
    return samples


def _with_features(spec: Spec, scene: Scene, functions: Functions) -> Spec:
    declarations = [scene.abstraction, *scene.abstractions.values()]
    mirrored = {
        axis.feature
        for declaration in declarations
        if declaration.mirror
        for axis in declaration.axes
    }
    fields = list(spec.observation)
    for name, feature in functions.features.items():
        if name in Fields(spec.observation):
            raise BadInput(f"features: '{name}' is observed already; choose another name")
        if isinstance(feature, Feature):
            span = feature.low, feature.high
            fields.append(Field(name, feature.unit, *span, 1, feature.discrete, feature.odd))
        else:
            odd = name in mirrored and _is_odd(name, feature, spec)
            fields.append(Field(name, "", -np.inf, np.inf, odd=odd))
    with about("abstraction"):
        main = Abstraction(scene.abstraction, fields)
    symmetric = main.mirror is not None and spec.action_mirror
    return replace(
        spec,
        observation=tuple(fields),
        states=main.states,
        abstraction=scene.abstraction,
        abstractions=scene.abstractions,
        symmetry=Symmetry(main.mirror, spec.action_mirror or ()) if symmetric else None,
    )


def _is_odd(name: str, feature: Callable, spec: Spec) -> bool:
    """Tell whether a feature changes its sign in the mirror image. If not, it must not change."""
    fields = Fields(spec.observation)
    view, other = _made_up(fields, spec, 0), _made_up(fields, spec, 1)
    image = fields.mirrored(view.observation)
    for field in spec.observation:  # these have no known image, so the feature must not read them
        if field.name in PLACES or (field.size > 1 and not (field.angles or field.odd)):
            image[:, fields.column(field.name)] = fields.read(other.observation, field.name)
    values, images = (
        _measured(name, feature, seen) for seen in (view, view._replace(observation=image))
    )
    if not (np.allclose(images, values) or np.allclose(images, -values)):
        raise BadInput(
            f"mirror is true, but the feature '{name}' neither stays the same in the mirror image "
            "nor changes its sign; set abstraction.mirror to false"
        )
    return not np.allclose(images, values)


def _measured(name: str, feature: Callable | Feature, view: View) -> Floats:
    title, copies = f"the feature '{name}'", len(view.state)
    if isinstance(feature, Feature):
        return called(title, feature.measure, view.observation, copies)
    return called(title, feature, view, copies)


def _made_up(fields: Fields, spec: Spec, seed: int) -> View:
    """Draw each field from within its range, and from a stream of its own."""
    columns = []
    for field in fields.by_name.values():
        rng = np.random.default_rng([seed, zlib.crc32(field.name.encode())])
        low, high = (field.low if field.low > -1e4 else -1), (field.high if field.high < 1e4 else 1)
        values = low + (high - low) * rng.random((SAMPLES, field.size))
        columns.append(values.round() if field.discrete else values)
    allowed = np.ones((SAMPLES, spec.actions), bool)
    return View(np.hstack(columns), np.arange(SAMPLES) % spec.states, allowed, fields)


def _frozen(array: Array) -> Array:
    """Arrays from the wire are read-only, and a rule would compile again for one that is not."""
    array.flags.writeable = False
    return array

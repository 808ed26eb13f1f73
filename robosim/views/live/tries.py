"""The tries of one page: what each started from, how they differ, and their learning curves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from string import ascii_lowercase
from typing import Any, NamedTuple

import numpy as np

from robosim import palette
from robosim.arrays import Data, Floats
from robosim.views.curves import Series
from robosim.views.live.messages import News, Started
from robosim.views.live.parameters_tab import LETTERS
from robosim.views.trial_log import TrialLog
from robosim.world.formulas import VARIABLES, has_formula
from robosim.world.kind import kind_named
from robosim.world.overlay import dotted, merged, value_at

UNSAID = ("name", "description", "controller", "train")
TEST = " (test)"
LONGEST_VALUE = 60  # letters; a longer one goes by the first try that had it
MOST_OF_A_TABLE = 3  # of its keys, that are named one by one
NEAR = 0.04  # the share of a try's episodes within which changes have one mark
MEASURES = ("return", "steps", "success", "error")


class Setting(NamedTuple):
    """One thing that a try started from."""

    label: str  # as in "Time limit, s"
    value: Any
    owner: str = ""  # the controller, or validation, without which a try does not have it
    formula: Any = None  # as it is written, if it follows other keys


Settings = dict[str, Setting]


@dataclass(eq=False)
class Try:
    """One run as the page knows it: how far it has come, its curves and its results."""

    name: str
    number: int = 1
    episodes: int = 0
    steps: int = 0
    seconds: float = 0.0
    share: float = 0.0  # of its budget
    curves: dict[str, Series] = field(default_factory=lambda: {name: Series() for name in MEASURES})
    recent: Floats = field(default_factory=lambda: np.empty((0, 3)))
    error: float | None = None
    scored: bool = True  # False where no ending counts as success
    explores: bool = True  # False for a controller that learns nothing
    practice: bool = False  # all its episodes are, so only its tests tell of the task
    # For each test: the episodes before it, and its return, steps and success, where known.
    tests: list[tuple[float | None, ...]] = field(default_factory=list)
    scene: str = ""  # its name; curves are compared only within one
    settings: Settings = field(default_factory=dict)  # that it started from
    marks: list[tuple[int, Data]] = field(default_factory=list)  # changes and phases, by episode
    folder: str = ""
    test: str = ""  # its result in words
    path: tuple[str, str] | None = None  # a picture of a test episode as an address, and words
    log: TrialLog | None = None  # if it learns by trials
    pulls: "Try | None" = None  # a bandit's curve, with each pull in the place of an episode

    @property
    def colour(self) -> palette.Colour:
        return palette.of_try(self.number)

    def state(self) -> tuple:
        """Return what differs whenever it is to be drawn again."""
        progress = self.episodes, self.error, int(self.seconds), len(self.marks), len(self.tests)
        pulls = self.pulls and self.pulls.latest("return")
        results = self.scored, self.test, bool(self.path), self.log, pulls
        return self.name, self.number, *progress, *results

    def marked(self) -> list[tuple[str, int, str]]:
        """Return a letter, an episode and words for each group of marks that are close together."""
        groups: list[tuple[int, dict[str, list]]] = []
        for episode, change in self.marks:
            if not groups or episode > groups[-1][0] + NEAR * self.episodes:
                groups.append((episode, {}))
            groups[-1][1].setdefault(str(change.get("key")), []).append(change.get("value"))
        return [
            (letter, episode, "; ".join(_change(*change) for change in changes.items()))
            for letter, (episode, changes) in zip(ascii_lowercase, groups, strict=False)
        ]

    def take(self, news: News) -> None:
        self.add(news.rows)
        self.steps, self.seconds, self.share = news.steps, news.seconds, news.share
        self.marks, self.tests, self.practice = news.marks, news.tests, news.practice
        if len(news.pulls):
            self.pulls = Try(self.name, self.number)
            self.pulls.add(np.pad(news.pulls[:, None], [(0, 0), (0, 2)], constant_values=np.nan))

    def add(self, rows: Floats) -> None:
        """Take a row of return, steps and success (NaN for practice) for each new episode."""
        numbers = np.arange(1, len(rows) + 1, dtype=np.float64) + self.episodes
        for name, values in zip(MEASURES, rows.T, strict=False):
            self.curves[name].add(numbers, values)
        self.episodes += len(rows)
        self.recent = np.concatenate([self.recent, rows[-100:]])[-100:]

    def add_error(self, error: float) -> None:
        if np.isfinite(error):
            self.error = error
            self.curves["error"].add(np.array([float(self.episodes)]), np.array([error]))

    @property
    def later(self) -> Floats:
        """The later half of the episodes, or at most the last 100."""
        return self.recent[-math.ceil(self.episodes / 2) :]

    def latest(self, measure: str) -> float | None:
        """Return a measure's mean over the later episodes, or where the TD error's curve ends."""
        if measure == "error":
            return None if self.error is None else float(self.curves[measure].curve()[-1, 1])
        if measure == "success" and not self.scored:
            return None
        values = self.later[:, MEASURES.index(measure)]
        values = values[~np.isnan(values)]
        return float(values.mean()) if len(values) else None

    def tested(self, measure: str) -> Floats:
        """Return rows of episode and value, for the tests that have a measure."""
        if measure == "error":
            return np.empty((0, 2))
        rows = np.array(self.tests, float).reshape(-1, 4)[:, [0, 1 + MEASURES.index(measure)]]
        return rows[~np.isnan(rows[:, 1])]

    def success(self) -> tuple[float | None, str]:
        """Return the best news of how it does at its task, and a name that says where from."""
        tests = self.tested("success")
        if len(tests) and (self.practice or tests[-1, 0] >= self.episodes):
            return float(tests[-1, 1]), "test success"
        rate = self.latest("success")
        return rate, "success, exploring" if self.explores and rate is not None else "success"


# What sets a try apart


def settings_of(started: Started) -> Settings:
    """Return all that a try started from: its parameters, its budget and its scene's keys."""
    scene, written = started.scene, started.written
    kind, settings = kind_named(scene["kind"]), Settings()
    labels = {box.key: box.label[0].lower() + box.label[1:] for box in reversed(kind.editable)}

    def scene_label(key: str, suffix: str) -> str:
        name, comma, unit = labels.get(key, key).partition(", ")
        return f"{name}{suffix}{comma}{unit}"

    def add(keys: Data, owner: str = "") -> None:
        for key, value in dotted(keys).items():
            part, _, of_scene = key.partition(".scene.")  # of validation, or of a skill
            where = f" ({part.rpartition('.')[2]})"
            label = scene_label(of_scene, where) if of_scene else label_of(key)
            settings[key] = Setting(label, value, owner, _formula(started.training, key))

    used = {key: value for key, value in started.parameters.items() if key not in started.unused}
    add(_schedules_in_words(used), started.controller)
    validation = started.budget["validation"]
    budget = {key: value for key, value in started.budget.items() if value is not None}
    add(budget | {"validation": bool(validation)})
    if isinstance(validation, dict):
        add({"validation": validation}, "validation")
    add({"seed": started.seed, "tables": started.reused, VARIABLES: written.get(VARIABLES, {})})

    overlay = {key: value for key, value in started.training.items() if key in scene["train"]}
    for suffix, keys, as_written in (
        ("", merged(scene, scene["train"]), merged(written, overlay)),
        (TEST, scene, written),
    ):
        for key, value in dotted(keys | kind.Editor.measured(keys)).items():
            if key.partition(".")[0] not in UNSAID:
                label, formula = scene_label(key, suffix), _formula(as_written, key)
                settings[f"scene.{key}{suffix}"] = Setting(label, value, formula=formula)
    return settings


def _formula(written: Data, key: str) -> Any:
    """Return a key as it is written, if that is by a formula or by a share of the run's steps."""
    try:
        value = value_at(written, key)
    except KeyError:
        return None
    has_share = any(name.endswith(".share") for name in dotted({key: value}))
    return value if has_share or has_formula(value) else None


def differences(tries: Sequence[tuple[int, Settings]]) -> list[list[str]]:
    """For each numbered try, return its value of every setting that is not the same in all."""
    keys = dict.fromkeys(key for _, settings in tries for key in settings)
    differing = [key for key in keys if _differs(key, [settings for _, settings in tries])]
    held = [
        (number, {key: settings[key] for key in differing if key in settings})
        for number, settings in tries
    ]
    folded = [(number, _folded(settings)) for number, settings in held]
    return [[_words(key, settings[key], folded) for key in settings] for _, settings in folded]


def _folded(settings: Settings) -> Settings:
    """Make one setting of a table, such as the reward, if many of its keys differ."""
    folded = Settings()
    for key, setting in settings.items():
        table, dot, _ = setting.label.partition(".")
        parts = {
            one.label: one.value for one in settings.values() if one.label.startswith(f"{table}.")
        }
        if dot and len(parts) > MOST_OF_A_TABLE:
            key, setting = table, Setting(table, parts)
        folded[key] = setting
    return folded


def _differs(key: str, tries: list[Settings]) -> bool:
    """Say whether tries differ in a setting.

    A formula's value, or a key that only one controller has, is no difference of its own.
    """

    def value(settings: Settings, key: str) -> str:
        return in_words(settings[key].value if key in settings else None)

    held = [settings[key] for settings in tries if key in settings]
    if owners := {setting.owner for setting in held} - {""}:
        tries = [one for one in tries if owners & {setting.owner for setting in one.values()}]
    if len(held) == len(tries) and held[0].formula and _same([setting.formula for setting in held]):
        return False
    trained = key.removesuffix(TEST)
    if trained != key and all(value(one, key) == value(one, trained) for one in tries):
        return False
    return not _same([value(settings, key) for settings in tries])


def _same(values: list[Any]) -> bool:
    return all(value == values[0] for value in values)


def _words(key: str, setting: Setting, tries: Sequence[tuple[int, Settings]]) -> str:
    name, _, unit = setting.label.partition(", ")
    words = in_words(setting.value)
    if len(words) > LONGEST_VALUE or "\n" in words:
        first = min(n for n, other in tries if key in other and other[key].value == setting.value)
        return f"{name} of try {first}"
    return f"{name} {words} {unit}".strip()


def label_of(key: str) -> str:
    """Name a parameter: `skills.seek.alpha` is "seek α"."""
    *owners, last = key.split(".")
    return " ".join([*owners[-1:], LETTERS[last]]) if last in LETTERS else key


def in_words(value: Any) -> str:
    match value:
        case bool():
            return "on" if value else "off"
        case None | "":
            return "unset"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.6g}"
        case {"start": start, "end": end, "steps": steps, "after": after}:
            delay = f" after {in_words(after)}" if after else ""
            return f"{in_words(start)} to {in_words(end)} in {in_words(steps)} steps{delay}"
        case {"start": start, "visits": visits, "power": power}:
            manner = "" if power == 1 else f" by the power {in_words(power)}"
            return f"{in_words(start)} falling over {in_words(visits)} visits{manner}"
        case dict():
            said = (f"{key} {in_words(part)}" for key, part in value.items() if part is not None)
            return f"({', '.join(said)})"
        case list() | tuple():
            return f"[{', '.join(map(in_words, value))}]"
    return str(value)


def _schedules_in_words(parameters: Data) -> Data:
    """Put each schedule into words, so that it is one setting, as a number in its place is."""
    tables = {key: value for key, value in parameters.items() if isinstance(value, dict)}
    return parameters | {
        key: in_words(table) if "start" in table and key != "scene" else _schedules_in_words(table)
        for key, table in tables.items()
    }


def _change(key: str, values: list) -> str:
    words = [*map(in_words, values)]
    if key == "phase":
        return f"phase: {', then '.join(words)}"
    if key == "world":
        return f"you {', '.join(dict.fromkeys(words))}"
    return " → ".join([label_of(key), *(words if len(words) <= 3 else ["…", words[-1]])])

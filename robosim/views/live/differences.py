"""What each try started from, and words for all in which it differs from the others."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from robosim.arrays import Data
from robosim.views.live.parameters_tab import LETTERS
from robosim.world.formulas import VARIABLES, has_formula
from robosim.world.kind import kind_named
from robosim.world.overlay import dotted, merged

UNSAID = ("name", "description", "controller", "train")
TEST = " (test)"
LONGEST_VALUE = 60  # letters; a longer one goes by the first try that had it


class Setting(NamedTuple):
    label: str  # as in "Time limit, s"
    value: Any
    controller: str = ""  # whose parameter it is
    formula: Any = None  # that it follows other keys by


Settings = dict[str, Setting]


def settings_of(facts: Data) -> Settings:
    """Take what a controller's process says of its run."""
    scene, written, controller = facts["scene"], facts["written"], facts["controller"]
    kind, settings = kind_named(scene["kind"]), Settings()
    for key, value in dotted(_schedules_in_words(facts["parameters"])).items():
        if key not in facts["unused"]:
            settings[key] = Setting(label_of(key), value, controller)
    general = dotted(facts["budget"]) | {"seed": facts["seed"], "tables": facts["reused"]}
    general |= dotted({VARIABLES: written.get(VARIABLES, {})})
    settings |= {key: Setting(key, value) for key, value in general.items()}

    labels = {it.key: it.label[0].lower() + it.label[1:] for it in reversed(kind.editable)}
    train = written.get("train", {})
    overlay = {key: it for key, it in train.items() if key in scene["train"]}
    for suffix, keys, formulas in (
        ("", merged(scene, scene["train"]), dotted(merged(written, overlay))),
        (TEST, scene, dotted(written)),
    ):
        for key, value in dotted(keys | kind.Editor.measured(keys)).items():
            if key.partition(".")[0] not in UNSAID:
                formula = formulas[key] if has_formula(formulas.get(key)) else None
                name, comma, unit = labels.get(key, key).partition(", ")
                settings[f"scene.{key}{suffix}"] = Setting(
                    f"{name}{suffix}{comma}{unit}", value, formula=formula
                )
    return settings


def differences(tries: Sequence[tuple[int, Settings]]) -> list[list[str]]:
    """For each numbered try, return its value of every setting that is not the same in all."""
    keys = dict.fromkeys(key for _, settings in tries for key in settings)
    differing = [key for key in keys if _differs(key, [settings for _, settings in tries])]
    return [
        [_words(key, settings[key], tries) for key in differing if key in settings]
        for _, settings in tries
    ]


def _differs(key: str, tries: list[Settings]) -> bool:
    """A formula's value, or a key that only one controller has, is no difference of its own."""

    def value(settings: Settings, key: str) -> Any:
        return settings[key].value if key in settings else None

    held = [it[key] for it in tries if key in it]
    if owners := {it.controller for it in held} - {""}:
        tries = [it for it in tries if owners & {setting.controller for setting in it.values()}]
    if len(held) == len(tries) and held[0].formula and _same([it.formula for it in held]):
        return False
    trained = key.removesuffix(TEST)
    if trained != key and all(value(it, key) == value(it, trained) for it in tries):
        return False
    return not _same([value(it, key) for it in tries])


def _same(values: list[Any]) -> bool:
    return all(it == values[0] for it in values)


def _words(key: str, setting: Setting, tries: Sequence[tuple[int, Settings]]) -> str:
    name, _, unit = setting.label.partition(", ")
    words = in_words(setting.value)
    if len(words) > LONGEST_VALUE or "\n" in words:
        first = min(n for n, it in tries if key in it and it[key].value == setting.value)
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
        case dict():
            said = (f"{key} {in_words(it)}" for key, it in value.items() if it is not None)
            return f"({', '.join(said)})"
        case list() | tuple():
            return f"[{', '.join(map(in_words, value))}]"
    return str(value)


def _schedules_in_words(parameters: Data) -> Data:
    """A schedule is one setting, as the number is that may take its place."""
    tables = {key: it for key, it in parameters.items() if isinstance(it, dict)}
    return parameters | {
        key: in_words(it) if key in LETTERS else _schedules_in_words(it)
        for key, it in tables.items()
    }

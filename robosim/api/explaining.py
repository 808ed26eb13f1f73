"""The reference for every scene, controller and other part, taken from their own source.

A key's meaning is the comment beside it. So the reference is written once, where the key is
declared, and a plug-in's keys are in it too.
"""

import ast
import inspect
import io
import json
import re
import textwrap
import tokenize
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect as types

from robosim import plugins
from robosim.api.arguments import Place, typed
from robosim.api.console import columns, say
from robosim.api.results import Result
from robosim.arrays import Data
from robosim.errors import BadInput, Failure, unknown
from robosim.learning.controller import Controller
from robosim.studies.cases import STUDIES, Study
from robosim.text import read_toml
from robosim.training.plan import Budget
from robosim.world.formulas import FIT, VARIABLES, Fit, described, fits_of
from robosim.world.kind import Kind, kind_named
from robosim.world.loader import CONVERT, catalogue, conversions, load_as_written, load_scene
from robosim.world.overlay import value_at
from robosim.world.randomisation import Uniform
from robosim.world.schemas import data_of

WIDTH = 96
LONGEST_VALUE = 60  # characters, unless that very key was asked for
RECORDS = {"train": Budget, "study": Study}


class Key(NamedTuple):
    """One entry of the reference."""

    name: str  # dotted, with [] for an entry of a list and NAME for one of a table
    value: Any  # msgspec.NODEFAULT if it must be given
    meaning: str
    origin: tuple[type, str]  # the class that declares it, and its name there


class Subject(NamedTuple):
    """Something that can be explained."""

    what: str  # such as "scene" or "controller"
    about: str
    file: str
    keys: list[Key]


def explain(name: Place, key: str = "") -> Result:
    """Give each key's value and meaning, as `robosim explain` does.

    `name` is a scene, anything else that `robosim.list` names but a study, "train" or "study".
    `key` narrows the list to that key and those within it.
    """
    source = typed(name)
    if not isinstance(source, str):
        raise BadInput(f"give a name or a file to explain, not {name!r:.80}")
    subjects = list(_subjects(source))
    if not subjects:
        parts = [part for what in plugins.GROUPS for part in plugins.names(what)]
        raise unknown("name", source, [*catalogue(), *parts, *RECORDS])
    shown = [subject._replace(keys=_within(subject.keys, key)) for subject in subjects]
    if key and not (shown := [subject for subject in shown if subject.keys]):
        known = [entry.name for subject in subjects for entry in subject.keys]
        raise unknown(f"key of {source}:", key, known)
    return Result(
        {
            subject.what: subject._asdict() | {"keys": [*map(_data_of, subject.keys)]}
            for subject in shown
        },
        "\n\n".join(_words_of(source, subject, key) for subject in shown),
    )


def listing() -> Result:
    """List the scenes, studies and plug-ins. A broken one names its cause, and is left out."""

    def parts(what: str, base: type | None = None) -> dict[str, str]:
        return _described(plugins.names(what), lambda name: plugins.load(what, name, base).__doc__)

    studies = sorted(STUDIES.glob("*.toml"))
    sections = {
        "scenes": _described(catalogue(), lambda name: described(data_of(load_scene(name)))),
        "controllers": parts("controller", Controller),
        "studies": {path.stem: read_toml(path).get("description", "") for path in studies},
        "kinds": parts("kind", Kind),
        **{
            f"{what}s": parts(what) for what in plugins.GROUPS if what not in ("controller", "kind")
        },
    }
    words = [
        f"{title.title()}\n{columns([*entries.items()])}"
        for title, entries in sections.items()
        if entries
    ]
    words.append("`robosim explain NAME` gives the keys of a scene or a part.")
    return Result({title: [*entries] for title, entries in sections.items()}, "\n\n".join(words))


def _described(names: Iterable[str], describe: Callable[[str], str | None]) -> dict[str, str]:
    found = {}
    for name in names:
        try:
            found[name] = (describe(name) or "").partition("\n")[0]
        except Failure as error:
            say(f"robosim: {error}")
    return found


def _subjects(name: str) -> Iterator[Subject]:
    """One name may be several things, as `bandit` is a scene and a controller."""
    if record := RECORDS.get(name):
        yield Subject("table", _docs_of(record), inspect.getfile(record), [*keys_in(record)])
    if is_scene := name in catalogue() or ":" in name or bool(Path(name).suffix):
        scene, written = load_as_written(name)
        about = f"{described(data_of(scene))}\n\n{_docs_of(type(scene))}".strip()
        file = str(catalogue().get(name, name))
        keys = [*keys_in(type(scene), scene), *_loader_keys(written), *_fit_keys(written)]
        yield Subject("scene", about, file, keys)
    for what in plugins.GROUPS:
        if name in plugins.names(what) and not (what == "kind" and is_scene):
            part = plugins.load(what, name)
            about = _docs_of(part, inspect.getmodule(part))
            yield Subject(what, about, inspect.getfile(part), _keys_of(part))


def _loader_keys(written: Data) -> Iterator[Key]:
    """Yield the keys that are used up as a scene is loaded, so that no record declares them."""
    meanings = {
        "extends": "In a file: the scene to start from, by its name or its path. Tables are merged "
        "with its tables, and any other value replaces its own",
        VARIABLES: "Named numbers or formulas, for this scene's formulas to use",
    }
    if kinds := [f'"{new}"' for old, new in conversions() if old == written["kind"]]:
        meanings[CONVERT] = f"Turns the scene into another kind (may be {' or '.join(kinds)})"
    for name, meaning in meanings.items():
        yield Key(name, written.get(name, msgspec.NODEFAULT), meaning, (Kind, name))


def _fit_keys(written: Data) -> Iterator[Key]:
    """Yield each formula of a scene's `[fit]`, and each function that none names by itself."""
    functions = kind_named(written["kind"]).fitting
    fits = {fit.formula: fit for fit in fits_of(written)}
    for name in dict.fromkeys([*functions, *fits]) if fits else ():
        words = [_docs_of(functions[name])] if name in functions else []
        if name in written.get(FIT, {}):
            words.append(f"This scene replaces it with {written[FIT][name]}.")
        if fit := fits.get(name):
            keys = (
                key if old == new else f"{key} ({old} → {new})"
                for key, (old, new) in fit.keys.items()
            )
            words.append(f"These keys follow it: {', '.join(keys)}")
        value = fit.value if fit else msgspec.NODEFAULT
        yield Key(f"{FIT}.{name}", value, " ".join(words), (Fit, name))


def _docs_of(*things: Any) -> str:
    return "\n\n".join(inspect.cleandoc(thing.__doc__) for thing in things if thing.__doc__)


def _keys_of(part: Any) -> list[Key]:
    if record := getattr(part, "Parameters", None):
        required = any(field.required for field in msgspec.structs.fields(record))
        unused = set() if required else part.unused(record())
        note = " (with these defaults it has no effect, and is refused)"
        return [
            key._replace(meaning=key.meaning + note) if key.name in unused else key
            for key in keys_in(record)
        ]
    record = getattr(part, "Keys", None) or getattr(part, "Scene", None)
    return [*keys_in(record)] if record else []


def _within(keys: list[Key], key: str) -> list[Key]:
    """Return a key and those inside it. A table that recurs, as an axis does, is listed once."""
    found: dict[tuple[type, str], Key] = {}
    for entry in keys:
        if not key or re.match(rf"{re.escape(key)}($|[.\[])", entry.name):
            found.setdefault(entry.origin, entry)
        elif isinstance(entry.value, dict) and key.startswith(
            f"{entry.name}."
        ):  # as train.steps is
            with suppress(KeyError):
                value = value_at(entry.value, key.removeprefix(f"{entry.name}."))
                found[entry.origin] = entry._replace(name=key, value=value)
    return [*found.values()]


def _data_of(key: Key) -> dict[str, Any]:
    given = {} if key.value is msgspec.NODEFAULT else {"value": msgspec.to_builtins(key.value)}
    return {"key": key.name, **given, "meaning": key.meaning}


def _words_of(name: str, subject: Subject, asked: str) -> str:
    lines = [] if asked else [f"{name} ({subject.what}, {subject.file})", subject.about, ""]
    for key in subject.keys:
        is_table = isinstance(key.value, msgspec.Struct)
        spelt_out = is_table and any(
            other.name.startswith(f"{key.name}.") for other in subject.keys
        )
        longest = None if key.name == asked and not is_table else LONGEST_VALUE
        lines.append(key.name if spelt_out else key.name + _value_of(key, longest))
        lines += [f"    {line}" for line in textwrap.wrap(key.meaning, WIDTH)]
    return "\n".join(lines).strip()


def _value_of(key: Key, longest: int | None) -> str:
    if key.value is msgspec.NODEFAULT:
        return ""
    if key.value is None:
        return " (absent)"
    text = json.dumps(msgspec.to_builtins(key.value), ensure_ascii=False)
    return f" = {text}" if text == text[:longest] else f" = {text[:longest]}…"


def keys_in(record: type, values: Any = None, prefix: str = "") -> Iterator[Key]:
    """Yield the keys of a record and of those within it, with `values` or else the defaults."""
    config = record.__struct_config__  # type: ignore[attr-defined]
    if config.tag:
        yield Key(prefix + config.tag_field, config.tag, record.__doc__ or "", (record, ""))
    for field in msgspec.structs.fields(record):
        default = field.default
        if field.default_factory is not msgspec.NODEFAULT:
            default = field.default_factory()
        value = getattr(values, field.name) if isinstance(values, record) else default
        name, forms = prefix + field.encode_name, list(_forms(types.type_info(field.type)))
        owner, words = _comment_on(record, field.name)
        yield Key(name, value, words and _with_choices(words, forms), (owner, field.name))
        for place, form in forms:
            if isinstance(form, types.StructType) and _is_written_by_hand(form):
                yield from keys_in(form.cls, value, f"{name}{place}.")


def _forms(node: types.Type, place: str = "") -> Iterator[tuple[str, types.Type]]:
    """Yield each type that a value may have or hold, after the way to it from the key."""
    if isinstance(node, types.UnionType):
        for member in node.types:
            yield from _forms(member, place)
    elif isinstance(node, types.CollectionType):
        yield from _forms(node.item_type, f"{place}[]")
    elif isinstance(node, types.DictType):
        yield from _forms(node.value_type, f"{place}.NAME")
    else:
        yield place, node


def _is_drawn(form: types.Type) -> bool:
    return isinstance(form, types.StructType) and getattr(form.cls, "__origin__", None) is Uniform


def _is_written_by_hand(form: types.StructType) -> bool:
    return not (_is_drawn(form) or getattr(form.cls, "made_by_the_loader", False))


def _with_choices(words: str, forms: list[tuple[str, types.Type]]) -> str:
    literals = (form for _, form in forms if isinstance(form, types.LiteralType))
    choices = [json.dumps(value) for form in literals for value in form.values]
    choices += ["{ uniform = [low, high] }" for _, form in forms if _is_drawn(form)]
    return words.rstrip(".") + (f" (may be {' or '.join(choices)})" if choices else "")


def _comment_on(record: type, name: str) -> tuple[type, str]:
    """A subclass that only changes a default leaves the meaning to its base."""
    for owner in record.__mro__:
        if name in inspect.get_annotations(owner) and (words := _comments_in(owner)[name]):
            return owner, words
    return record, ""


@cache
def _comments_in(record: type) -> dict[str, str]:
    """Return the comment on the lines above each key of a class, and on the key's own."""
    source = textwrap.dedent(inspect.getsource(record))
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    comments = {
        token.start[0]: token.string[1:].strip()
        for token in tokens
        if token.type == tokenize.COMMENT
    }
    definition: Any = ast.parse(source).body[0]
    found, first = {}, definition.lineno + 1
    for node in definition.body:
        if isinstance(node, ast.AnnAssign):
            lines = range(first, (node.end_lineno or node.lineno) + 1)
            found[ast.unparse(node.target)] = " ".join(comments[n] for n in lines if n in comments)
        first = node.end_lineno + 1
    return found

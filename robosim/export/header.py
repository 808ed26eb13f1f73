"""Writes a table, fuzzy rules or a feedback law as a C99 header, with no allocation.

The files in c/ are the twins of the Python that runs these policies. Each paragraph of them defines
one thing, and a header takes only those that its policy uses.
"""

import re
import textwrap
from collections.abc import Iterable, Sequence
from importlib.resources import files
from itertools import count as counting
from typing import Any

import numpy as np
from msgspec.structs import asdict

from robosim.abstraction import Axis, Fields
from robosim.abstraction.coding import Cut, States
from robosim.abstraction.features import beams_in
from robosim.abstraction.fields import NEIGHBOURLY, TOUCHING
from robosim.abstraction.foresight import LANES, MOMENTS, groups_in
from robosim.arrays import Array, Floats
from robosim.errors import BadInput
from robosim.export import driving
from robosim.learning.policy import FuzzyPolicy, LinearPolicy, TablePolicy
from robosim.world.deployment import Holding, NoUndoing, Vacancies

OPENING = """\
/* A policy that robosim learned, in C99. It allocates nothing. Link with -lm.

       Policy policy;
       policy_reset(&policy);                             before each episode
       int action = policy_act(&policy, observation);     once for each step{drive}
*/
#ifndef POLICY_H
#define POLICY_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __AVR__
#include <avr/pgmspace.h>
#if {tables} > 32767 || {flash} > FLASHEND
#error "This policy's tables take {tables:,} bytes, too many for this chip's flash memory. \
Train with fewer bins, actions or tilings, or use a 32-bit board."
#endif
#if {ram} > RAMEND - RAMSTART
#error "This policy needs about {ram:,} bytes of RAM, which is more than this chip has. \
Train with fewer lidar beams or actions, or use a larger board."
#endif
#endif

#define POLICY_ORIGIN {origin}

/* Each field, with its first column in an observation and its count of numbers. */
#define POLICY_FIELDS {{ \\
{fields}}}
"""
DRIVE = """

   A robot calls this in place of policy_act, every POLICY_DT seconds, and sends policy.command:

       PolicyScan scan = {ranges, count, angle_min, angle_increment, range_min, range_max};
       policy_drive(&policy, &scan, goal_ahead, goal_left, speed, turn_rate);"""
MOST_VALUES = 1_000_000
NAMED = ("ranges", "x", "y", "speed", "turn_rate", "goal_distance", "goal_bearing", "movers")
DRIVEN = {"ranges", "speed", "turn_rate", "goal_distance", "goal_bearing"}  # what `drive` is given


# The paragraphs of C.

FILES = ("acting.h", "features.h", "driving.h", "pendulum.h")
DEFINED = re.compile(r"^(?:#define (\w+)|(?:\}|typedef \w+) (\w+);|static [^(]*?(\w+)\()", re.M)
COMMENTS_AND_STRINGS = re.compile(r'/\*.*?\*/|"[^"]*"', re.S)
AVR_BYTES = {"uint8_t": 1, "int": 2, "int16_t": 2, "double": 4}


class Library:
    """Paragraphs of C by the names that they define: those of c/, and a policy's own."""

    def __init__(self) -> None:
        self._paragraphs: dict[str, str] = {}
        self._sizes: dict[str, int] = {}  # the bytes that each array's paragraph takes on an AVR
        for name in FILES:
            for paragraph in c_source(name).strip().split("\n\n"):
                self.add(paragraph)

    def add(self, paragraph: str, *names: str) -> None:
        for name in names or map("".join, DEFINED.findall(paragraph)):
            self._paragraphs[name] = paragraph

    def define(self, **numbers: Any) -> None:
        for key, value in numbers.items():
            text = f"({number(value)})" if value < 0 else number(value)
            self.add(f"#define POLICY_{key.upper()} {text}")

    def function(self, signature: str, *lines: str) -> None:
        self.add("\n    ".join([f"static inline {signature} {{", *lines]) + "\n}")

    def array(self, name: str, values: Array, kind: str = "double", note: str = "") -> str:
        """Add an array, for `POLICY_READ` to read, and return its name.

        A name that ends in an underscore gets a number, which equal arrays share.
        """
        rows = [", ".join(map(number, row)) for row in np.atleast_2d(values).tolist()]
        if values.ndim > 1:  # no line is broken at a ~, and so within a short row
            rows = ["{" + (row.replace(" ", "~") if len(row) < 90 else row) + "}" for row in rows]
        body = textwrap.indent(textwrap.fill(", ".join(rows), 96, break_on_hyphens=False), "    ")
        shape = "".join(f"[{size}]" for size in values.shape)
        text = f"static const {kind} NAME{shape} POLICY_FLASH = {{\n{body.replace('~', ' ')}\n}};"
        if note:
            text = f"/* {note} */\n{text}"
        if name.endswith("_"):
            texts = ((f"{name}{n}", text.replace("NAME", f"{name}{n}")) for n in counting(1))
            name = next(key for key, own in texts if self._paragraphs.get(key, own) == own)
        self.add(text.replace("NAME", name), name)
        self._sizes[self._paragraphs[name]] = values.size * AVR_BYTES[kind]
        return name

    def text_of(self, roots: Iterable[str]) -> str:
        """Return the plain constants, and then the rest of what some names need."""
        used = self._used_by(roots)
        constants = [text for text in used if text.startswith("#define")]
        return "\n\n".join(
            ["\n".join(constants), *(text for text in used if text not in constants)]
        )

    def table_bytes(self, roots: Iterable[str]) -> int:
        """Return the flash memory that the arrays which some names need take on an AVR."""
        return sum(self._sizes.get(text, 0) for text in self._used_by(roots))

    def _used_by(self, roots: Iterable[str]) -> list[str]:
        """Return the paragraphs that define some names, each after those that it uses."""
        begun, done = set(), []

        def visit(name: str) -> None:
            if (paragraph := self._paragraphs[name]) not in begun:
                begun.add(paragraph)
                code = COMMENTS_AND_STRINGS.sub("", paragraph)
                for used in re.findall(r"\b(?:policy_|POLICY_|Policy)\w*", code):
                    visit(used)
                done.append(paragraph)

        for root in roots:
            visit(root)
        return done


def c_source(name: str) -> str:
    return (files("robosim.export") / "c" / name).read_text("utf-8")


def number(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return repr(value).replace("inf", "POLICY_INFINITY")
    return str(int(value))


def quoted(text: str) -> str:
    """Return a string literal in which no character can mean anything to a compiler."""
    plain = re.compile(rb"[^A-Za-z0-9 .,:_+-]")
    escaped = plain.sub(lambda match: b"\\%03o" % match[0][0], text.encode(errors="replace"))
    return f'"{escaped.decode()}"'


# The header.


def header_of(policy: Any, origin: str) -> str:
    library, fields, rule = Library(), policy.fields, policy.rule
    library.define(drives=0)
    if isinstance(rule, TablePolicy) and isinstance(rule.abstraction, States):
        _table(library, policy)
    elif isinstance(rule, FuzzyPolicy):
        _fuzzy_rules(library, rule)
    elif isinstance(rule, LinearPolicy):
        _feedback(library, rule)
    elif hasattr(rule, "constants"):  # its class lives with its controller
        _planned_table(library, rule)
    else:
        raise BadInput(
            "a .h file holds a table of declared bins, model-based's table, fuzzy rules or lqr's "
            "gains, and not abstraction=auto, a network or options; export a .py file"
        )
    _observation(library, policy)
    roots = ["POLICY_DT", "policy_reset", "policy_act"]
    if drives := hasattr(policy, "drive") and set(policy.needs) <= {*DRIVEN, *policy.pending}:
        _driving(library, policy)
        roots += ["policy_drive"]
    layout = "".join(
        f"    {{{quoted(name)}, {_first_column(policy, name)}, {field.size}}}, \\\n"
        for name, field in fields.by_name.items()
        if name not in policy.pending
    )
    opening = OPENING.format(
        drive=DRIVE if drives else "",
        origin=quoted(origin),
        fields=layout,
        **_avr_needs(policy, library.table_bytes(roots), drives),
    )
    return f"{opening}\n{library.text_of(roots)}\n\n#endif\n"


def _avr_needs(policy: Any, tables: int, drives: bool) -> dict[str, int]:
    """Return the bytes of flash and of RAM that a program needs. A stack overflows in silence."""
    code, ram = 2500, 8 * policy.fields.width + _stack_bytes(policy, drives)  # two observations
    if drives:
        code, ram = 17_000, ram + 8 * driving.SECTORS + 100
    return {"tables": tables, "flash": tables + code, "ram": ram}


def _stack_bytes(policy: Any, drives: bool) -> int:
    """Return the most stack that a step takes on an AVR, with some to spare for interrupts."""
    return 250 + 4 * len(policy.actions) + (8 * policy.fields["ranges"].size if drives else 0)


def _first_column(policy: Any, name: str) -> int:
    column = policy.fields.column(name)
    return getattr(column, "start", column)


def _measures(library: Library, expressions: list[str]) -> None:
    lines = [f"features[{n}] = {text};" for n, text in enumerate(expressions)]
    library.define(features=len(lines))
    library.function("void policy_measure(const double *row, double *features)", *lines)


def _axes(library: Library, states: States, edges: Sequence[Floats], note: str) -> None:
    if not any(map(len, edges)):
        raise BadInput("its table has only one state; export a .py file")
    _measures(library, [_expression(cut, library) for cut in states.axes])
    _edges(library, edges, note)


def _edges(library: Library, edges: Sequence[Floats], note: str) -> None:
    counts = np.array([len(each) for each in edges])
    library.array("POLICY_EDGES", np.concatenate(edges), note=note)
    library.array("POLICY_EDGE_COUNT", counts, "int")
    library.array("POLICY_FIRST_EDGE", counts.cumsum() - counts, "int")


def _rule(library: Library, name: str, commands: Any) -> None:
    signature = "int policy_rule(Policy *policy, const double *features)"
    library.function(signature, f"return {name}(policy, features);")
    library.array("POLICY_COMMANDS", commands)
    library.define(command_size=commands.shape[1])


def _table(library: Library, policy: Any) -> None:
    states, values, count = policy.rule.abstraction, policy.rule.values, len(policy.actions)
    if values.size > MOST_VALUES:
        raise BadInput(
            f"its table has {values.size:,} values, and a .h file holds {MOST_VALUES:,}; export a "
            ".py file"
        )
    edges = [cut.edges for cut in states.axes]
    _axes(library, states, edges, "The edges of the bins, for each feature in turn.")
    commands = np.arange(count) if policy.commands is None else policy.commands
    _rule(library, "policy_table", commands.reshape(count, -1))
    if tiled := states.tilings > 1:
        library.array("POLICY_SHIFTS", states.shifts)
        library.array("POLICY_VALUES", values, note="The value of each action in each tile.")
    else:
        ranks = np.array([np.sort(row).searchsorted(row) for row in values])
        note = "The rank of each action in each state. The highest is the best."
        library.array("POLICY_VALUES", ranks, "uint8_t" if count <= 256 else "int", note)
    library.define(actions=count, tilings=states.tilings)
    library.function(
        "long policy_row(const double *features, int tiling)",
        f"return policy_{'tile' if tiled else 'state'}(features, tiling);",
    )
    library.function(
        "int policy_allowed(const Policy *policy, int action)", _mask(library, policy.mask)
    )


def _mask(library: Library, mask: Any) -> str:
    match mask:
        case None:
            return "return (void)policy, (void)action, 1;"
        case Vacancies():
            return "return policy->row[action] == 0;"
        case Holding():
            library.define(mask_steps=mask.steps)
            return f"return policy_holding(policy, action, {mask.column}, {number(mask.beyond)});"
        case NoUndoing():
            library.define(mask_steps=mask.steps)
            library.array("POLICY_ALLOWED_AFTER", mask.allowed_after, "uint8_t")
            return "return policy_no_undoing(policy, action);"
    raise BadInput("only its environment knows which actions are allowed; export a .py file")


def _fuzzy_rules(library: Library, rule: FuzzyPolicy) -> None:
    note = "The peaks of the fuzzy sets, for each feature in turn."
    _axes(library, rule.rules, rule.rules.peaks, note)
    _rule(library, "policy_fuzzy_rules", rule.candidates)
    note = "The command that each rule concludes. The last feature counts fastest."
    kind = "uint8_t" if len(rule.candidates) <= 256 else "int"
    library.array("POLICY_CONCLUSIONS", rule.conclusions, kind, note)


def _feedback(library: Library, rule: LinearPolicy) -> None:
    _measures(library, [_weighted_sum(-gains) for gains in rule.gains])
    _rule(library, "policy_feedback", rule.limits[None])
    library.array("POLICY_LIMITS", rule.limits)
    library.define(bang_bang=rule.bang_bang)


def _planned_table(library: Library, rule: Any) -> None:
    """Define what pendulum.h needs to run model-based's policy."""
    _measures(library, [f"row[{column}]" for column in rule.columns])
    _edges(library, rule.grid.axes, "The nodes of the grid, for each axis in turn.")
    _rule(library, "policy_planned", np.array([[rule.full_command]]))
    library.array("POLICY_TABLE", rule.table, "int16_t", "The drive at each node.")
    library.array("POLICY_WEIGHTS", rule.model.weights, note="Those of the model's features.")
    library.define(**rule.constants())


def _observation(library: Library, policy: Any) -> None:
    """Define all that features.h may want. Only what is used is written."""
    fields, delay = policy.fields, len(policy().sent)
    library.define(dt=policy.dt, columns=fields.width, delay=delay, memory=max(1, delay))
    library.define(width=fields.width - delay * len(policy.pending), lanes=LANES, sectors=0)
    library.define(**{name: _first_column(policy, name) for name in NAMED if name in fields})
    library.array("POLICY_MOMENTS", MOMENTS)
    if "speed" in fields and "turn_rate" in fields:
        speed, turning = fields["speed"], fields["turn_rate"].acceleration
        library.define(tick=speed.dt, acceleration=speed.acceleration, turn_acceleration=turning)
        library.define(deceleration=speed.braking or speed.acceleration)
        library.define(
            pending_steps=fields["pending_speed"].size if "pending_speed" in fields else 0
        )
    if "movers" in fields:
        library.define(mover_count=fields["movers"].size // 4)
    if scanning := "ranges" in fields and bool(fields["ranges"].angles):
        lidar = fields["ranges"]
        spacing = (lidar.angles[-1] - lidar.angles[0]) / (lidar.size - 1)
        library.define(beams=lidar.size, first_angle=lidar.angles[0], spacing=spacing)
        library.define(range=lidar.high, radius=lidar.radius, centred=not any(lidar.mount))
        library.define(lidar_x=lidar.mount[0], lidar_y=lidar.mount[1])
        directions = np.column_stack([np.cos(lidar.angles), np.sin(lidar.angles)])
        library.array("POLICY_DIRECTIONS", directions, note="Each beam's cosine and sine.")
        library.define(neighbours=max(int(NEIGHBOURLY / spacing), lidar.drops))
    library.function(
        "void policy_observe(double *row, const double *observation)",
        f"policy_{'mend' if scanning else 'copy'}(row, observation);",
    )


def _driving(library: Library, policy: Any) -> None:
    library.define(lidar_yaw=policy.mount[2], goal_radius=policy.goal_radius or 0.0)
    library.define(touching=TOUCHING, neighbourly=NEIGHBOURLY, arrived=driving.ARRIVED)
    library.define(stack_bytes=_stack_bytes(policy, drives=True))
    library.define(coarsest=driving.COARSEST, hidden=driving.HIDDEN, farthest=policy.farthest)
    library.define(shortest=driving.SHORTEST, shadow=driving.SHADOW, sectors=driving.SECTORS)
    library.define(nearby=driving.NEARBY, slack=driving.SLACK, vanishing=driving.VANISHING)
    library.define(breadth=driving.BREADTH)
    footprint = policy.fields["ranges"].footprint
    library.define(lidar_upside_down=policy.upside_down, corners=len(footprint))
    note = "The body's corners. A round body has none."
    library.array("POLICY_FOOTPRINT", np.array(footprint or [(0.0, 0.0)], float), note=note)
    library.array(
        "POLICY_WATCHED", policy.watched, "uint8_t", "The beams that can change its choice."
    )
    aim = "row[POLICY_GOAL_DISTANCE] = distance, row[POLICY_GOAL_BEARING] = bearing;"
    library.function(
        "void policy_aim(double *row, double distance, double bearing)",
        aim if policy.goal_radius else "(void)row, (void)distance, (void)bearing;",
    )


# Each feature is a call of its twin in features.h.

# The names in braces are the axis's keys, or else the Python feature's `constants`.
CALLS = {
    "nearest": "policy_nearest(row, {sector})",
    "nearest_bearing": "policy_nearest_bearing(row, {sector})",
    "travel": "policy_travel(row, {sector}, {towards}, {margin})",
    "goal_travel": "policy_goal_travel(row, {sector}, {margin})",
    "coming_speed": "policy_coming_speed(row)",
    "coming_bearing": "policy_coming_bearing(row)",
    "room": "policy_room(row, {sector}, {towards}, {margin}, {speed}, {swerve})",
    "arc": "policy_arc(row, {sector}, {sense}, {side}, {radius}, {inmost}, {width}, {lanes})",
    "encounter": "policy_length(policy_encounter(row, {towards}, {speed}, {horizon}))",
    "encounter_side": "policy_encounter(row, {towards}, {speed}, {horizon}).left",
    "passing": "policy_length(policy_passing(row, {speed}, {horizon}))",
    "passing_side": "policy_passing(row, {speed}, {horizon}).left",
    "floor_cell": "policy_floor_cell(row, {left}, {top}, {cell}, {rows}, {columns})",
}
GROUPED = ("room", "arc")  # these take only the nearest of neighbouring hits


def _expression(cut: Cut, library: Library) -> str:
    """Return C for a feature of `row`, and add the arrays that it reads to the library."""
    axis, fields, measure = cut.axis, cut.fields, cut.feature.measure
    if axis.feature in fields or axis.feature not in CALLS:
        weights = measure(np.eye(fields.width))
        probes = np.random.default_rng(0).normal(size=(8, fields.width))
        if not np.allclose(measure(probes), probes @ weights):
            raise BadInput(f"the feature '{axis.feature}' has no twin in C; export a .py file")
        return _weighted_sum(weights)
    known = {**asdict(axis), **(cut.feature.constants or {})}
    words = {key: number(value) for key, value in known.items() if isinstance(value, int | float)}
    if "{sector}" in (call := CALLS[axis.feature]):
        words["sector"] = _sector(axis, fields, library)
    if "{lanes}" in call:
        words["lanes"] = library.array("POLICY_LANES_", known["lanes"])
    return call.format_map(words)


def _weighted_sum(weights: Floats) -> str:
    terms = [
        f"row[{n}]" if weight == 1 else f"{number(weight)} * row[{n}]"
        for n, weight in enumerate(weights)
        if weight
    ]
    return " + ".join(terms) or "0"


def _sector(axis: Axis, fields: Fields, library: Library) -> str:
    if axis.feature in GROUPED:
        groups = groups_in(axis, fields)
    elif axis.feature == "goal_travel":
        groups = np.arange(fields["ranges"].size)[:, None]
    else:
        groups = beams_in(axis, fields)[:, None]
    name = library.array("POLICY_BEAMS_", groups.ravel(), "int")
    return f"policy_sector({name}, {len(groups)}, {groups.shape[1]})"

"""Writes a table, fuzzy rules or a feedback law as a header, with no allocation."""

from typing import Any

import numpy as np

from robosim.abstraction.fields import NEIGHBOURLY, TOUCHING
from robosim.abstraction.foresight import LANES, MOMENTS
from robosim.errors import BadInput
from robosim.export.c.library import Library, number, quoted
from robosim.export.c.measures import expression_of, weighted_sum
from robosim.export.portable import driving, scans
from robosim.export.portable.continuous import Feedback, FuzzyRules
from robosim.export.portable.tables import States, Table, Tilings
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


def header_of(policy: Any, origin: str) -> str:
    library, fields, rule = Library(), policy.fields, policy.rule
    if isinstance(rule, Table) and isinstance(rule.states, States):
        _table(library, policy)
    elif isinstance(rule, FuzzyRules):
        _fuzzy_rules(library, rule)
    elif isinstance(rule, Feedback):
        _feedback(library, rule)
    else:
        raise BadInput(
            "a .h file holds a table of declared bins, fuzzy rules or lqr's gains, and not "
            "abstraction=auto, a network or options; export a .py file"
        )
    _observation(library, policy)
    roots = ["POLICY_DT", "policy_reset", "policy_act"]
    if drives := hasattr(policy, "drive") and set(policy.needs) <= {*DRIVEN, *policy.pending}:
        _driving(library, policy)
        roots += ["policy_drive"]
    layout = "".join(
        f"    {{{quoted(name)}, {_first_column(policy, name)}, {it.size}}}, \\\n"
        for name, it in fields.by_name.items()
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
        code, ram = 17_000, ram + 8 * scans.SECTORS + 100
    return {"tables": tables, "flash": tables + code, "ram": ram}


def _stack_bytes(policy: Any, drives: bool) -> int:
    """Return the most stack that a step takes on an AVR, with some to spare for interrupts."""
    return 250 + 4 * len(policy.actions) + (8 * policy.fields["ranges"].size if drives else 0)


def _first_column(policy: Any, name: str) -> int:
    column = policy.fields.column(name)
    return getattr(column, "start", column)


def _measures(library: Library, expressions: list[str]) -> None:
    lines = [f"features[{n}] = {it};" for n, it in enumerate(expressions)]
    library.define(features=len(lines))
    library.function("void policy_measure(const double *row, double *features)", *lines)


def _axes(library: Library, states: States, note: str) -> None:
    if not any(len(cut.edges) for cut in states.cuts):
        raise BadInput("its table has only one state; export a .py file")
    pairs = zip(states.cuts, states.measures, strict=True)
    _measures(library, [expression_of(cut.axis, it, states.fields, library) for cut, it in pairs])
    counts = np.array([len(cut.edges) for cut in states.cuts])
    library.array("POLICY_EDGES", np.concatenate([cut.edges for cut in states.cuts]), note=note)
    library.array("POLICY_EDGE_COUNT", counts, "int")
    library.array("POLICY_FIRST_EDGE", counts.cumsum() - counts, "int")


def _rule(library: Library, name: str, commands: Any) -> None:
    signature = "int policy_rule(Policy *policy, const double *features)"
    library.function(signature, f"return {name}(policy, features);")
    library.array("POLICY_COMMANDS", commands)
    library.define(command_size=commands.shape[1])


def _table(library: Library, policy: Any) -> None:
    states, values, count = policy.rule.states, policy.rule.values, len(policy.actions)
    if values.size > MOST_VALUES:
        raise BadInput(
            f"its table has {values.size:,} values, and a .h file holds {MOST_VALUES:,}; export a "
            ".py file"
        )
    _axes(library, states, "The edges of the bins, for each feature in turn.")
    commands = np.arange(count) if policy.commands is None else policy.commands
    _rule(library, "policy_table", commands.reshape(count, -1))
    if tiled := isinstance(states, Tilings):
        library.array("POLICY_SHIFTS", states.shifts)
        library.array("POLICY_VALUES", values, note="The value of each action in each tile.")
    else:
        ranks = np.array([np.sort(row).searchsorted(row) for row in values])
        note = "The rank of each action in each state. The highest is the best."
        library.array("POLICY_VALUES", ranks, "uint8_t" if count <= 256 else "int", note)
    library.define(actions=count, tilings=states.shifts.shape[1] if tiled else 1)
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


def _fuzzy_rules(library: Library, rule: FuzzyRules) -> None:
    _axes(library, rule.inputs, "The peaks of the fuzzy sets, for each feature in turn.")
    _rule(library, "policy_fuzzy_rules", rule.candidates)
    note = "The command that each rule concludes. The last feature counts fastest."
    kind = "uint8_t" if len(rule.candidates) <= 256 else "int"
    library.array("POLICY_CONCLUSIONS", np.array(rule.conclusions), kind, note)


def _feedback(library: Library, rule: Feedback) -> None:
    _measures(library, [weighted_sum(-it) for it in rule.gains])
    _rule(library, "policy_feedback", rule.limits[None])
    library.array("POLICY_LIMITS", rule.limits)
    library.define(bang_bang=rule.bang_bang)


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
    library.define(coarsest=scans.COARSEST, hidden=scans.HIDDEN, farthest=policy.farthest)
    library.define(shortest=scans.SHORTEST, shadow=scans.SHADOW, sectors=scans.SECTORS)
    library.define(nearby=scans.NEARBY, slack=scans.SLACK, vanishing=scans.VANISHING)
    library.define(breadth=scans.BREADTH)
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

"""Turns what a controller has learned into a portable rule, or says why there can be none."""

from typing import Any

import numpy as np

from robosim import plugins
from robosim.abstraction import Abstraction
from robosim.abstraction.automatic import TILES
from robosim.arrays import Flags, Floats
from robosim.errors import BadInput
from robosim.export.measuring import Measuring
from robosim.export.portable import options
from robosim.export.portable.continuous import Feedback, FuzzyRules
from robosim.export.portable.network import Network
from robosim.export.portable.tables import HashedTiles, Table
from robosim.learning.controller import Controller, View
from robosim.learning.tabular import OnPolicy, Tabular

CHOOSING = (
    "act",
    "observe",
    "follow",
    "states",
    "stops",
)  # a subclass that changes these chooses otherwise
REASONS = {
    "navigator": "navigator plans on a map, from its pose; export a run of q-learning, td-lambda "
    "or options, which drive by the scan and the goal alone",
    "prediction": "prediction learns the values of a policy that it is given, and no policy",
    "belief": "belief tracks a hidden state with its scene's model; only a table of what is "
    "observed, as q-learning has, can be exported",
    "psr": "psr tracks a hidden state with a model; only a table of what is observed, as "
    "q-learning has, can be exported",
}


def rule_of(controller: Any, name: str) -> tuple[Any, Measuring]:
    """Return the rule, and the fields that it is built on."""
    bundled = {"options": _options, "fuzzy-q": _fuzzy, "dqn": _dqn, "lqr": _lqr}
    makers = {Tabular: _tabular, OnPolicy: _tabular}
    makers |= {plugins.load("controller", it): make for it, make in bundled.items()}
    for kind, make in makers.items():
        if _chooses_as(controller, kind):
            memory = controller.options.context_fields() if make is _options else []
            fields = Measuring([*controller.spec.observation, *memory])
            return make(controller, fields), fields
    raise BadInput(
        REASONS.get(name)
        or f"{name} chooses by code of its own; a controller can be exported if it keeps the `act` "
        f"of Tabular, or of one of: {', '.join(bundled)}"
    )


def shortened(values: Floats) -> Floats:
    """Round each row to the fewest places, from 3, that keep its order and its ties."""

    def ties(rows: Floats) -> Flags:
        return np.diff(np.sort(rows, axis=1), axis=1) == 0

    result, left = values.copy(), np.arange(len(values))
    for places in range(3, 16):
        rounded = values[left].round(places) + 0.0
        same = (ties(rounded) == ties(values[left])).all(axis=1)
        result[left[same]], left = rounded[same], left[~same]
    return result


def _chooses_as(controller: Controller, kind: type) -> bool:
    own = type(controller)
    same = (getattr(own, name, None) is getattr(kind, name, None) for name in CHOOSING)
    return isinstance(controller, kind) and all(same)


def _table(abstraction: Abstraction, values: Floats, fields: Measuring) -> Table:
    return Table(
        fields.states(abstraction), values if abstraction.tilings > 1 else shortened(values)
    )


def _tabular(controller: Any, fields: Measuring) -> Table:
    if not (survey := controller.survey):
        return _table(controller.abstraction, controller.q.values, fields)
    if not survey.scales[0].any():
        raise BadInput("abstraction=auto has not yet found its scales; train it for longer")
    whole = np.array([it.whole for it in survey.abstraction.inputs])
    inputs, layout = fields.inputs(survey.abstraction), controller.agent.tables["tilings"][0]
    medians, deviations = survey.scales[0]
    return Table(
        HashedTiles(inputs, whole, medians, deviations, layout, TILES), controller.q.values
    )


def _fuzzy(controller: Any, fields: Measuring) -> FuzzyRules:
    inputs = fields.states(controller.rules, controller.rules.peaks)
    return FuzzyRules(inputs, controller.values[0].argmax(axis=1).tolist(), controller.commands)


def _dqn(controller: Any, fields: Measuring) -> Network:
    inputs, (means, deviations) = controller.inputs, controller.scales[0]
    lidar, firsts = (inputs.lidar.name, inputs.first_beams.tolist()) if inputs.lidar else ("", [])
    fields.note(*[lidar] * bool(lidar))
    fields.note_columns(inputs.columns)
    seen = lidar, firsts, inputs.columns, list(inputs.values.items()), means, deviations
    return Network(fields, *seen, controller.parameters.frames, controller.networks[0])


def _lqr(controller: Any, fields: Measuring) -> Feedback:
    """What it foresees through a delay is linear too, so one matrix holds it all."""
    fields.note(*fields.by_name)
    units = View(np.eye(fields.width), np.zeros(0, np.int64), np.zeros(0, bool), fields)
    gains = controller.gain @ controller.foreseen(units).T
    return Feedback(gains, controller.most, controller.parameters.bang_bang)


def _options(controller: Any, fields: Measuring) -> options.PolicyOverOptions:
    skills = [it for skill in controller.options.skills for it in _options_of(skill, fields)]
    table = _table(controller.abstraction, controller.q.values, fields)
    primitives = len(controller.options.names) > len(skills)
    interruption = controller.parameters.interruption
    return options.PolicyOverOptions(fields, table, skills, primitives, interruption)


def _options_of(skill: Any, fields: Measuring) -> list[options.Option]:
    declared = vars(type(skill)).get("Settings")  # a subclass of a bundled skill has none
    kind = declared and declared.__struct_config__.tag
    if kind not in ("seek", "follow-wall", "doorways"):
        raise BadInput(
            f"its skill '{skill.name}' acts by code that the file does not hold; only skills of "
            "the kinds seek, follow-wall and doorways can be exported"
        )
    settings, spec = skill.settings, skill.spec
    usable = np.isin(spec.action_names, settings.actions or spec.action_names)
    limits = usable, settings.termination.steps or np.inf
    table = _table(skill.abstraction, skill.q.values, fields)
    if kind == "doorways":
        tables = (Table(table.states, it) for it in np.split(table.values, len(skill.names)))
        doorways = zip(skill.names, tables, skill.starts.T, skill.inside, strict=True)
        return [options.DoorwayOption(name, it, *limits, *cells) for name, it, *cells in doorways]
    fields.note("goal_distance", "goal_bearing")
    if kind == "seek":
        return [options.Option(skill.names[0], table, *limits)]
    fields.note("ranges")
    gain = settings.termination.gain
    option = options.WallOption if gain is None else options.BugOption
    bug = () if gain is None else (gain, settings.near_gap)
    return [
        option(name, table, *limits, fields, settings.reach, mirror, *bug)
        for name, mirror in zip(skill.names, (None, np.array(spec.action_mirror)), strict=True)
    ]

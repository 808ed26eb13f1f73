"""Gathers all that an exported file holds: what a run learned, and what its world did for it."""

from itertools import product
from typing import Any

import numpy as np

from robosim.abstraction import Fields
from robosim.abstraction.coding import States
from robosim.arrays import Data, Flags
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.export.driving import DrivingPolicy
from robosim.export.standalone import StandalonePolicy, Tried, Unknown
from robosim.learning.controller import Controller
from robosim.learning.policy import BatchPolicy, TablePolicy
from robosim.runs.folder import StoredRun
from robosim.training.functions import open_world
from robosim.training.loop import TEST, EnvBatch, Setup
from robosim.training.watchdog import watched
from robosim.world.deployment import Deployment
from robosim.world.kind import kind_named

# A controller that overrides one of these may choose otherwise than the policy that it inherits.
CHOOSING = ("act", "observe", "follow", "states", "stops")
PROBES = 256  # random observations, by which to find the fields that a policy reads


def policy_of(client: Client, run: StoredRun) -> type[StandalonePolicy]:
    """Return the class that an exported file calls Policy."""
    plan = run.plan
    if plan.functions.features:
        raise BadInput(
            f"its feature '{min(plan.functions.features)}' is a Python function of yours, which "
            "cannot be copied into the file; train with bundled features, or abstraction=auto"
        )
    setup = Setup(plan.controller, run.agent(), plan.scene, 1, TEST, (0,))
    with open_world(client, plan.scene, plan.functions) as world, watched():
        batch = EnvBatch(setup, world, 0)  # one robot, even of a crowd
        spec, rule = world.spec, _rule_of(batch.controller, plan.name)
    deploy = kind_named(plan.scene.kind).deployment
    deployment = deploy(plan.scene, spec) if deploy else Deployment()
    fields = Fields(spec.observation)
    needs = _read_by(rule, fields) if deployment.mount else tuple(fields.by_name)
    facts: Data = {"dt": spec.dt, "fields": fields, "needs": needs, "parts": deployment.parts}
    if rule.continuous or deployment.commands is not None:
        facts["pending"] = tuple(name for name in fields.by_name if name.startswith("pending_"))
    if not rule.continuous:
        facts |= {"actions": spec.action_names, "commands": deployment.commands}
        if rule.masked:
            facts["mask"] = deployment.mask
            if "allowed" in batch.reply and not deployment.mask:
                facts["mask"] = _stand_in(batch.controller, rule)
    if deployment.mount:
        facts |= {"mount": deployment.mount, "watched": _watched_by(rule, fields)}
        facts["upside_down"] = deployment.upside_down
        facts["mount_from_file"] = deployment.mount_from_file
        if any(name.startswith("goal_") for name in needs):
            facts["goal_radius"] = deployment.goal_radius
            if not rule.tracks_progress:
                facts["farthest"] = fields["goal_distance"].high
    base = DrivingPolicy if deployment.mount else StandalonePolicy
    own = {key: fact for key, fact in facts.items() if fact is not getattr(base, key, ...)}
    return type("Policy", (base,), own | {"rule": rule})


def _rule_of(controller: Controller, name: str) -> BatchPolicy:
    own = type(controller)
    author = next(kind for kind in own.__mro__ if "as_policy" in vars(kind))
    same = all(getattr(own, method, None) is getattr(author, method, None) for method in CHOOSING)
    if not (same and (rule := controller.as_policy())):
        raise BadInput(
            f"{name} chooses by code of its own; a controller can be exported if it keeps the "
            "`act` of Tabular, or of one of: options, fuzzy-q, dqn, lqr, model-based"
        )
    return rule


def _stand_in(controller: Controller, rule: Any) -> Tried | Unknown:
    """Return a mask for a world that has one, and does not say how it is made."""
    states = rule.abstraction if isinstance(rule, TablePolicy) else None
    if isinstance(states, States) and states.tilings == 1 and "visits" in controller.agent.tables:
        return Tried(states, controller.agent.tables["visits"][0] > 0)
    return Unknown()


def _read_by(rule: BatchPolicy, fields: Fields) -> tuple[str, ...]:
    """Return the fields in which a change alters one of the rule's features."""
    each = [field for field in fields.by_name.values() for _ in range(field.size)]
    lows = np.array([field.radius if field.angles else min(field.low, -1) for field in each])
    highs = np.array([max(field.high, 1) for field in each])
    lows, highs = np.nan_to_num([lows, highs], neginf=-10, posinf=10)
    probes, others = np.random.default_rng(0).uniform(lows, highs, (2, PROBES, fields.width))

    def is_read(name: str) -> bool:
        changed = probes.copy()
        changed[:, fields.column(name)] = fields.read(others, name)
        return not np.allclose(rule.features(changed), rule.features(probes), rtol=0, atol=1e-9)

    return tuple(filter(is_read, fields.by_name))


def _watched_by(rule: BatchPolicy, fields: Fields) -> Flags:
    """Return the beams in which one hit alters one of the rule's features, for a robot at rest."""
    lidar = fields["ranges"]
    beams, watched = np.arange(lidar.size), np.zeros(lidar.size, bool)
    for share, bearing in product((0.5, 1, 2), range(-3, 4)):
        probes = np.zeros((lidar.size + 1, fields.width))  # a hit in each beam, and then none
        fields.read(probes, "ranges")[:] = lidar.high
        fields.read(probes, "ranges")[beams, beams] = share * lidar.radius
        if "goal_bearing" in fields:
            fields.read(probes, "goal_bearing")[:] = bearing
        values = rule.features(probes)
        watched |= ~np.isclose(values[:-1], values[-1], rtol=0, atol=1e-9).all(axis=1)
    return watched

"""Builds the whole policy of a run from portable parts: its rule, its mask and its memory."""

from typing import Any

from robosim.abstraction import Fields
from robosim.arrays import Data
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.export.portable.acting import Acting
from robosim.export.portable.continuous import Feedback, FuzzyRules
from robosim.export.portable.driving import Driving
from robosim.export.portable.network import Network
from robosim.export.portable.options import PolicyOverOptions
from robosim.export.portable.tables import States, Tried, Unknown
from robosim.export.rules import rule_of
from robosim.runs.folder import StoredRun
from robosim.training.loop import TEST, EnvBatch, Setup, open_batches
from robosim.world.deployment import Deployment
from robosim.world.kind import kind_named


def policy_of(client: Client, run: StoredRun) -> type[Acting]:
    """Return the class that an exported file calls Policy."""
    plan = run.plan
    if plan.functions.features:
        raise BadInput(
            f"its feature '{min(plan.functions.features)}' is a Python function of yours, which "
            "cannot be copied into the file; train with bundled features, or abstraction=auto"
        )
    setup = Setup(plan.controller, run.agent(), plan.scene, 1, TEST, (0,))
    with open_batches(client, setup) as (batch,):
        spec, (rule, fields) = batch.world.spec, rule_of(batch.controller, plan.name)
    deploy = kind_named(plan.scene.kind).deployment
    deployment = deploy(plan.scene, spec) if deploy else Deployment()
    names = tuple(it.name for it in spec.observation)
    needed = fields.needed() if deployment.mount else names
    facts: Data = {
        "dt": spec.dt,
        "fields": fields,
        "width": Fields(spec.observation).width,
        "needs": tuple(it for it in names if it in needed),
        "parts": deployment.parts,
    }
    continuous = isinstance(rule, FuzzyRules | Feedback)
    if continuous or deployment.commands is not None:
        facts["pending"] = tuple(it for it in names if it.startswith("pending_"))
    if not continuous:
        facts |= {"actions": spec.action_names, "commands": deployment.commands}
        if not (isinstance(rule, Network) and spec.command):  # there a mask is advice for tables
            facts["mask"] = deployment.mask or _stand_in(batch, rule)
    if deployment.mount:
        facts |= {"mount": deployment.mount, "watched": fields.watched()}
        facts["upside_down"] = deployment.upside_down
        facts["mount_from_file"] = deployment.mount_from_file
        if any(it.startswith("goal_") for it in needed):
            facts["goal_radius"] = deployment.goal_radius
            if not isinstance(rule, PolicyOverOptions):  # which must see any progress
                facts["farthest"] = fields["goal_distance"].high
    base = Driving if deployment.mount else Acting
    own = {key: it for key, it in facts.items() if it is not getattr(base, key, ...)}
    return type("Policy", (base,), own | {"rule": rule})


def facts_of(policy: type[Acting]) -> Data:
    """Return what a policy adds to its base class."""
    return {key: it for key, it in vars(policy).items() if not key.startswith("_")}


def _stand_in(batch: EnvBatch, rule: Any) -> Tried | Unknown | None:
    """Return a mask for a world that has one, and does not say how it is made."""
    if "allowed" not in batch.reply:
        return None
    if type(getattr(rule, "states", None)) is not States:
        return Unknown()
    return Tried(rule.states, batch.controller.agent.tables["visits"][0] > 0)

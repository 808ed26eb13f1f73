"""What `solve` works out for a world whose state is hidden."""

from robosim.arrays import Data
from robosim.errors import BadInput, about
from robosim.planning import dimension
from robosim.planning.beliefs import BeliefModel
from robosim.planning.point_based import point_based, qmdp
from robosim.planning.pomdp import Pomdp
from robosim.world.world import World


def solve_point_based(world: World) -> tuple[Data, str]:
    """The best value lies between the `start_value` of the policy found and `upper_bound`."""
    pomdp, model = _models(world)
    policy = point_based(model, pomdp.discount)
    result: Data = {"start_value": policy.start_value(model)}
    if world.facts().get("values") == "cost":
        result["start_cost"] = -result["start_value"]
    return {**result, "vectors": len(policy.vectors), **_facts(pomdp, model)}, ""


def solve_qmdp(world: World) -> tuple[Data, str]:
    """QMDP's value is only a bound, which its policy need not earn, so it has no `start_value`."""
    return _facts(*_models(world)), ""


def _models(world: World) -> tuple[Pomdp, BeliefModel]:
    with about(world.spec.scene):
        pomdp = Pomdp.from_message(world.model()["pomdp"])
        if pomdp.discount == 1:
            raise BadInput(
                "discount: planning over beliefs needs a discount below 1; "
                "add --set discount=0.95, for example"
            )
        return pomdp, BeliefModel.of(pomdp)


def _facts(pomdp: Pomdp, model: BeliefModel) -> Data:
    facts = {
        "upper_bound": qmdp(model, pomdp.discount).start_value(model),
        "discount": pomdp.discount,
        "states": pomdp.states,
        "actions": pomdp.actions,
        "observations": pomdp.observations,
    }
    if pomdp.states <= dimension.MAX_STATES:
        facts["psr_dimension"] = dimension.psr_dimension(pomdp)
    return facts

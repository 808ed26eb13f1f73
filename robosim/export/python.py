"""Writes a policy as a Python module that needs only numpy."""

from robosim.export.gathering import Gathering
from robosim.export.literals import Literals, definitions_in
from robosim.export.policies import facts_of
from robosim.export.portable.acting import Acting

OPENING = '''"""A policy that robosim learned. It needs Python 3.10 and numpy, and nothing else.

    policy = Policy()
    policy.reset()  # before each episode
    action = policy.act(observation)  # once for each step{drive}

First comes the code, and then what was learned. `Policy` is at the end.
"""'''
DRIVE = """

A robot calls this in place of `act`, every `policy.dt` seconds:

    speed, turn_rate = policy.drive(
        ranges, angle_min, angle_increment, goal=(ahead, left), speed=speed, turn_rate=turn_rate
    )"""


def module_of(policy: type[Acting], origin: str) -> str:
    base, facts = policy.__mro__[1], {"origin": origin} | facts_of(policy)
    values = list(facts.values())
    source = Gathering([*definitions_in(values), base])
    literals = Literals(values, source.attributes)
    body = [literals.assignment(name, value, 4) for name, value in facts.items()]
    opening = OPENING.format(drive=DRIVE * hasattr(policy, "drive"))
    sections = [
        "\n\n".join([opening, source.imports(), source.code()]),
        "\n\n".join(f"{name} = {text}" for name, text in literals.constants.items()),
        "\n".join([f"class Policy({base.__name__}):", *body]),
    ]
    return "\n\n\n".join(sections) + "\n"

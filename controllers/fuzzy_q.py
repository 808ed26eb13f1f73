"""Fuzzy Q-learning, after Glorennec & Jouffe (1997) and the navigation of Beom & Cho (1995).

Each rule i has a value q[i, c] for each candidate command c, and concludes its best one. With φ[i]
for how strongly the rule fires, and c[i] for what it concluded:

    command = Σ φ[i] c[i]        Q = Σ φ[i] q[i, c[i]]        V = Σ φ[i] max q[i, ·]

Each conclusion's trace gains φ[i], and the values move along their traces by r + γ V(s') − Q. So
the rules are a table, and yet the command changes smoothly with the observation.
"""

from itertools import product
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from robosim.abstraction.fuzzy import FuzzyInput, Rules
from robosim.arrays import Data, Flags, Floats, Ints
from robosim.checking import Name, Real, Record, Share
from robosim.compiling import compiled
from robosim.errors import BadInput, about
from robosim.learning import parameters
from robosim.learning.controller import Context, Controller, Layout, Step, View
from robosim.learning.policy import FuzzyPolicy, blend
from robosim.learning.table import (
    FAINT,
    Table,
    copy_to_mirror,
    image_of,
    make_table,
    step_size,
)
from robosim.spec import Spec

MOST_NOTED = 8  # of the rules that are firing
MOST_CANDIDATES = 64


class Candidate(Record, frozen=True):
    """What a rule may conclude: a share of the limit of each number in the world's command."""

    name: Name  # the words for it in a rule
    # A share, from −1 to 1, of the limit of each number in the world's command.
    command: Annotated[tuple[Annotated[float, Meta(ge=-1, le=1)], ...], Meta(max_length=64)]


class FuzzyQ(Controller):
    """Q-learning on fuzzy rules, whose blend is a continuous command."""

    independent_learners = True

    class Parameters(parameters.Parameters, frozen=True, kw_only=True):
        fixed = ("inputs", "candidates", "mirror")

        # How slowly eligibility traces fade, λ.
        lambda_: Share = msgspec.field(default=0.8, name="lambda")
        initial_value: Real = 0.0  # what the table starts at
        # Each names a feature as an axis does. There is a rule for every combination of their sets.
        inputs: Annotated[tuple[FuzzyInput, ...], Meta(max_length=12)] = ()
        # What a rule may conclude; every combination of −1, 0 and 1 if empty.
        candidates: Annotated[tuple[Candidate, ...], Meta(max_length=MOST_CANDIDATES)] = ()
        mirror: bool = False  # a rule and its left-right image share what is learned

    @classmethod
    def unused(cls, parameters: object) -> set[str]:
        return {"spin_mask", "hold"}  # a mask is over numbered actions, and it takes none

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.require_equal_steps()
        keys, spec = self.parameters, self.spec
        _require_commands_and_inputs(spec, keys.inputs)
        with about("inputs"):
            self.rules = Rules(keys.inputs, spec.observation, keys.mirror)
        with about("candidates"):
            candidates = keys.candidates or _extremes(spec)
            self.commands = _commands(candidates, spec)
            self.images = _images(self.commands, spec) if keys.mirror else []
        self.names = tuple(candidate.name for candidate in candidates)
        shape = self.rules.states, len(candidates)
        self.values = self.table("rules", *shape, fill=keys.initial_value)
        self.visits = self.table("rule visits", *shape)
        self.traces = np.zeros((spec.copies, *shape))
        self.strengths = np.zeros((spec.copies, self.rules.states))
        self.conclusions = np.zeros(self.strengths.shape, np.int64)

    def act(self, view: View) -> Floats:
        """A copy that explores has all its rules conclude one candidate, or they would cancel."""
        copies = self.spec.copies
        exploring = self.rng.random((copies, 1)) < self.epsilon
        drawn = self.rng.integers(len(self.names), size=(copies, 1))
        self.strengths = self.rules.strengths(view.observation)
        self.conclusions = np.where(exploring, drawn, self.values.argmax(axis=2)[self.learner])
        return blend(self.strengths, self.commands[self.conclusions])

    def learn(self, step: Step) -> None:
        keys, mirror = self.parameters, self.rules.mirror
        update(
            make_table(self.values, self.visits, keys.alpha, mirror, self.images),
            self.traces,
            self.learner * self.rules.states,
            self.strengths,
            self.conclusions,
            step.reward,
            self.rules.strengths(step.after.observation),
            step.terminated,
            step.ended,
            self.gamma,
            keys.lambda_,
            self.errors,
        )

    def notes(self) -> Data:
        strengths = self.strengths[0]
        count = min(MOST_NOTED, np.count_nonzero(strengths))
        firing = np.argsort(-strengths, kind="stable")[:count]
        best = self.values[0, firing].argmax(axis=1)  # exploring passes over the rules
        return {
            "state": int(strengths.argmax()),
            "values": strengths @ self.values[0],
            "firing": np.column_stack([firing, best, strengths[firing]]),
        }

    def as_policy(self) -> FuzzyPolicy:
        return FuzzyPolicy(self.rules, self.values[0].argmax(axis=1), self.commands)

    def layouts(self) -> dict[str, Layout]:
        return {
            "rules": Layout([(each.label, each) for each in self.parameters.inputs], self.names)
        }


@compiled(allocates=False)
def update(
    q: Table,
    traces: Floats,
    first_rows: Ints,
    strengths: Floats,
    conclusions: Ints,
    rewards: Floats,
    next_strengths: Floats,
    terminated: Flags,
    ended: Flags,
    gamma: float,
    lambda_: float,
    td_errors: Floats,
) -> None:
    """Learn from each copy in turn. Its learner's rules begin at its first row of the table."""
    copies, rules, candidates = traces.shape
    for copy in range(copies):
        first, taken, future = first_rows[copy], 0.0, 0.0
        for rule in range(rules):
            row, phi, conclusion = first + rule, strengths[copy, rule], conclusions[copy, rule]
            if phi:
                taken += phi * q.values[row, conclusion]
                traces[copy, rule, conclusion] += phi
                q.visits[row, conclusion] += phi
                q.visits[image_of(q, row, conclusion)] = q.visits[row, conclusion]
            if next_strengths[copy, rule] and not terminated[copy]:
                future += next_strengths[copy, rule] * max(q.values[row])
        td_error = td_errors[copy] = rewards[copy] + gamma * future - taken
        for rule in range(rules):
            for candidate in range(candidates):
                z = traces[copy, rule, candidate]
                if z > 0:
                    alpha = step_size(q, first + rule, candidate)
                    q.values[first + rule, candidate] += alpha * td_error * z
                    copy_to_mirror(q, first + rule, candidate)
                    lasts = z > FAINT and not ended[copy]
                    traces[copy, rule, candidate] = gamma * lambda_ * z if lasts else 0.0


def _require_commands_and_inputs(spec: Spec, inputs: tuple[FuzzyInput, ...]) -> None:
    if not spec.command:
        raise BadInput(
            f"fuzzy-q blends commands, and {spec.scene} takes only numbered actions; use a table "
            "learner or dqn"
        )
    if not inputs:
        name = next(field.name for field in spec.observation if field.size == 1)
        raise BadInput(
            f"fuzzy-q needs fuzzy sets, and {spec.scene} declares none. Give them in its "
            f'[train.fuzzy-q], as inputs = [{{ feature = "{name}", peaks = [-1.0, 0.0, 1.0] }}, …]'
        )


def _extremes(spec: Spec) -> list[Candidate]:
    """Return every combination of the least, the middle and the most of each number."""
    if 3 ** len(spec.command) > MOST_CANDIDATES:
        raise BadInput(f"list some, since a command of {spec.scene} has too many numbers for all")
    levels = {"least": -1.0, "middle": 0.0, "most": 1.0}
    each = [
        [(f"{word} {field.name}", share) for word, share in levels.items()]
        for field in spec.command
    ]
    pairs = (zip(*combination, strict=True) for combination in product(*each))
    return [Candidate(", ".join(words), shares) for words, shares in pairs]


def _commands(candidates: list[Candidate], spec: Spec) -> Floats:
    """Return a row for each candidate, in the command's own units."""
    for candidate in candidates:
        if len(candidate.command) != len(spec.command):
            names = ", ".join(field.name for field in spec.command)
            raise BadInput(f"the command of '{candidate.name}' needs a share for each of: {names}")
    low, high = np.array([(field.low, field.high) for field in spec.command]).T
    shares = np.array([candidate.command for candidate in candidates])
    return (low + high) / 2 + shares * (high - low) / 2


def _images(commands: Floats, spec: Spec) -> list[int]:
    """Return each candidate's mirror image."""
    rows = commands.tolist()
    images = (commands * [-1 if field.odd else 1 for field in spec.command]).tolist()
    if any(image not in rows for image in images):
        raise BadInput("mirror is true, but some candidate has no mirror image; set it to false")
    return [rows.index(image) for image in images]

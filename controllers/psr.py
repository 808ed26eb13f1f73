"""Control from a learned predictive state (Littman, Sutton & Singh, 2002; Boots and others, 2011).

It is given no model. It acts at random and records what follows, fits a PSR to the record, and
then acts on the PSR's state q:

q' = q B(a, o, r) / P(o, r | q, a)

The record is kept in the run, so `--resume` with another `method` fits it anew. Once gathering has
ended, a larger budget gathers no more. It does not use an episode's first observation, and refuses
a scene that bars any action.
"""

from typing import Annotated, Any, get_args

import numpy as np
from msgspec import Meta

from robosim.abstraction.explanation import Choice, Update, readings
from robosim.arrays import Ints
from robosim.errors import BadInput, about
from robosim.learning.controller import Context, Controller, Phase, Step, View
from robosim.learning.explaining import Telling
from robosim.learning.parameters import Parameters
from robosim.learning.psr.fitting import Fit, Method, fit
from robosim.learning.psr.record import MAX_SYMBOLS, Recorder, recorded
from robosim.learning.psr.spectral import MAX_RANK, can_learn_from
from robosim.planning.point_based import below_one


class PsrParameters(Parameters, frozen=True, kw_only=True):
    # "spectral" is the textbook's PSR, and "normalised" scales and trims its Hankel matrix.
    # "refined" goes on from that by EM, so it learns a POMDP and is no longer a pure PSR.
    method: Method = "refined"
    # The spectral rank; if absent, the one with the best Brier score on a held-out fifth of the
    # record.
    rank: Annotated[int, Meta(ge=1, le=MAX_RANK)] | None = None
    # The share of the run that is random; nothing is learned from the rest.
    gather: Annotated[float, Meta(gt=0, lt=1)] = 0.9


class Psr(Controller):
    """Learns to predict its observations and rewards, and plans on those predictions."""

    Parameters = PsrParameters

    @classmethod
    def phases(cls, parameters: Any) -> list[Phase]:
        return [Phase("gather", parameters.gather), Phase("act", 1 - parameters.gather)]

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        return {"alpha", "epsilon"}

    @classmethod
    def tunable(cls, parameters: Any, phase: str) -> list[str]:
        """The plan is made when gathering ends."""
        return ["gamma"] * (phase == "gather")

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        spec = self.spec
        self.require_bins()
        if spec.states * spec.actions > MAX_SYMBOLS:
            raise BadInput(
                f"psr is for few observations: {spec.scene} has {spec.states:,}, and with "
                f"{spec.actions} actions the limit is {MAX_SYMBOLS // spec.actions}"
            )
        self.recorder = Recorder(self.agent.tables, spec.copies)
        self.gathering = self.learning and self.agent.phase != "act"
        self.fit = None if self.gathering else self._fitted()
        if self.fit:
            self.states = np.tile(self.fit.psr.start, (spec.copies, 1))

    def act(self, view: View) -> Ints:
        if not view.allowed.all():
            raise BadInput(f"psr needs every action at every step; {self.spec.scene} bars some")
        if self.fit:
            return self.fit.act(self.states)
        return self.rng.integers(self.spec.actions, size=self.spec.copies)

    def learn(self, step: Step) -> None:
        if self.gathering:
            self.recorder.add(step)

    def observe(self, step: Step) -> None:
        if self.fit:
            signal = self.fit.signals.numbers(step.after.state, step.reward, step.terminated)
            self.states = self.fit.psr.update(self.states, step.action, signal)
            self.states[step.ended] = self.fit.psr.start

    def explain_act(self, view: View) -> Telling:
        action = self.spec.action_names[(yield)[0]]
        seen = readings(self.spec.observation, view.observation[0])
        why = "It starts the best plan for its predictive state." if self.fit else "It is random."
        return [Choice(state=seen, action=action, exploring=not self.fit, why=why)]

    def explain_learn(self, step: Step) -> Telling:
        yield
        if self.gathering:
            remark = "The step joins a record, to which a model is fitted when gathering ends."
            return [Update("No update yet", remark=remark)]
        remark = "Gathering is over. Only the predictive state moves: q′ ∝ q B(a, o, r)."
        return [Update("No update", remark=remark)]

    def _fitted(self) -> Fit | None:
        """Return the saved fit, or a new one if the record or the settings have changed since."""
        tables, settings = self.agent.tables, self.parameters
        if not self.recorder.steps:
            return None
        method = get_args(Method).index(settings.method)
        purpose = [self.recorder.steps, method, settings.rank or 0, settings.gamma]
        if not np.array_equal(tables.get("fitted_for", ()), purpose):
            with about(self.spec.scene):
                record = recorded(tables, self.spec.actions)
            if not can_learn_from(record):
                return None
            found = fit(record, settings.method, settings.rank, below_one(settings.gamma))
            tables |= found.to_tables() | {"fitted_for": np.array(purpose)}
        if len(tables["operators"]) != self.spec.actions:
            raise BadInput(f"the run learned other actions than those of {self.spec.scene}")
        return Fit.from_tables(tables)

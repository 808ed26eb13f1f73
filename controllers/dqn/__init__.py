"""Deep Q-learning (Mnih et al., 2015), with double Q (van Hasselt et al., 2016) and n-step returns.

A network Q takes the observation, and gives a value for each action. It learns from batches of
replayed transitions, by going down the gradient of Huber's loss of the error

    r₁ + γ r₂ + … + γⁿ Q⁻(s', argmax Q(s', ·)) − Q(s, a)

where s' is n steps after s, and Q⁻, the target network, is an older copy of Q. A run begins with
random actions, which set the scales of the inputs and the reward, so that units do not matter.

Every observed number is an input, but with a lidar the robot's place is left out. In a world that
takes commands, a mask such as `spin_mask` is only advice for tables, and is not followed.
"""

from collections import deque
from itertools import pairwise
from typing import Annotated

import numpy as np
from msgspec import Meta

from robosim.abstraction.network_inputs import INPUT_SCALES, NetworkInputs
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.checking import Name, PositiveCount, Share
from robosim.errors import about
from robosim.learning import parameters
from robosim.learning.controller import Context, Controller, Layout, Step, View
from robosim.learning.parameters import Ramp
from robosim.learning.survey import Wandering

from .network import Layers, NetworkPolicy, adam, backward, best_of, forward, initialise
from .replay import Experience, ReplayBuffer, mirror_half, n_step_experience

RANDOM_STEPS = 2000  # before the first update
REWARD_SIZE = 0.2  # the root mean square of those steps' rewards, once scaled

Few = Annotated[int, Meta(ge=1, le=16)]
Many = Annotated[int, Meta(ge=1, le=1024)]


def errors_and_gradient(
    network: Layers, target_network: Layers, batch: Experience
) -> tuple[Floats, Layers]:
    """Return a batch's TD errors, and the gradient of their mean Huber loss with the targets fixed.

    That loss is δ² / 2 up to an error δ of 1, and grows evenly from there.
    """
    rows = np.arange(len(batch.action))
    # Double Q: the network picks the next action, and its older copy says what that is worth.
    next_action = best_of(forward(network, batch.next_state)[-1], batch.next_allowed)
    future = forward(target_network, batch.next_state)[-1][rows, next_action]
    target = batch.reward + batch.discount * future  # the discount is γⁿ, or 0 if the task ended

    activations = forward(network, batch.state)
    q = activations[-1]
    td_error = target - q[rows, batch.action]
    slopes = np.zeros_like(q)  # of the loss, in each output
    slopes[rows, batch.action] = -td_error.clip(-1, 1) / len(rows)
    return td_error, backward(network, activations, slopes)


class Dqn(NetworkPolicy, Controller):
    """Q-learning by a small neural network, on the raw observation."""

    independent_learners = True
    random_steps = RANDOM_STEPS

    class Parameters(parameters.Parameters, frozen=True, kw_only=True):
        fixed = ("hidden", "replay", "frames", "ignore")

        epsilon: Share | Ramp = Ramp(1.0, 0.05, 20_000)
        learning_rate: Share | Ramp = Ramp(0.001, 0.00005, 100_000)  # Adam's step size, or a ramp
        # Units in each hidden layer.
        hidden: Annotated[tuple[Many, ...], Meta(max_length=8)] = (64, 64)
        n_step: Few = 3  # rewards that a target adds up before it uses the network's estimate
        batch_size: Many = 128  # replayed transitions in each update
        update_every: Many = 8  # steps between updates
        target_every: PositiveCount = 125  # updates between copies of the network to Q⁻
        # Transitions that it keeps, and saves with the run.
        replay: Annotated[int, Meta(ge=RANDOM_STEPS, le=10**7)] = 50_000
        frames: Few = 1  # how many of the latest observations it sees
        # Observed fields that it may not see, such as ["movers"].
        ignore: Annotated[tuple[Name, ...], Meta(max_length=4096)] = ()
        mirror: bool = False  # it also learns from each transition's left-right image

    @classmethod
    def unused(cls, parameters: object) -> set[str]:
        return {"alpha", "spin_mask", "hold"}

    def __init__(self, context: Context) -> None:
        Controller.__init__(self, context)
        keys, spec, known = self.parameters, self.spec, self.agent.tables.get(INPUT_SCALES)
        most = None if known is None else known.shape[-1]
        self.inputs = NetworkInputs(spec.observation, keys.ignore, most)
        if known is None:
            with about("ignore"):
                self.inputs.require(keys.ignore)
        self._mirror = self._images() if keys.mirror and self.learning else None

        seen = keys.frames, len(self.inputs.names)
        self.scales = self._table(INPUT_SCALES, 2, seen[1], fill=1.0)
        self.reward_scale = self._table("reward scale", 1, fill=1.0)[:, 0]
        self.updates = self._table("updates", 1, dtype=np.int64)[:, 0]
        self.replay = ReplayBuffer(self._table, keys.replay, seen, spec.actions)
        sizes = keys.frames * self.inputs.width, *keys.hidden, spec.actions
        shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(sizes)]
        self.networks, self.targets = self._layers("layer", shapes), self._layers("target", shapes)
        self.moments = self._layers("moments", [(2, *shape) for shape in shapes])
        if known is None:
            for network in self.networks:
                initialise(network, self.rng)

        masked = not spec.command
        NetworkPolicy.__init__(
            self, self.inputs, self.scales, self.networks, self.learner, keys.frames, masked
        )
        self._wander = Wandering(spec.copies, self.rng)
        self._recent: deque[tuple[Experience, Flags]] = deque(maxlen=keys.n_step)

    def act(self, view: View) -> Ints:
        best = self.choose(view, self.rng.random)
        if not self.learning:
            return best
        allowed = self.allowed(view)
        exploring = self.rng.random((self.spec.copies, 1)) < self.epsilon
        actions = best_of(np.where(exploring, self.rng.random(allowed.shape), self.values), allowed)
        untrained = self.updates[self.learner] == 0
        return np.where(untrained, self._wander(allowed), actions) if untrained.any() else actions

    def act_again(self, view: View, changed: Flags, action: Array) -> Array:
        self.frames = np.roll(self.frames, -1, axis=1)  # so that the view replaces the latest frame
        return self.act(view)

    def learn(self, step: Step) -> None:
        """Keep the last n steps as one transition, and update once in `update_every` of those."""
        after, allowed = self.frames_with(step.after), self.allowed(step.after)
        discount = np.where(step.terminated, 0.0, step.discount(self.gamma))
        latest = Experience(self.frames, step.action, step.reward, discount, after, allowed)
        self._recent.append((latest, step.ended))
        if len(self._recent) < self.parameters.n_step:
            return
        experience, every = n_step_experience(self._recent), self.parameters.update_every
        for learner, copies in self.copies_of.items():
            earlier = max(self.replay.added[learner], RANDOM_STEPS)
            self.replay.add(learner, experience, copies)
            for _ in range(earlier // every, self.replay.added[learner] // every):
                self.errors[copies] = self._update(learner)

    def _update(self, learner: int) -> float:
        """Learn from one batch. Return the mean size of its errors, in the reward's own units."""
        keys, network, target_network = (
            self.parameters,
            self.networks[learner],
            self.targets[learner],
        )
        if self.updates[learner] == 0:
            self._find_scales(learner)
        if self.updates[learner] % keys.target_every == 0:
            for layer, old_layer in zip(network, target_network, strict=True):
                old_layer[:] = layer
        td_errors, gradients = errors_and_gradient(network, target_network, self._replayed(learner))
        self.updates[learner] += 1
        alpha, t = self.now(keys.learning_rate), int(self.updates[learner])
        for layer, gradient, moments in zip(network, gradients, self.moments[learner], strict=True):
            adam(layer, gradient, moments, alpha, t)
        return np.abs(td_errors).mean() / self.reward_scale[learner]

    def _replayed(self, learner: int) -> Experience:
        """Return a random batch of old transitions, scaled for the network."""
        batch = self.replay.sample(learner, self.parameters.batch_size, self.rng)
        if self._mirror:
            mirror_half(batch, *self._mirror)
        return batch._replace(
            state=self.encoded(learner, batch.state),
            reward=batch.reward * self.reward_scale[learner],
            next_state=self.encoded(learner, batch.next_state),
        )

    def _find_scales(self, learner: int) -> None:
        held = self.replay.held(learner)
        self.scales[learner] = self.inputs.scales_of(held.next_state[:, 0])
        size = np.sqrt(np.mean(np.square(held.reward, dtype=float)) / self.parameters.n_step)
        self.reward_scale[learner] = REWARD_SIZE / size if size else 1.0

    def _images(self) -> tuple[Ints, Floats, Ints]:
        self.require_mirrored_actions()
        return *self.inputs.mirror(), np.array(self.spec.action_mirror)

    def _table(self, name: str, *shape: int, fill: float = 0.0, dtype: type = np.float32) -> Array:
        return self.table(name, *shape, fill=fill, dtype=dtype)

    def _layers(self, name: str, shapes: list) -> list[Layers]:
        """Return each learner's part of the tables "NAME 1", "NAME 2" and so on."""
        tables = [self._table(f"{name} {n}", *shape) for n, shape in enumerate(shapes, 1)]
        return [list(layers) for layers in zip(*tables, strict=True)]

    def notes(self) -> Data:
        return {"values": self.values[0] / self.reward_scale[0]}

    def as_policy(self) -> NetworkPolicy:
        return self.afresh()

    def layouts(self) -> dict[str, Layout]:
        names, values = self.inputs.names, self.inputs.values
        inputs = [(name, [*values.get(place, ())]) for place, name in enumerate(names)]
        return {"network": Layout(inputs, self.spec.action_names)}

"""The deep Q-network: its gradient against finite differences, and its rules against paper."""

from pathlib import Path

import numpy as np
import pytest
from driving import played, train
from robosim_controllers.dqn import Dqn, errors_and_gradient
from robosim_controllers.dqn.network import adam, forward
from robosim_controllers.dqn.replay import Experience, ReplayBuffer, mirror_half, n_step_experience

import robosim
from robosim.abstraction import Field
from robosim.abstraction.network_inputs import NetworkInputs
from robosim.errors import BadInput
from robosim.learning.controller import Agent, View
from robosim.runs.folder import StoredRun
from robosim.training.loop import TEST, Setup, open_batches
from robosim.training.plan import make_plan
from robosim.training.progress import Progress
from robosim.training.training import Training

SMALL = {"hidden": [8], "replay": 2000, "batch_size": 16, "update_every": 32, "copies": 30}
POLE = SMALL | {"engine": "equations", "validation": False, "steps": 2700, "frames": 2}


def test_a_layer_is_weights_and_then_biases_and_only_hidden_units_are_rectified():
    layers = [np.array([[1.0, -1], [2, 0], [0, 1]]), np.array([[-2.0], [5], [1]])]

    _, hidden, output = forward(layers, np.array([[3.0, 1]]))

    assert hidden.tolist() == [[3 + 2, 0]] and output.tolist() == [[-2 * 5 + 1]]


def test_the_gradient_is_the_slope_of_hubers_loss():
    rng, rows = np.random.default_rng(0), np.arange(12)
    network, target = ([rng.normal(size=it) for it in [(4, 5), (6, 4), (5, 3)]] for _ in range(2))
    before, after = 0.3 * rng.normal(size=(2, 12, 3))
    rewards, allowed = rng.normal(size=12), np.ones((12, 3), bool)
    batch = Experience(before, rows % 3, rewards, np.full(12, 0.2), after, allowed)

    def loss():
        size = np.abs(errors_and_gradient(network, target, batch)[0])
        return np.where(size < 1, size**2 / 2, size - 0.5).mean()

    errors, gradient = errors_and_gradient(network, target, batch)

    assert np.abs(errors).min() < 1 < np.abs(errors).max()
    for layer, slopes in zip(network, gradient, strict=True):
        assert slopes.any()
        for place in np.ndindex(layer.shape):
            weight, losses = layer[place], []
            for change in (1e-6, -1e-6):
                layer[place] = weight + change
                losses.append(loss())
            layer[place] = weight
            assert slopes[place] == pytest.approx((losses[0] - losses[1]) / 2e-6, abs=1e-7)


@pytest.mark.parametrize(("allowed", "future"), [([1, 1, 1], 20), ([1, 0, 1], 10)])
def test_the_network_picks_the_next_action_and_its_older_copy_values_it(allowed, future):
    network, target = [np.array([[0.0, 0, 0], [2, 3, 1]])], [np.array([[0.0, 0, 0], [10, 20, 30]])]
    seen = np.zeros((1, 1))
    batch = Experience(seen, [2], np.array([4.0]), 0.5, seen, np.array([allowed], bool))

    assert errors_and_gradient(network, target, batch)[0].tolist() == [4 + 0.5 * future - 1]


def test_adam_takes_the_steps_of_its_paper():
    weight, moments = np.zeros(1), np.zeros((2, 1))

    adam(weight, np.array([4.0]), moments, 0.1, 1)
    assert weight == pytest.approx([-0.1])
    adam(weight, np.array([-2.0]), moments, 0.1, 2)

    mean, square = (0.09 * 4 - 0.1 * 2) / 0.19, (0.000999 * 16 + 0.001 * 4) / 0.001999
    assert weight == pytest.approx([-0.1 - 0.1 * mean / square**0.5])


def step(number, discounts=(0.5, 0.5, 0.5)):
    """Three copies go from seeing this number to the next, and earn 8 times the next."""
    before, after = (np.full((3, 1, 1), it) for it in (number, number + 1))
    paid, allowed = np.full(3, 8.0 * (number + 1)), np.ones((3, 2), bool)
    return Experience(before, np.full(3, number), paid, np.array(discounts), after, allowed)


def test_a_return_stops_at_its_episodes_end_and_only_a_time_out_keeps_the_future():
    nobody, two = np.zeros(3, bool), np.array([False, True, True])

    whole = n_step_experience([(step(0), nobody), (step(1, (0.5, 0.5, 0)), two), (step(2), nobody)])

    assert whole.reward.tolist() == [8 + 16 / 2 + 24 / 4, 8 + 16 / 2, 8 + 16 / 2]
    assert whole.discount.tolist() == [1 / 8, 1 / 4, 0]
    assert whole.next_state.ravel().tolist() == [3, 2, 2] and not whole.state.any()


def test_replay_draws_only_from_a_learners_own_latest_transitions():
    replay = ReplayBuffer(lambda _, *shape, dtype: np.zeros((2, *shape), dtype), 4, (1, 1), 2)
    for number in (1, 2, 3):
        replay.add(0, step(number), np.arange(2))
    replay.add(1, step(7), np.arange(1))

    drawn = [replay.sample(it, 50, np.random.default_rng(0)).action for it in (0, 1)]

    assert [set(it) for it in drawn] == [{2, 3}, {7}]


def test_inputs_are_the_nearness_of_hits_scaled_numbers_and_a_flag_for_each_whole_value():
    lidar = Field("ranges", "m", 0, 4, 72, angles=tuple(np.linspace(-3, 3, 72)), radius=0.5)
    others = Field("x", "m", 0, 9), Field("gear", "", 1, 3, discrete=True), Field("v", "", 0, 9)
    inputs = NetworkInputs([lidar, *others])

    rows = inputs.measure(np.array([[4, 1, *[2] * 70, 5, 3, 7]], float))
    encoded = inputs.encode(rows, np.array([[0.25] * 36 + [0, 11], [0.25] * 36 + [1, 2]]))

    assert rows.tolist() == [[0.5 / 1, *[0.5 / 2] * 35, 3, 7]]
    assert encoded[0] == pytest.approx([np.log(2), *[0] * 35, -np.log(3), 0, 0, 1])


def test_a_mirrored_transition_swaps_beams_and_actions_and_turns_the_other_way():
    lidar = Field("ranges", "m", 0, 4, 3, angles=(-1, 0, 1), radius=0.5)
    fields = lidar, Field("speed", "", 0, 9), Field("turn", "", -9, 9, odd=True)
    before, after = np.tile([1.0, 2, 3, 4, 5], (2, 2, 1, 1))
    batch = Experience(before, np.array([1, 1]), 0, 0, after, np.array([[1, 1, 0]] * 2))

    mirror_half(batch, *NetworkInputs(fields).mirror(), np.array([0, 2, 1]))

    assert before.tolist() == after.tolist() == [[[3, 2, 1, 4, -5]], [[1, 2, 3, 4, 5]]]
    assert batch.action.tolist() == [2, 1] and batch.next_allowed.tolist() == [[1, 0, 1], [1, 1, 0]]
    with pytest.raises(BadInput, match="'movers' has no known mirror image"):
        NetworkInputs([*fields, Field("movers", "", 0, 9, 4)]).mirror()


@pytest.mark.parametrize(("scene", "taken"), [("arena", 0), ("tic-tac-toe", 1)])
def test_it_keeps_to_a_games_rules_but_takes_no_advice_from_a_spin_mask(client, scene, taken):
    plan = make_plan(scene, "dqn", {"hidden": [], "replay": 2000})
    with open_batches(
        client, Setup(Dqn, Agent(plan.parameters), plan.scene, 1, TEST, (0,))
    ) as batches:
        controller, actions = batches[0].controller, np.arange(batches[0].world.spec.actions)
        (layer,) = controller.networks[0]
        layer[:-1], layer[-1] = 0, -actions
        view = View(batches[0].reply["observation"], None, actions[None] > 0)

        assert controller.act(view).tolist() == [taken]


@pytest.mark.slow
def test_a_run_repeats_bit_for_bit_and_goes_on_from_its_folder_as_from_memory(client, tmp_path):
    plan, progress = train(client, "cartpole", "dqn", **POLE)
    robosim.train("cartpole", "dqn", settings=POLE, out=tmp_path, connect=client.address)
    updates = progress.policy["updates"].item()

    resumed = robosim.load(tmp_path, connect=client.address).resume(steps=3300).stored
    Training(client, resumed.plan, progress).run()

    assert 0 < updates < progress.policy["updates"].item()
    for name, table in progress.policy.items():
        assert table.tobytes() == resumed.progress.policy[name].tobytes(), name
    with pytest.raises(BadInput, match="frames: the tables are made already"):
        robosim.load(tmp_path, connect=client.address).resume(steps=4000, settings={"frames": 1})
    assert plan.parameters == resumed.plan.parameters


@pytest.mark.slow
def test_each_of_several_learners_finds_the_values_of_a_chain(client):
    """From the middle of five states, the right end is three steps away and pays 1."""
    keys = {"states": 5, "discount": 0.5, "steps": 24_000, "n_step": 1, "epsilon": 1.0}
    plan = make_plan("random-walk", "dqn", keys | {"target_every": 20, "batch_size": 32})
    progress = Progress(Agent(plan.parameters, learners=2))

    Training(client, plan, progress).run()

    with open_batches(client, Setup(Dqn, progress.agent, plan.scene, 2, TEST, (0,))) as (batch,):
        batch.send()
        batch.receive()
        values = batch.controller.values / batch.controller.reward_scale[:, None]
    assert values == pytest.approx(np.array([[0.5**4, 0.5**2]] * 2), abs=0.02)
    assert (values[0] != values[1]).all()


@pytest.mark.slow
def test_it_learns_to_drive_in_bullet_and_refuses_another_lidar(client):
    plan, progress = train(client, "arena", "dqn", steps=30_000)
    run = robosim.Run(StoredRun(Path(), plan, progress), client.address)

    assert played(client, plan, progress, 100).success.mean() >= 0.95
    assert run.evaluate(2, settings={"delay": 1})["episodes"] == 2
    with pytest.raises(BadInput, match="mean something else"):
        run.evaluate(2, settings={"lidar.field_of_view": 2.0})

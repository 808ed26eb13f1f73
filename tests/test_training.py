import numpy as np
import pytest
from driving import played, train

from robosim.learning.controller import Controller, Mind
from robosim.learning.evaluation import evaluate, wilson_interval
from robosim.learning.loop import TEST, TRAINING, VALIDATION, Sitting, open_lanes
from robosim.learning.plan import make_plan


def test_the_robot_learns_the_arena_and_driving_straight_does_not(client):
    learned = played(client, *train(client, "arena", steps=12_000), episodes=32)
    straight = played(client, *train(client, "arena", "straight", steps=1), episodes=32)

    assert learned.success.mean() > 0.9
    assert straight.success.mean() < 0.4
    assert set(straight.outcome) == {"goal", "collision"}


@pytest.mark.parametrize("controller", ["q-learning", "td-lambda", "actor-critic"])
def test_the_pole_learns_to_stand(client, controller):
    plan, progress = train(client, "cartpole", controller, steps=100_000, copies=128)

    assert played(client, plan, progress, 16).length.mean() >= 475


def test_random_pushes_drop_the_pole(client):
    results = played(client, *train(client, "cartpole", "random", steps=1), episodes=200)

    assert results.length.mean() == pytest.approx(22, abs=4)  # as is known of Gymnasium's


def test_validation_counts_against_the_budget_and_keeps_its_best(client):
    validation = {"tables": 5, "episodes": 4, "scene": {"time_limit": 2.0}}

    _, progress = train(client, "cartpole", steps=10_000, validation=validation)

    assert progress.mind.steps < progress.steps <= 10_000
    assert progress.policy is progress.best


def test_an_episode_budget_is_met_exactly(client):
    _, progress = train(client, "cartpole", episodes=50)

    assert len(progress.history) == 50


class PushLeft(Controller):
    def act(self, view):
        return np.zeros(self.spec.copies, int)


def test_episode_i_is_the_same_however_many_are_played(client):
    plan = make_plan("cartpole")

    few, many = (
        evaluate(client, PushLeft, Mind(plan.parameters), plan.scene, episodes).length
        for episodes in (20, 700)
    )

    assert few.tolist() == many[:20].tolist()
    assert many.min() > 0 and len(set(few)) > 1


def test_training_validation_and_test_never_share_an_episode(client):
    plan = make_plan("cartpole", keys={"train": {"start_spread": [0.05] * 4}})
    starts = set()
    for purpose in (TRAINING, VALIDATION, TEST):
        sitting = Sitting(PushLeft, Mind(plan.parameters), plan.scene, 64, purpose, (0,))
        with open_lanes(client, sitting) as lanes:
            starts |= {start[0] for lane in lanes for start in lane.reply["observation"]}

    assert len(starts) == 3 * 64


def test_the_interval_is_wilsons():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)

"""Bundled scenes hold plain numbers, which `[fit]` adjusts to another robot."""

import math
import tomllib
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robosim
from robosim.errors import BadInput
from robosim.kinds.pendulum import fitting as pole
from robosim.kinds.rover import fitting as rover
from robosim.world.formulas import fits_of, has_formula
from robosim.world.kind import kinds
from robosim.world.loader import BUNDLED, load_as_written, load_scene, save_scene
from robosim.world.overlay import parse_settings

TRUNDLE = Path(__file__).parents[1] / "examples" / "trundle.urdf"


def loaded(source, *settings):
    return load_scene(source, parse_settings(settings))


def edges_of(scene):
    return {axis.name: axis.edges for axis in scene.abstraction.axes}


@pytest.fixture
def own(tmp_path):
    def own(text, name="own"):
        (path := tmp_path / f"{name}.toml").write_text(text)
        return path

    return own


@pytest.mark.parametrize("name", ["arena", "cartpole", "balancer"])
def test_a_bundled_scene_is_plain_numbers_and_they_are_used_as_they_stand(name):
    keys = tomllib.loads((BUNDLED / f"{name}.toml").read_text())
    fits = fits_of(load_as_written(name)[1])
    assert name == "balancer" or not has_formula(keys)
    assert fits and not any(fit.changes for fit in fits)


def test_every_fitting_function_says_what_it_is():
    functions = [function for kind in kinds().values() for function in kind.fitting.values()]
    assert functions and all(function.__doc__ for function in functions)


@given(st.floats(0.01, 2), st.floats(0.1, 20), st.floats(0.005, 1))
def test_a_robot_at_the_stopping_speed_stops_within_the_gap(gap, braking, dt):
    speed = rover.stopping_speed(gap, braking, dt)
    times, tick = np.linspace(0, speed / braking, 1001, retstep=True)
    rolled = (speed - braking * (times[:-1] + tick / 2)).sum() * tick
    assert max(speed * dt, rolled * 8 / 5) == pytest.approx(gap)


def test_a_rover_twice_the_size_in_every_way_sees_the_same_arena():
    doubled = ["variables.scale=2", "robot.radius=0.24", "robot.speed=1", "robot.acceleration=4"]
    usual, large = load_scene("arena"), loaded("arena", *doubled)
    for name, edges in edges_of(usual).items():
        factor = 1 if name == "goal" else 2
        assert edges_of(large)[name] == pytest.approx([factor * edge for edge in edges])
    assert (large.bounds, large.reward.progress) == ((-6, -6, 6, 6), 5)
    assert (large.actions, large.time_limit) == (usual.actions, usual.time_limit)
    assert [large.train[key] for key in ("steps", "gamma")] == [[50_000, 200_000], 0.92]


def test_a_fast_rover_goes_slow_at_a_speed_from_which_it_can_stop():
    scene = loaded("arena", "robot.speed=1.5")
    speeds = {action.name: 1.5 * action.speed for action in scene.actions}
    assert (speeds["forward"], speeds["slow"]) == pytest.approx((1.5, 0.4))
    assert scene.reward.progress * 1.5 * scene.dt == pytest.approx(1)
    assert (scene.reward.near_braking, scene.train["steps"]) == (1, [100_000, 400_000])


@pytest.mark.parametrize(
    ("name", "dt", "gamma", "usual_dt"),
    [("arena", 0.05, 0.92, 0.2), ("cartpole", 0.01, 0.985, 0.02)],
)
def test_shorter_steps_discount_a_second_as_much(name, dt, gamma, usual_dt):
    fitted = loaded(name, f"dt={dt}").train["gamma"]
    assert fitted ** (1 / dt) == pytest.approx(gamma ** (1 / usual_dt))


def test_a_robot_from_a_file_drives_and_turns_as_far_in_a_step_for_its_size():
    scene = load_scene(TRUNDLE)
    forward, spin = scene.actions[:2]
    assert forward.speed * scene.robot.speed * scene.dt / scene.robot.radius == pytest.approx(
        1 / 1.2
    )
    assert spin.turn * scene.robot.turn_rate * scene.dt == pytest.approx(0.4)
    assert scene.bounds[2] / scene.robot.radius == pytest.approx(25)


def test_a_cars_turns_put_its_wheels_where_its_axes_look():
    scene = loaded("car", "robot.steering=0.4")
    left, robot = scene.actions[1], scene.robot
    radius = left.speed * robot.speed / (left.turn * robot.turn_rate)
    assert math.atan(robot.wheelbase / radius) == pytest.approx(0.4)
    assert scene.abstraction.axes[2].towards == pytest.approx(0.4)


def test_a_poles_bins_follow_its_length_and_its_track():
    assert pole.fall_time({"pole_length": 4, "gravity": 9.8}) == 2
    usual, tall = edges_of(load_scene("cartpole")), edges_of(loaded("cartpole", "pole_length=4"))
    assert tall["pole angle"] == pytest.approx([edge / 2 for edge in usual["pole angle"]])
    assert edges_of(loaded("cartpole", "track_limit=0.6"))["cart position"] == (-0.2, 0.2)


def test_a_balancers_step_follows_its_fall_and_its_pushes_its_weight():
    scene = loaded("balancer", "robot.height=2", "robot.mass=10")
    assert (scene.dt, scene.push.force) == (0.08, 19.6)


def test_a_number_that_a_user_sets_wins_even_if_it_is_the_bundled_one(own):
    path = own('extends = "arena"\nreward.progress = 10\nabstraction.axes.speed.edges = [0.15]')
    scene = loaded(path, "robot.speed=0.25", "time_limit=60")
    assert (scene.reward.progress, scene.time_limit, edges_of(scene)["speed"]) == (10, 60, (0.15,))
    assert scene.abstraction.axes[2].speed == 0.25  # the rest is still fitted


def test_a_users_variable_does_not_disturb_the_function_of_its_name(own):
    path = own('extends = "arena"\nvariables.clearance = 9\ntime_limit.formula = "clearance"')
    assert load_scene(path).time_limit == 9
    assert load_scene(path).abstraction == load_scene("arena").abstraction
    assert loaded("arena", "time_limit.formula=100 * clearance").time_limit == 5


def test_a_scene_of_ones_own_is_fitted_from_its_own_robot(own):
    path = own('extends = "arena"\nrobot.speed = 1\ntime_limit = 7\nfit.stride = ["time_limit"]')
    assert (load_scene(path).time_limit, loaded(path, "robot.speed=0.5").time_limit) == (7, 3.5)


def test_a_function_can_be_held_at_a_number():
    assert loaded("arena", "robot.speed=1.5", "fit.overspeed=0").reward.near_braking == 0


def test_a_saved_scene_is_still_fitted(tmp_path):
    saved = save_scene(load_as_written("traps")[1], tmp_path)
    fast, original = (loaded(source, "robot.speed=1.5") for source in (saved, "traps"))
    assert (fast.actions, fast.train) == (original.actions, original.train)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('reward.near_gap.formula = "2 * leeway"', "'leeway'.*no variable but scale"),
        ("variables.blind = 1", "'blind'.*no variable but scale"),
        ("variables.stride = 0.1", "'stride'.*no variable but scale"),
        ('fit.stride = ["reward.gaol"]', "did you mean 'reward.goal'"),
        ('fit.strid = ["reward.goal"]', "did you mean 'stride'"),
        ('fit.overspeed = ["reward.goal"]', "it is 0 here"),
        ('fit = { stride = ["reward.goal"], scale = ["reward.goal"] }', "follows stride already"),
        ('fit."[1, 2, 3]" = ["scatter"]', "scatter: cannot be fitted"),
        ('fit.stride = "stride"', "circle"),
        ("fit.stride = [1]", "expected text"),
        ("fit = 3", "expected a table"),
        ("abstraction.axes.gaol.edges = [0]", "did you mean 'goal'"),
        ("abstraction.axes.goal = [0]", "expected a table of its keys"),
    ],
)
def test_a_mistake_is_named(own, text, cause):
    with pytest.raises(BadInput, match=cause):
        load_scene(own(f'extends = "arena"\n{text}'))


def test_one_axis_is_changed_dropped_or_added_by_name(own):
    usual = edges_of(load_scene("arena"))
    path = own('extends = "arena"\nabstraction.axes."front left".edges = [0.2]')
    changed = usual | {"front left": (0.2,)}
    assert edges_of(load_scene(path)) == changed
    for name in ("front left", "front_left", '"front left"'):
        assert edges_of(loaded("arena", f"abstraction.axes.{name}.edges=[0.2]")) == changed

    far = 'abstraction.axes.far={ feature = "goal_distance", edges = [1] }'
    scene = loaded("arena", "abstraction.axes.speed=false", far)
    assert list(edges_of(scene)) == ["goal", "left", "front left", "front right", "right", "far"]


def test_show_and_explain_say_what_was_fitted(own):
    path = own('extends = "arena"\nengine = "equations"\nrobot.speed = 1')
    shown = robosim.show(path)
    assert shown["fitted"]["reward.progress"] == {
        "written": 10,
        "value": 5,
        "follows": "1 / stride",
    }
    assert "reward.progress (10 → 5)" in str(shown) and "bounds" not in shown["fitted"]
    assert "reward.progress (10.0 → 5.0)" in str(robosim.explain(path, "fit"))


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize(
    ("name", "states"), [("Arena-v1", 648), ("Kidnapped-v0", 648), ("Arena-v2", 432)]
)
def test_an_earlier_gymnasium_id_keeps_its_states(address, name, states):
    with gymnasium.make(f"robosim/{name}", address=address, observation="state") as env:
        assert env.observation_space.n == states

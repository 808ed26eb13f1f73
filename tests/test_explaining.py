"""What a controller says of a step, against arithmetic on paper and against its own tables."""

from contextlib import contextmanager
from importlib.metadata import entry_points

import numpy as np
import pytest

import robosim
from robosim.learning.explaining import Account
from robosim.learning.learner import OneAtATime, controller_for
from robosim.runs.starting import learns
from robosim.training.loop import TEST, TRAINING, Setup, open_batches
from robosim.training.plan import make_plan, retuned
from robosim.views.live.broadcast import tunable
from robosim.views.live.player import Feed
from robosim.views.narration import NARRATORS, narrator_for
from robosim.world.looks import Snapshot, looks_of
from robosim.world.schemas import changed

CORRIDOR = {"layout": "S.G", "alpha": 0.5, "gamma": 0.9, "epsilon": 0.0}
UP, RIGHT, DOWN, LEFT = range(4)
# In the corridor a step pays −1, and by these values the robot goes right and right again.
VALUES = [[-4, 1, -4, -4], [-4, 2, -4, -4], [7, 7, 7, 7]]


class Watched:
    """One batch, stepped by hand, with an account of it."""

    def __init__(self, batch):
        self.batch, self.controller, self.tables = (
            batch,
            batch.controller,
            batch.controller.agent.tables,
        )
        self.account = Account(narrator_for(batch.controller), lambda _: None)

    def step(self):
        self.batch.send()
        self.taken = self.batch.receive()
        self.choices, self.updates = self.account.choices, self.account.take_updates()
        assert "Not explained" not in [it.title for it in self.updates], self.updates
        return self.choices[0], self.updates[0]


@contextmanager
def watched(client, scene, controller, keys, copies=1, phase=-1, purpose=TRAINING):
    plan = make_plan(scene, controller, keys)
    agent, phase = plan.new_agent(), plan.controller.phases(plan.parameters)[phase]
    agent.phase, scene = phase.name, changed(plan.scene, {"train": phase.scene})
    with open_batches(
        client, Setup(plan.controller, agent, scene, copies, purpose, (0,))
    ) as batches:
        yield Watched(batches[0])


@contextmanager
def corridor(client, controller, copies=1, **keys):
    with watched(client, "grid", controller, CORRIDOR | keys, copies) as run:
        run.tables["q"][0] = VALUES
        yield run


def sums(update):
    return [f"{line.filled} = {line.value:.4g}".removeprefix(" = ") for line in update.lines]


def test_q_learning_on_paper(client):
    with corridor(client, "q-learning") as run:
        choice, update = run.step()
        assert (choice.values, choice.action, choice.exploring) == ((-4, 1, -4, -4), "right", False)
        assert sums(update) == ["−1 + 0.9 × 2 = 0.8", "0.8 − 1 = -0.2", "1 + 0.5 × (−0.2) = 0.9"]
        _, update = run.step()  # the goal's row holds 7, which must not count
        assert sums(update) == ["-1", "−1 − 2 = -3", "2 + 0.5 × (−3) = 0.5"]
        assert "The task ended" in update.remark


def test_a_lead_that_the_figures_hide_is_given(client):
    with corridor(client, "q-learning") as run:
        run.tables["q"][0, 0] = -13 - 2e-9, -13, -14, -14
        assert run.step()[0].why == "It is the highest, by 2e−09."


def test_a_step_size_that_has_fallen_says_so(client):
    with corridor(client, "q-learning", alpha={"start": 0.5, "visits": 1, "power": 1.0}) as run:
        run.tables["visits"][0, 1] = 3
        assert "fallen" not in run.step()[1].remark
        _, update = run.step()
    assert sums(update)[-1].startswith("2 + 0.125 ×") and "fallen from 0.5" in update.remark


@pytest.mark.slow
def test_a_belief_names_its_likeliest_state(client):
    with watched(client, "tiger", "belief", {"planner": "qmdp"}) as run:
        _, update = run.step()
        choice, _ = run.step()
        opened = next(it for _, it in iter(run.step, None) if "After open-" in it.remark)
    (line,), (heard, likeliest, chance) = update.lines, dict(choice.state).values()
    assert heard == likeliest.replace("tiger", "growl") and heard in update.remark
    assert "anew" not in update.remark and opened.lines[0].value == pytest.approx(0.5)
    assert (line.before, line.value, chance) == (0.5, pytest.approx(0.85), "85.0%")
    assert likeliest in ("tiger-left", "tiger-right") and line.formula == f"b({likeliest})"


@pytest.mark.slow
def test_a_lost_robot_shows_the_walls_that_it_sensed(client):
    with watched(client, "lost", "belief", {"planner": "qmdp", "sensor_noise": 0.4}) as run:
        world = run.batch.world
        feed, looks = Feed(client, world.token, False), looks_of(world.spec, world.scenery())
        for _ in range(5):
            choice, _ = run.step()
            sensed, look = run.taken.after.observation[0], feed.frames()[-1].look
            said = [words == "yes" for _, words in choice.state[:4]]
            assert said == run.taken.before.observation[0].tolist()
            bars = [np.subtract(it.position[:2], looks.place(look)) for it in looks._sensed(look)]
            sides = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])[sensed > 0]
            assert np.sign(np.round(bars, 6)).tolist() == sides.tolist()


@pytest.mark.slow
def test_a_fuzzy_rule_keeps_its_conclusion_while_the_robot_explores(client):
    with watched(client, "cartpole", "fuzzy-q", POLE | {"epsilon": 1.0, "alpha": 0.0}) as run:
        run.controller.values[0, :, 0] = 99
        choices, best = [run.step()[0] for _ in range(10)], run.controller.names[0]
    assert all(words.endswith(best) for choice in choices for _, words in choice.rules)
    assert any(choice.exploring and best not in choice.why for choice in choices)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scene", "controller"),
    [
        *(("crowd", it) for it in ("dqn", "gap", "potential-field", "velocity-obstacles")),
        *(("lifts", it) for it in ("sectors", "highest-first", "longest-wait")),
        ("arena", "straight"),
    ],
)
def test_the_state_on_show_has_all_that_a_controller_goes_by(client, scene, controller):
    keys = {} if scene == "lifts" else {"engine": "equations"}
    with watched(client, scene, controller, keys, purpose=TEST) as run:
        sees, rng = narrator_for(run.controller).sees(), np.random.default_rng(0)
        for _ in range(40):
            choice, _ = run.step()
            view, noisy = run.taken.before, run.taken.before.observation.copy()
            for name in view.fields.by_name.keys() - sees:
                column = view.fields.column(name)
                noisy[:, column] = rng.random(noisy[:, column].shape)
            if controller == "dqn":
                measure = run.controller.inputs.measure
                np.testing.assert_array_equal(measure(noisy), measure(view.observation))
            else:
                action = run.controller.act(view._replace(observation=noisy))
                np.testing.assert_allclose(action, run.taken.action, atol=1e-9)
    assert not {"x", "y"} & dict(choice.state).keys()
    assert controller == "dqn" or choice.why.startswith("Its rule is fixed: it ")
    if "ranges" in sees:
        (listed,) = [words for name, words in choice.state if name.startswith("ranges")]
        ranges = [float(it) for it in listed.removesuffix(" m").split(",")]
        assert ranges == pytest.approx(view["ranges"][0], rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("controller", ["td-gammon", "random"])
def test_a_move_in_backgammon_is_named_as_the_board_names_it(client, controller):
    with watched(client, "backgammon", controller, {}) as run:
        feed, looks = Feed(client, run.batch.world.token, False), looks_of(run.batch.world.spec, {})
        for _ in range(5):
            choice, _ = run.step()
            words = looks.draw(Snapshot(feed.frames()[-1].look))["words"].text
            assert "/" in choice.action and f": {choice.action}" in words


def test_a_time_out_still_counts_the_next_state(client):
    with corridor(client, "q-learning", step_limit=1) as run:
        _, update = run.step()
    assert sums(update)[0] == "−1 + 0.9 × 2 = 0.8"
    assert "Time ran out" in update.remark


def test_the_step_size_is_the_entrys_own_and_other_copies_are_owned_up_to(client):
    with corridor(
        client, "q-learning", 2, alpha={"start": 1.0, "visits": 1.0, "power": 1.0}
    ) as run:
        run.tables["visits"][0, 0, RIGHT] = 3
        _, update = run.step()
    assert sums(update)[2] == "1 + 0.25 × (−0.2) = 0.95"
    assert "Other copies" in update.remark
    assert "Q(s, a) is 0.92." in update.remark  # the second copy: 0.95 + (0.8 − 0.95) / 5


def test_exploring_is_taking_less_than_the_best(client):
    with corridor(client, "q-learning", epsilon=0.8, alpha=0.0) as run:
        choices = [run.step()[0] for _ in range(12)]
    assert {it.exploring for it in choices} == {True, False}
    for it in choices:
        assert it.exploring == (it.action != "right")
        assert ("20%" if it.exploring else "40%") in it.why


def test_sarsa_shows_the_values_from_before_the_update_that_followed_its_choice(client):
    with corridor(client, "sarsa") as run:
        run.tables["q"][0, 0] = [5, 1, -4, -4]  # up meets the edge, and so stays
        _, update = run.step()
        assert update.title.endswith("a′ is up")
        assert sums(update) == ["−1 + 0.9 × 5 = 3.5", "3.5 − 5 = -1.5", "5 + 0.5 × (−1.5) = 4.25"]
        choice, update = run.step()
    assert choice.values[UP] == 5
    assert sums(update)[1] == "2.825 − 4.25 = -1.425"


def test_monte_carlo_waits_and_then_uses_the_return(client):
    with corridor(client, "monte-carlo") as run:
        assert run.step()[1].title == "No update yet"
        assert sums(run.step()[1]) == ["-1.9", "−1.9 − 1 = -2.9", "1 + 0.5 × (−2.9) = -0.45"]


def test_the_actor_and_the_critic_on_paper(client):
    keys = {"layout": "S.G", "alpha": 0.5, "critic_alpha": 0.1, "gamma": 0.9}
    with watched(client, "grid", "actor-critic", keys) as run:
        run.tables["critic"][:] = 5
        run.step()
    critic, actor = map(sums, run.updates)
    assert critic == ["−1 + 0.9 × 5 = 3.5", "3.5 − 5 = -1.5", "5 + 0.1 × (−1.5) = 4.85"]
    assert actor == ["0 + 0.5 × (−1.5) × (1 − 0.25) = -0.5625"]


class Careless(robosim.Learner):
    def act(self, state, allowed):
        return max(allowed, key=lambda action: self.q[state, action])

    def learn(self, step):
        target = step.reward + self.gamma * self.q[step.next_state].max()  # even past the end
        self.q[step.state, step.action] += self.alpha * (target - self.q[step.state, step.action])


Student = controller_for(Careless)


def test_a_students_rule_is_told_as_it_is_with_its_mistake(client):
    with corridor(client, Student) as run:
        assert sums(run.step()[1]) == ["−1 + 0.9 × 2 = 0.8", "1 + 0.5 × (0.8 − 1) = 0.9"]
        _, update = run.step()
        assert tunable(type(run.controller), run.controller.parameters, "").keys() == {
            "alpha",
            "gamma",
        }
    assert sums(update) == ["−1 + 0.9 × 7 = 5.3", "2 + 0.5 × (5.3 − 2) = 3.65"]
    assert "yet the next state's value was counted" in update.remark


def test_a_subclass_with_a_rule_of_its_own_does_not_pass_for_its_parent(client):
    class Doubling(make_plan("grid", "q-learning").controller):
        def learn(self, step):
            self.q.values[0] *= 2

    with corridor(client, Doubling) as run:
        _, update = run.step()
    assert (update.title, sums(update)) == ("The controller's own rule", ["2"])


@pytest.mark.parametrize(
    ("scene", "controller", "phase", "keys"),
    [
        ("lost", "belief", "main", ""),
        ("bandit", "bandit", "main", "alpha epsilon"),
        ("random-walk", "prediction", "main", "alpha gamma lambda"),
        ("traps", "options", "wall", "skills.wall.alpha skills.wall.gamma skills.wall.epsilon"),
        ("traps", "options", "policy over options", "alpha gamma epsilon"),
        ("balancer", "options", "policy over options", "skills.balance.alpha skills.balance.gamma"),
    ],
)
def test_sliders_are_for_what_is_learning(scene, controller, phase, keys):
    plan = make_plan(scene, controller)
    assert list(tunable(plan.controller, plan.parameters, phase)) == keys.split()


@pytest.mark.parametrize(
    ("scene", "controller", "expected"),
    [
        ("four-rooms", "options", True),
        ("bandit", "bandit", True),
        ("tiger", "belief", False),
        ("grid", "random", False),
    ],
)
def test_a_try_keeps_the_tables_of_whatever_learns(client, scene, controller, expected):
    assert learns(client, make_plan(scene, controller)) == expected


# By planning, accumulating traces, a mirror image or hindsight, one step may move an entry again.
MOVE_TWICE = ("dyna-q", "fuzzy-q", "balancer")
POLE = {"engine": "equations"}
EVERY_LEARNER = [
    *(("cliff", it, {}, -1) for it in ("q-learning", "sarsa", "q-lambda", "td-lambda", "dyna-q")),
    *(("cliff", it, {}, -1) for it in ("prioritized-sweeping", "actor-critic", "random")),
    ("cliff", "sarsa", {"expected": True}, -1),
    ("cliff", "monte-carlo", {"step_limit": 9}, -1),
    *(("tic-tac-toe", it, {}, -1) for it in (None, "td-gammon")),
    ("bandit", None, {"ucb": 2.0, "step_limit": 15}, -1),
    ("random-walk", None, {}, -1),
    ("random-walk", None, {"method": "monte-carlo", "states": 3}, -1),
    ("lifts", "ppo", {"rollout": 8}, -1),
    ("lifts", "q-learning", {}, -1),
    ("tiger", "belief", {}, -1),
    ("tiger", "psr", {}, 0),
    ("four-rooms", "options", {}, 0),
    ("four-rooms", "options", {"intra_option": True}, -1),
    *(("cartpole", it, POLE, -1) for it in ("fuzzy-q", "dqn", "lqr")),
    ("cartpole", "td-lambda", POLE | {"abstraction": "auto"}, -1),
    *(("traps", None, {}, it) for it in range(3)),
    ("thicket", None, {}, -1),
    ("balancer", None, {}, 0),
]


@pytest.mark.slow
@pytest.mark.parametrize(("scene", "controller", "keys", "phase"), EVERY_LEARNER)
def test_each_sum_gives_what_the_table_holds_and_explaining_changes_nothing(
    client, scene, controller, keys, phase
):
    with watched(client, scene, controller, keys, phase=phase) as run:
        for _ in range(30):
            choice, _ = run.step()
            assert choice.action
            # An explanation reads its entry afterwards, and says if that is not what it worked out.
            assert (
                controller in MOVE_TWICE
                or scene in MOVE_TWICE
                or "other updates" not in str(run.updates)
            )
    with watched(client, scene, controller, keys, phase=phase) as alone:
        alone.account.close()
        assert "act" not in vars(alone.controller)
        for _ in range(30):
            alone.batch.send()
            alone.batch.receive()
    np.testing.assert_equal(run.tables, alone.tables)


def test_a_policy_that_only_plays_says_so(client):
    with watched(client, "grid", "q-learning", {"layout": "S.G"}, purpose=TEST) as run:
        assert run.step()[1].title == "No update"


def test_an_option_is_shown_with_the_state_and_values_that_it_was_chosen_from(client):
    keys = {
        "primitives": False,
        "gamma": 0.9,
        "alpha": 0.5,
        "intra_option": False,
        "initial_value": 0,
    }
    with watched(
        client, "four-rooms", "options", keys | {"reward": {"step": -1.0, "goal": 0.0}}
    ) as run:
        first, update = run.step()
        steps = 1
        while not update.lines or "options" not in update.title:
            (choice, _), steps = run.step(), steps + 1
            assert (choice.row, choice.action) == (first.row, first.action)
            update = next(it for it in run.updates if "policy" in it.title)
    assert steps > 1 and f"k = {steps} steps" in update.remark
    assert update.lines[0].value == pytest.approx(-(1 - 0.9**steps) / 0.1)


def test_a_practising_skill_obeys_its_slider(client):
    with watched(client, "four-rooms", "options", {}, phase=0) as run:
        agent = run.controller.agent
        (name,) = agent.parameters.skills
        agent.parameters = retuned(agent.parameters, {"skills": {name: {"alpha": 0.375}}})
        assert " + 0.375 × " in run.step()[1].lines[-1].filled


@pytest.mark.parametrize("controller", ["q-learning", "sarsa", Student])
def test_after_a_shove_the_step_is_chosen_again_and_learned_from_the_new_state(client, controller):
    with watched(client, "cartpole", controller, POLE, copies=2) as run:
        feed = Feed(client, run.batch.world.token, hold=False)
        run.step()
        last = run.taken.after
        seen = feed.edit({"shove": 3.0}, "", again=True)["observation"]
        run.step()
    assert seen == pytest.approx(last.observation[0] + (0, 0, 0, 3))
    np.testing.assert_array_equal(run.taken.before.observation, [seen, last.observation[1]])
    assert run.batch.reply["length"].tolist() == [2, 2]
    assert run.choices[0].row == run.taken.before.state[0] != last.state[0]


def test_a_plain_client_is_never_asked_to_choose_again(client):
    world = client.open("cartpole", settings=POLE)
    feed = Feed(client, world.token, hold=False)
    world.reset()
    feed.edit({"shove": 3.0}, "")
    assert world.step([0])["observation"][0, 3] > 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scene", "controller", "keys"),
    [
        ("arena", "dqn", {"frames": 2}),
        ("traps", "options", {}),
        ("kidnapped", "navigator", {}),
        ("balancer-arena", "options", {}),
    ],
)
def test_after_the_goal_is_dragged_the_step_starts_from_the_new_one(
    client, scene, controller, keys
):
    with watched(client, scene, controller, keys, copies=2) as run:
        feed = Feed(client, run.batch.world.token, hold=False)
        run.step()
        run.batch.send()
        last = run.batch.receive().after
        x, y = feed.first.look["goal"]  # a goal is laid out with room around it
        edited = feed.edit({"move": "goal", "to": [x + 0.1, y]}, "", again=True)
        run.step()
    assert edited["again"] and run.batch.reply["length"].tolist() == [3, 3]
    assert run.taken.before["goal_distance"][0] != last["goal_distance"][0]
    np.testing.assert_array_equal(run.taken.before.observation[0], edited["observation"])
    assert "ago" not in run.choices[0].title  # an option that was running has been dropped


def test_every_narrator_names_a_bundled_class():
    bundled = [point.load() for point in entry_points(group="robosim.controllers")]
    classes = {kind.__name__ for each in (*bundled, OneAtATime) for kind in each.__mro__}

    assert set(NARRATORS) - classes == set()

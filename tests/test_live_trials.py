"""A learner on one body, on the page and in its film."""

import json
import re

import msgspec
import numpy as np
import pytest
from bench_rig import BenchRig
from driving import press_ctrl_c, wait_for
from PIL import Image, ImageSequence
from robosim_controllers.model_based import memory, policy
from robosim_controllers.model_based.grid import Grid
from visiting import Visitor, at_a_terminal

import robosim
from robosim.geometry.solids import Solid, parts_of
from robosim.views.trial_log import Ending, TableSlice, TrialLog
from robosim.world.looks import Snapshot, looks_of

EQUATIONS = "--set", "engine=equations"


def test_the_slice_is_what_the_policy_reads_with_the_base_at_rest():
    axes = [np.linspace(-span, span, count) for span, count in ((1, 3), (2, 5), (3, 7), (9, 5))]
    grid = Grid(axes)
    drives = np.random.default_rng(0).integers(-12_000, 12_000, grid.size // 2 + 1)
    drives[-1] = 0
    tables = {name: axis[None] for name, axis in zip(memory.AXES, axes, strict=True)}
    table = TableSlice.of(tables | {"drives": drives[None]})
    states = Grid([np.zeros(1), np.zeros(1), *axes[2:]]).nodes()
    assert np.ravel(table.drives) == pytest.approx(policy.drive_at(grid, drives, states), abs=0.006)
    assert {end.name: end.value for end in Ending} == {end.name: end.value for end in memory.Ending}


def test_a_path_lies_on_the_colours_of_its_states_and_breaks_at_the_bottom():
    table = TableSlice((-3.0, 3.0), (-8.0, 8.0), ((-1.0, -1.0), (-1.0, 1.0)))
    first, second = table.path(np.array([0.0, 3.0, -3.0]), np.array([0.0, 8.0, 4.0]))
    assert first.tolist() == [[0.5, 0.5], [1, 0]] and second.tolist() == [[0, 0.25]]
    red, _, blue = np.moveaxis(table.picture(2, 2).astype(int), -1, 0)
    assert (red > blue).tolist() == [[False, True], [False, False]]


@pytest.mark.parametrize(
    "said",
    [
        {"experience": float("nan")},
        {"table": {"angles": [-1, 1], "speeds": [-1, 1], "drives": [[0, 0], [0]]}},
        {"table": {"angles": [0], "speeds": [0], "drives": [[0]]}},
        {"forecast": {"number": 1, "seconds": 1, "tilts": [[], []], "positions": [[], []]}},
    ],
)
def test_a_log_that_could_not_be_drawn_is_refused(said):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(said, TrialLog)


@pytest.mark.parametrize("name", ["lab-swingup", "furuta"])
def test_a_pole_that_is_lengthened_again_and_again_clears_the_floor(client, name):
    with client.open(name) as world:
        world.reset(0)
        for _ in range(4):
            now = world.ask("follow", spec=True)
            change, _ = looks_of(world.spec, now["scenery"]).pressed("Lengthen", now["look"])
            now = world.ask("edit", change=change)
            drawing = looks_of(world.spec, now["scenery"]).draw(Snapshot(now["look"]))
            solids = [part for part in parts_of(drawing) if isinstance(part, Solid)]
            assert 0 < min(solid.vertices()[:, 2].min() for solid in solids) < 0.4


def successes(visitor):
    found = re.search(r"(\d+) of \d+ trials succeeded", visitor.html)
    return int(found[1]) if found else 0


@pytest.mark.slow
def test_it_goes_on_learning_and_a_weight_stays_for_the_next_try(tmp_path):
    with (
        at_a_terminal("watch", "lab-swingup", *EQUATIONS, cwd=tmp_path) as (_, url),
        Visitor(url) as visitor,
    ):
        visitor.sees("Its model, in trial")
        assert visitor.widget("Learning")["value"] == "Follow"
        assert not re.search("[αε]|TD error|table of values", visitor.html)
        visitor.set("Learning", "Full speed")
        wait_for(lambda: successes(visitor) > 3)  # `train` would have stopped

        visitor.set("Hang or remove a weight")
        wait_for(lambda: visitor.widget("Tip weight, kg")["value"] == "0.1")
        visitor.set("Controller", "random")
        visitor.sees("random on lab-swingup")
        visitor.sees("Return")
    saved = json.loads((tmp_path / "runs/lab-swingup-random-1/run.json").read_text())
    assert saved["scene"]["tip_mass"] == 0.1


@pytest.mark.slow
def test_a_weight_stays_on_the_pole_when_learning_gives_way_to_playing(tmp_path):
    with (
        at_a_terminal(
            "watch", "furuta", *EQUATIONS, "--steps", 1500, "--no-report", cwd=tmp_path
        ) as (_, url),
        Visitor(url) as visitor,
    ):
        visitor.sees("Its table")
        visitor.set("Pause")
        visitor.sees("Paused")
        wait_for(lambda: visitor.set("Step") or "The last step" in visitor.html)
        visitor.set("Hang or remove a weight")
        visitor.sees("You hung 24 g")
        visitor.set("Learning", "Full speed")
        visitor.set("Resume")
        visitor.sees("Its last table")
        visitor.sees("Playing")
        visitor.set("Hang or remove a weight")
        visitor.sees("You took the weight off")


@pytest.mark.slow
def test_a_person_sees_it_balance_and_reads_every_tab(browse, tmp_path):
    with at_a_terminal("watch", "lab-swingup", *EQUATIONS, cwd=tmp_path) as (process, url):
        page = browse(url)
        page.sees("The pole has stood for")
        page.sees("pole's speed (rad/s)")
        page.press("Pause")
        page.sees("No update yet")
        tabs = {"Parameters": "nothing to tune", "Model": "Its error on", "Trials": "random comm"}
        for tab, words in tabs.items():
            page.open_tab(tab)
            page.sees(words)
            assert not re.search("[αε]|TD error|Q values|Convergence", page.text)
        page.close()
        press_ctrl_c(process)
        assert process.wait(60) == 130


@pytest.mark.slow
def test_the_film_plays_the_trials_at_true_speed_each_beside_its_own_table(address, tmp_path):
    settings = {"engine": "equations"}
    run = robosim.train(
        "lab-swingup", episodes=3, settings=settings, out=tmp_path / "run", connect=address
    )
    stages, log = run.stored.progress.stages.values(), run.stored.progress.policy["trials"][0]
    assert [len(stage["trials"][0]) for stage in stages] == [0, 1, 2]

    with Image.open(run.film(settings={"time_limit": 0.2})) as film:
        frames = [
            (frame.info["duration"] / 1000, frame.convert("RGB").crop((590, 240, 770, 375)))
            for frame in ImageSequence.Iterator(film)
        ]
    tables = [np.asarray(table, float) for seconds, table in frames if seconds > 0.5]
    trials = log[: len(tables) - 1, 0]
    playing = sum(seconds for seconds, _ in frames if seconds < 0.5)
    assert len(trials) >= 2 and playing == pytest.approx(trials.sum() + 0.2, abs=0.3)
    assert tables[0].mean() < 60 < tables[1].mean()  # the first trial has no table
    assert np.abs(tables[1] - tables[-1]).mean() > 5


@pytest.mark.slow
def test_a_real_rigs_trials_are_filmed_without_moving_it(tmp_path):
    with BenchRig() as rig:
        keys = {"track_limit": 0.4, "time_limit": 0.3}
        run = robosim.train(
            "swingup", episodes=2, settings=keys, out=tmp_path / "a", device=rig.port
        )
        heard = len(rig.heard)
        with Image.open(robosim.load(run.folder).film()) as film:
            pauses = [frame.info["duration"] > 500 for frame in ImageSequence.Iterator(film)]
        assert sum(pauses) == 2 and len(rig.heard) == heard

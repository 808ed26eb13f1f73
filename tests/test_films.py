"""The stages that a run keeps, and the film that is made of them."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from driving import ROOT, train
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence

import robosim
from robosim import palette
from robosim.runs.folder import StoredRun
from robosim.training import progress as keeping
from robosim.views import film
from robosim.views.curves import Curves
from robosim.views.film import (
    FRAME_SECONDS,
    GROWING_FRAMES,
    LAST_PAUSE,
    MOST_STAGES,
    PAUSE,
    Curve,
    FilmStage,
    Footage,
    Timing,
    stages_to_show,
    timings,
)
from robosim.views.replay import replay
from robosim.views.style import StyledFigure
from robosim.views.table_figure import TableFigure

STORED = ROOT / "tests" / "stored"
SMALL = {"rows": 4, "columns": 4, "obstacles": 2, "copies": 4, "epsilon": 0.2, "step_limit": 8}


def seconds_of(path):
    with Image.open(path) as film:
        return [it.info["duration"] / 1000 for it in ImageSequence.Iterator(film)]


def test_a_stage_is_the_table_of_a_run_that_stopped_there(client):
    _, long = train(client, "grid", steps=1000, **SMALL)
    _, short = train(client, "grid", steps=400, **SMALL)

    assert list(long.stages) == [200, 400, 800]
    np.testing.assert_array_equal(long.stages[400]["q"], short.policy["q"])
    assert not np.array_equal(long.stages[400]["q"], long.policy["q"])


@pytest.mark.parametrize(("form", "kept"), [(2, [200]), (3, [200, 400, 800, 1600])])
def test_a_stored_run_keeps_its_stages_and_adds_more_as_it_goes_on(address, tmp_path, form, kept):
    folder = shutil.copytree(STORED / f"format-{form}" / "grid-run", tmp_path / "run")
    before = StoredRun.open(folder).progress.stages

    robosim.train(folder, resume=True, steps=3300, connect=address)

    after = StoredRun.open(folder).progress.stages
    assert (list(before), list(after)) == (kept, [*kept, 3200])
    for steps, tables in before.items():
        np.testing.assert_array_equal(after[steps]["q"], tables["q"])


@pytest.mark.parametrize(("size", "count"), [(10, 16), (400, 3), (1001, 1)])
def test_stages_stay_within_their_room_and_spread_out(monkeypatch, size, count):
    monkeypatch.setattr(keeping, "MOST_BYTES", 1000)
    stages, steps = {}, 0
    for _ in range(16):
        steps = keeping.next_stage(steps)
        keeping.keep_stage(stages, steps, {"q": np.zeros(size, np.uint8)})

    assert (steps, min(stages), len(stages)) == (200 * 2**15, 200, count)
    if count > 1:
        assert np.diff(np.log2([*stages, steps])).max() <= 2 * 15 / count


def test_the_curve_is_the_runs_and_the_stages_lie_along_it(client):
    plan, progress = train(client, "grid", steps=7000, **SMALL | {"step_limit": 50})
    curves = Curves.of(StoredRun(ROOT, plan, progress), [])
    curve, episodes = Curve(curves, progress.steps, judged=True), progress.history.episodes

    last = curve.low + curve.up[-1] * (curve.high - curve.low)
    assert last == pytest.approx(episodes[curve.column][-len(episodes) // 5 :].mean(), rel=0.02)
    shown = stages_to_show(progress, curve)
    assert shown == sorted(set(shown) & progress.stages.keys()) and len(shown) == MOST_STAGES - 1
    assert shown[0] == 200


@given(
    st.lists(st.integers(1, 1500), min_size=1, max_size=MOST_STAGES),
    st.sampled_from([0.0, 0.001, 0.02, 0.2, 5.0]),
    st.integers(1, 5),
)
def test_any_episodes_are_seen_from_start_to_end_within_twenty_seconds(lengths, dt, fastest):
    times = timings(lengths, SimpleNamespace(spec=SimpleNamespace(dt=dt), fastest=fastest))

    for length, (speed, shots) in zip(lengths, times, strict=True):
        instants = np.concatenate(shots)
        assert (instants[0], instants[-1]) == (0, length) and (np.diff(instants) > 0).all()
        assert speed <= fastest
        if dt and len(shots[0]) > 2:
            assert instants[1] * dt == pytest.approx(speed * FRAME_SECONDS)
    frames = sum(sum(map(len, it.shots)) - 1 for it in times)
    between = (len(lengths) - 1) * (PAUSE + GROWING_FRAMES * FRAME_SECONDS)
    assert frames * FRAME_SECONDS + between + LAST_PAUSE <= 20


@pytest.mark.parametrize(
    ("scene", "keys"),
    [
        ("arena", {"engine": "equations"}),
        ("car", {"engine": "equations"}),
        ("cartpole", {"engine": "equations", "validation": False}),
        ("grid", {"rows": 30, "columns": 30}),
    ],
)
def test_the_robot_is_large_and_stays_in_the_frame(client, scene, keys):
    plan, progress = train(client, scene, "random", steps=1, copies=1, **keys)
    episode = replay(client, plan.controller, progress.agent, plan.scene, 0, 40)
    shot = np.linspace(0, len(episode.steps) - 1, 3)
    footage = Footage([FilmStage(1, episode, "")], 0, Timing(1, [shot]))

    for frame in range(len(footage)):
        picture = np.asarray(footage.picture(frame)).astype(float)
        shades = picture / picture.sum(axis=2, keepdims=True).clip(1)
        robot = np.abs(shades - np.divide(palette.ROBOT, sum(palette.ROBOT))).max(axis=2) < 0.01
        assert robot.sum() > 400  # pixels


def test_a_film_that_is_too_large_loses_frames_but_no_time(tmp_path, monkeypatch):
    monkeypatch.setattr(film, "MOST_BYTES", 40_000)
    noise = np.random.default_rng(0).integers(0, 256, (30, 50, 50, 3), np.uint8)
    frames = [film.FilmFrame(Image.fromarray(it), FRAME_SECONDS) for it in noise]
    frames[10] = frames[10]._replace(seconds=PAUSE)

    film.write_frames(path := tmp_path / "film.gif", frames, [frames[0].picture])

    assert 20_000 < path.stat().st_size <= 40_000
    assert sum(seconds_of(path)) == pytest.approx(29 * FRAME_SECONDS + PAUSE)
    assert max(seconds_of(path)) >= PAUSE


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "stages"),
    [("format-1/options-run", 2), ("format-2/grid-run", 2), ("format-3/grid-run", 4)],
)
def test_a_stored_run_films_each_stage_that_it_has(address, tmp_path, name, stages):
    run = robosim.load(STORED / name, connect=address)

    seconds = seconds_of(run.film(tmp_path / "film.gif", settings={"step_limit": 3}))

    assert sum(it >= PAUSE for it in seconds) == stages


@pytest.mark.slow
def test_a_run_in_which_no_episode_ended_films(address, tmp_path):
    settings = {"rows": 30, "columns": 30}
    run = robosim.train("grid", steps=40, settings=settings, out=tmp_path, connect=address)

    assert sum(it >= PAUSE for it in seconds_of(run.film(settings={"step_limit": 2}))) == 1


def test_a_report_leaves_barred_actions_out_of_its_values(client):
    plan, progress = train(client, "grid", steps=40, **SMALL)
    table = replay(client, plan.controller, progress.agent, plan.scene, 0, 1).tables[0]
    values, visits = (np.tile(it, (16, 1)) for it in ([9.0, 1.0, 2.0, 9.0], [0, 1, 1, 0]))

    for masked, best in ((False, 9), (True, 2)):
        figure = StyledFigure(4, 4)
        TableFigure(table._replace(values=values, visits=visits), masked).draw(figure)
        assert (figure.axes[0].images[0].get_array() == best).all()

"""One description of a world's looks, and the pictures that are made from it."""

import math
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from driving import ROOT

from robosim import palette
from robosim.errors import Failure
from robosim.geometry import solids
from robosim.geometry.solids import FloorImage, Group, Solid, Viewpoint, parts_of, rotation
from robosim.views.film import check_film_path
from robosim.views.live.bullet_window import Window
from robosim.world.bullet import Engine
from robosim.world.camera import SUN, Camera, photograph
from robosim.world.loader import load_scene
from robosim.world.looks import Looks, Snapshot, looks_of
from robosim.world.world import build_world

RED, BLUE, SIDE = (255, 0, 0), (0, 0, 255), 200
ABOVE = Viewpoint((0, 0, 10), (0, 0, 0))
PIXELS = SIDE / 2 / math.tan(solids.FIELD_OF_VIEW / 2) / 10  # to a metre of floor


def seen(drawing, viewpoint=ABOVE):
    return Camera(SIDE, SIDE, {}).picture(drawing, viewpoint).astype(int)


def at(picture, x, y):
    return picture[int(SIDE / 2 - y * PIXELS), int(SIDE / 2 + x * PIXELS)]


def started(name, **keys):
    world = build_world(load_scene(name, keys))
    world.reset(0)
    return looks_of(world.spec, world.scenery()), world.look(0)


def test_a_box_covers_what_a_pinhole_camera_would_see():
    picture = seen({"box": Solid("box", (2, 1, 1), RED, (1, 0.5, -0.5))})  # its top is at z = 0
    rows, columns = np.nonzero(picture[..., 1] < 128)
    assert len(rows) == pytest.approx(2 * PIXELS**2, rel=0.02)
    assert columns.mean() + 0.5 == pytest.approx(SIDE / 2 + PIXELS, abs=0.5)
    assert rows.mean() + 0.5 == pytest.approx(SIDE / 2 - PIXELS / 2, abs=0.5)


@pytest.mark.parametrize("order", [1, -1])
def test_the_nearer_solid_hides_the_farther(order):
    both = [Solid("sphere", (1, 1, 1), RED, (0, 0, 2)), Solid("box", (3, 3, 1), BLUE)]
    picture = seen({"both": both[::order]})
    assert (at(picture, 0, 0).argmax(), at(picture, -1.2, 1.2).argmax()) == (0, 2)


def test_a_shadow_falls_away_from_the_sun_and_is_no_darker_for_two():
    ball = Solid("sphere", (0.6, 0.6, 0.6), RED, (0, 0, 2))
    x, y = -2 * SUN[:2] / SUN[2]
    one, two = seen({"ball": ball}), seen({"ball": ball, "twin": ball})
    assert at(one, x, y).max() < 230 < at(one, -x, -y).min()
    np.testing.assert_array_equal(one, two)


def test_a_floor_that_reaches_behind_the_eye_fills_the_view_up_to_the_horizon():
    floor = FloorImage(np.array([[RED, BLUE]], np.uint8), (-1e4, -1e4, 1e4, 1e4))
    picture = seen({"floor": floor}, Viewpoint((-5000, 0, 1), (-5000, 1, 1)))
    assert (picture[: SIDE // 2] == 255).all() and (picture[SIDE // 2 + 1 :] == RED).all()


def test_groups_carry_their_parts():
    rod = Solid("box", (2, 0, 0), RED, (1, 0, 0))
    arm = Group({"rod": rod}, (1, 0, 0), rotation(pitch=-math.pi / 2))  # the rod now points up
    (part,) = parts_of({"base": Group({"arm": arm}, (5, 0, 0), rotation(math.pi / 2))})
    np.testing.assert_allclose(part.vertices().min(axis=0), (5, 1, 0), atol=1e-12)
    np.testing.assert_allclose(part.vertices().max(axis=0), (5, 1, 2), atol=1e-12)


def test_the_manuals_looks_glide_the_short_way_round_and_are_in_view():
    exec((ROOT / "examples" / "pendulum_looks.py").read_text("utf-8"), names := {})
    looks = names["PendulumLooks"](SimpleNamespace(), {"length": 1.0})
    assert isinstance(looks, Looks)
    look = looks.glide({"angle": 3.0}, {"angle": -3.0}, 0.5)
    assert look["angle"] == pytest.approx(math.pi)
    for angle in (0.0, math.pi / 2, math.pi):
        picture = photograph(Camera(SIDE, SIDE, looks.fixed()), looks, Snapshot({"angle": angle}))
        red, _, blue = picture.astype(int).T
        assert 100 < (red - blue > 100).sum() == (red - blue > 100)[1:-1, 1:-1].sum()


def test_a_cars_wheels_stand_on_the_floor_and_only_the_front_ones_steer():
    looks, look = started("car", engine="equations")
    body = looks.body.draw(look | {"steering": 0.5})["body"].parts
    wheels = {part.position: part.rotation for part in body.values() if isinstance(part, Group)}
    assert wheels == {
        (x, y, 0.04): rotation(0.5 if x else 0.0) for x in (0, 0.2) for y in (0.075, -0.075)
    }


def test_a_nose_that_pitches_down_is_drawn_lower():
    looks, look = started("car", engine="equations")
    level, pitched = (
        np.concatenate([it.vertices() for it in parts_of(looks.body.draw(look | {"pitch": pitch}))])
        for pitch in (0.0, 0.1)
    )
    x, _, z = level.T
    np.testing.assert_allclose(pitched[:, 2], z * math.cos(0.1) - x * math.sin(0.1), atol=1e-12)


def test_the_window_moves_its_bodies_and_makes_no_more():
    (looks, look), engine = started("arena"), Engine()
    window, counts = Window(engine), []
    for x in (0.0, 1.0):
        window.show(list(parts_of(looks.draw(Snapshot(look | {"pose": [x, 0.0, 0.0]})))))
        bodies = [engine.getBodyUniqueId(n) for n in range(engine.getNumBodies())]
        places = [engine.getBasePositionAndOrientation(body)[0][:2] for body in bodies]
        assert (x, 0.0) in places
        counts.append(bodies)
    engine.close()
    assert counts[0] == counts[1]


def test_a_grids_marks_are_where_its_cells_are():
    looks, look = started("grid", layout="S.#\n..G")
    picture = photograph(Camera(SIDE, SIDE, looks.fixed()), looks, Snapshot(look))
    row, column = np.argwhere((picture == palette.GOAL).all(axis=2)).mean(axis=0)
    assert row > SIDE / 2 and column > 0.6 * SIDE


def test_a_missing_ffmpeg_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    check_film_path(Path("film.gif"))
    with pytest.raises(Failure, match="imageio_ffmpeg"):
        check_film_path(Path("film.mp4"))


def test_leaving_out_what_is_out_of_view_changes_no_pixel():
    rng = np.random.default_rng(0)
    places = np.column_stack([rng.uniform(-9, 9, (80, 2)), np.ones(80)]).tolist()
    posts = {"posts": [Solid("box", (0.3, 0.3, 2), RED, tuple(at)) for at in places]}
    slanting = Viewpoint((1, -4, 5), (0, 0, 0))

    np.testing.assert_array_equal(
        Camera(SIDE, SIDE, posts).picture({}, slanting), seen(posts, slanting)
    )

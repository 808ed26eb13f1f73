"""One floor plan, as a grid and in Bullet."""

import numpy as np
import pytest
from driving import played, robosim, robosim_json, train
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from visiting import at_a_terminal

from robosim.geometry import shapes
from robosim.geometry.floor import FloorGrid
from robosim.world.loader import load_scene, with_keys
from robosim.world.world import build_world


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=8)))
def test_merged_boxes_cover_exactly_the_filled_cells(filled):
    boxes = shapes.boxes_covering(filled, 0.5)
    floor = FloorGrid((0, 0, filled.shape[1] / 2, filled.shape[0] / 2), 0.5)

    assert ((floor.clearance(boxes, 1.0) == 0) == filled).all()
    assert (4 * boxes[:, shapes.HALF_X] * boxes[:, shapes.HALF_Y]).sum() == filled.sum() / 4


def test_a_grid_survives_the_trip_to_a_rover_and_back():
    grid = load_scene("four-rooms")

    there_and_back = with_keys(with_keys(grid, {"as": "rover"}), {"as": "grid"})

    assert build_world(there_and_back).scenery()["layout"] == build_world(grid).scenery()["layout"]
    assert (there_and_back.start, there_and_back.goal) == ((1, 1), (9, 7))


def test_a_thin_wall_between_two_cells_blocks_the_way():
    wall = {"shape": "box", "at": [1.0, 1.0], "size": [0.01, 2.0]}
    grid = load_scene("floor", {"obstacles": [wall], "as": "grid"})

    assert grid.layout.split() == ["......"] * 2 + [".#...."] * 4


def test_each_move_takes_the_robot_where_it_takes_the_grid(client):
    grid, rover = (client.open(load_scene("maze", keys), 8) for keys in ({}, {"as": "rover"}))
    assert (grid.reset()["state"] == rover.reset()["state"]).all()
    assert rover.spec.step_limit == grid.spec.step_limit

    for actions in np.random.default_rng(0).integers(4, size=(20, 8)):
        physical = rover.step(actions)
        assert (physical["state"] == grid.step(actions)["state"]).all()
        assert not physical["terminated"].any()


@pytest.mark.slow
def test_a_table_learned_on_the_grid_drives_the_robot(tmp_path):
    robosim("train", "maze", "--episodes", 100, "--out", tmp_path)

    result = robosim_json("eval", tmp_path, "--physical", "--episodes", 8)

    assert result["success_rate"] == result["predicted_success_rate"] == 1
    assert 0.3 < result["stopped_share"] < 0.8  # it turns on the spot, and rests in each cell
    assert (tmp_path / "report-physical.png").stat().st_size > 10_000


@pytest.mark.slow
def test_the_page_learns_a_grid_and_then_shows_a_robot_driving_it(browse, tmp_path):
    (tmp_path / "hall.txt").write_text("S.G")
    flags = "--physical", "--steps", "8", "--no-report"
    with at_a_terminal("watch", "hall.txt", *flags, cwd=tmp_path) as (_, url):
        page = browse(url)

        page.sees("A robot drives what was learned on a grid")
        page.sees("engine: bullet")


@pytest.mark.slow
def test_a_controller_learns_on_floor_cells_in_bullet(client):
    small = {"bounds": [0, 0, 1.5, 1.5], "start": [0.25, 1.25, 0], "goal": [1.25, 0.25]}

    plan, progress = train(client, "floor", steps=400, copies=4, **small)

    assert played(client, plan, progress, 2).length.tolist() == [4, 4]

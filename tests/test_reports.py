"""What a report says, and that its table can be read."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import robosim
from robosim.api.testing import report_of
from robosim.runs.transfer import scene_for
from robosim.views.style import StyledFigure, styled
from robosim.views.table_figure import TableFigure
from robosim.views.tables import TableView
from robosim.world.loader import load_scene
from robosim.world.world import build_world


@pytest.mark.slow
@pytest.mark.parametrize(
    "scene", ["arena", "cartpole", "crossing", "swingup", "maze", "gym:Taxi-v4"]
)
def test_a_tables_headings_name_every_axis_and_never_overlap(scene):
    world = build_world(load_scene(scene))
    world.close()
    names, states = world.spec.action_names, world.abstraction
    values = np.random.default_rng(0).random((states.states, len(names)))
    table = TableFigure(TableView("Values", states, values, None, names), masked=False)
    with styled():
        table.draw(figure := StyledFigure(13, table.inches))
    renderer = FigureCanvasAgg(figure).get_renderer()

    texts = figure.axes[0].texts
    boxes = [text.get_window_extent(renderer).padded(-1) for text in texts]
    said = " ".join(" ".join(text.get_text() for text in texts).split())
    assert all(bins.parts or bins.axis.label in said for bins in states.axes)
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@pytest.mark.slow
def test_a_report_says_where_it_trained_and_where_it_was_tested(client, address, tmp_path):
    small = {"rows": 2, "columns": 3, "obstacles": 0, "step_limit": 4}
    run = robosim.train("grid", steps=400, settings=small, out=tmp_path, connect=address).stored

    figure = report_of(client, run, scene_for(run, None, {"as": "rover"}))

    titles = [axes.get_title("left") for axes in figure.axes]
    assert "engine" not in figure.get_suptitle()
    assert sum(", in bullet: " in title for title in titles) == 3


@pytest.mark.slow
def test_a_report_with_no_finished_episode_calls_its_test_a_test(address, tmp_path):
    figure = robosim.train("bandit", steps=320, out=tmp_path, connect=address).plot()

    titles = [axes.get_title("left") for axes in figure.axes]
    assert titles[0].startswith("Return in tests") and titles[1].endswith("of 10 arms")


@pytest.mark.slow
@pytest.mark.parametrize(("scene", "why"), [("bandit", "new arms"), ("tiger", "learns nothing")])
def test_a_report_says_why_its_curve_is_level(scene, why, address, tmp_path):
    figure = robosim.train(scene, out=tmp_path, connect=address).plot()

    assert why in figure.get_suptitle()
    mean = next(line for line in figure.axes[0].lines if "running mean" in line.get_label())
    assert (np.diff(mean.get_xdata()) > 0).all()

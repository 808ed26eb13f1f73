"""ROS maps and mazes, as savers, image editors and text editors leave them."""

import math

import numpy as np
import pytest
from PIL import Image

from robosim.errors import BadInput
from robosim.geometry import shapes
from robosim.kinds.grid.layout import plan_of, text_of
from robosim.planning import dynamic
from robosim.planning.model import Model
from robosim.world.floor.layouts import Layouts
from robosim.world.loader import load_scene, with_keys
from robosim.world.schemas import data_of, for_training, scene_from
from robosim.world.world import build_world

YAML = """image: lab.png
resolution: 0.05
origin: [-1.0, 2.0, 0.0]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
"""
HUMBLE = YAML.replace("0.196", "0.25")
ROOM = (0.5, 3.5, 3.0, 6.0)  # 30 pixels in from the origin, and 50 across


def room(width=110, height=110):
    pixels = np.full((height, width), 205, np.uint8)
    pixels[-81:-29, 29:81] = 0
    pixels[-80:-30, 30:80] = 254
    return pixels


@pytest.fixture
def saved(tmp_path):
    def save(image, text=YAML, name="lab.png", **options):
        image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
        image.save(tmp_path / name, **options)
        (tmp_path / "lab.yaml").write_text(text.replace("lab.png", name))
        return tmp_path / "lab.yaml"

    return save


def assert_is_the_room(scene):
    assert scene.map.counts() == {"free": 50 * 50, "occupied": 4 * 51, "unknown": 110**2 - 52**2}
    assert scene.bounds == pytest.approx(ROOM)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.196", "0.25\nmode: trinary"),
        ("0.196", "0"),
        ("0.196", "0.9"),
        ("lab.png", "/home/someone/ws/lab.png"),
        ("lab.png", "~someone/lab.png"),
        ("lab.png", "../maps/lab.png"),
        ("lab.png", "package://bot/maps/lab.png"),
        ("lab.png", r"C:\Users\Some One\Lab.PNG"),
        ("0.0]", "-nan]"),
        ("0.0]", ".NaN]"),
        ("0.0]", "-nan(ind)]"),
        ("0.0]", "0.0, 1.0]"),
        (", 0.0]", "]"),
        ("negate: 0", "negate: No\nmodel: burger\nrooms: {hall: [1, 2]}"),
        ("negate: 0", "negate:\t0.0\t# as saved"),
        ("image", "%YAML:1.0\n---\nimage"),
        ("negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n", ""),
    ],
)
def test_a_yaml_file_means_the_same_room(saved, old, new):
    assert_is_the_room(load_scene(saved(room(), YAML.replace(old, new))))


@pytest.mark.parametrize(
    ("mode", "name"),
    [("L", "a.pgm"), ("P", "a.png"), ("LA", "a.png"), ("RGB", "a.bmp"), ("P", "a.gif")],
)
def test_an_image_means_the_same_room(saved, mode, name):
    assert_is_the_room(load_scene(saved(Image.fromarray(room()).convert(mode), HUMBLE, name)))


def test_sixteen_bits_and_a_negative_mean_the_same_room(saved):
    assert_is_the_room(load_scene(saved(room().astype(np.uint16) * 257, HUMBLE)))
    assert_is_the_room(load_scene(saved(255 - room(), HUMBLE.replace("negate: 0", "negate: yes"))))


def test_what_is_erased_to_transparent_white_is_unknown(saved):
    outside = room() == 205
    white, alpha = np.where(outside, 255, room()), np.where(outside, 0, 255).astype(np.uint8)

    assert_is_the_room(load_scene(saved(np.dstack([white, alpha]))))
    assert_is_the_room(load_scene(saved(Image.fromarray(white).convert("P"), transparency=255)))


def test_a_jpegs_noise_makes_no_floor_outside(saved):
    scene = load_scene(saved(room(), HUMBLE, "lab.jpg", quality=75))

    assert scene.bounds == pytest.approx(ROOM)
    assert scene.map.counts()["free"] == pytest.approx(50 * 50, rel=0.03)


def test_a_large_border_is_cropped_and_the_room_stays_in_place(saved):
    pixels = room(4200, 4000)
    pixels[0, -1] = 254
    scene = load_scene(saved(pixels, YAML.replace("0.0]", f"{math.pi / 2}]")))

    assert scene.bounds == pytest.approx((-5.0, 3.5, -2.5, 6.0))
    assert scene.map.counts() == {"free": 2501, "occupied": 204, "unknown": pixels.size - 2705}


def test_far_specks_and_stray_rays_do_not_widen_the_bounds(saved):
    pixels = room(1000, 1000)
    pixels[-50, 80:400] = pixels[:4, :4] = pixels[:600:3, 200::3] = 254
    scene = load_scene(saved(pixels))

    assert scene.bounds == pytest.approx(ROOM)
    assert len(scene.walls()) < 20


def test_speckles_past_the_limit_of_boxes_are_closed(saved):
    pixels = np.full((500, 500), 254, np.uint8)
    pixels[50:450, 50:450] = 205
    pixels[51:449:2, 51:449:2] = 254

    walls = load_scene(saved(pixels)).walls()

    assert shapes.clearance(np.array([[0.0, 14.5], [11.5, 14.5]]), walls) == pytest.approx([1, 0])


def distances(scene):
    layouts, rng = Layouts(scene), np.random.default_rng(0)
    return np.array([math.dist(it.start[:2], it.goal) for it in map(layouts.draw, [rng] * 50)])


@pytest.mark.parametrize("radius", [0.06, 0.12, 0.6])
def test_goals_suit_the_room_that_this_robot_has(saved, radius):
    pixels = room(300, 110)
    pixels[46:64, 80:290] = 254  # a corridor of 10 m, for all but the largest robot
    stored = scene_from(data_of(load_scene(saved(pixels))))

    least = distances(with_keys(stored, {"robot": {"radius": radius}})).min()

    assert least >= 3 if radius < 0.2 else 0.25 < least < 1


def test_a_goal_distance_that_is_given_is_obeyed_or_refused(saved, tmp_path):
    small = load_scene(saved(room()))
    (tmp_path / "far.toml").write_text('extends = "arena"\nmap = "lab.yaml"\ngoal_distance = 3.0')

    assert distances(with_keys(small, {"goal_distance": 2.2})).min() >= 2.2
    for scene in (
        with_keys(small, {"goal_distance": 3.0}),
        for_training(with_keys(small, {"train": {"goal_distance": 3.0}})),
        load_scene(tmp_path / "far.toml"),
    ):
        with pytest.raises(BadInput, match="lower goal_distance"):
            Layouts(scene)


def test_a_robot_never_starts_at_its_goal(saved):
    with pytest.raises(BadInput, match=r"lower robot\.radius or goal_radius"):
        Layouts(load_scene(saved(room()), {"robot": {"radius": 1.0}, "goal_radius": 0.6}))


MAZE = "######\n#S #G#\n# ## #\n     #\n###   "


@pytest.mark.parametrize(
    "text",
    [
        MAZE,
        MAZE.rstrip(),
        "\n" + "".join(f"\t  {line.rstrip()}\n" for line in MAZE.split("\n")) + "  ",
        MAZE.replace("\n", "  \r\n") + "\r\n\r\n",
        "\n".join(" ".join(line) for line in MAZE.replace(" ", ".").split("\n")),
        MAZE.replace(" ", ".").replace("\n", "\n    "),
    ],
)
def test_a_maze_is_the_same_however_it_is_typed(tmp_path, text):
    (tmp_path / "maze.txt").write_bytes(text.encode("utf-8-sig"))
    (tmp_path / "named.toml").write_text('extends = "grid"\nlayout = "maze.txt"')
    scenes = [load_scene(tmp_path / name) for name in ("maze.txt", "named.toml")]
    (tmp_path / "maze.txt").unlink()

    for scene in (*scenes, load_scene("grid", {"layout": text})):
        assert text_of(plan_of(scene).letters) == "######\n#..#.#\n#.##.#\n.....#\n###..."
        model = Model.from_message(build_world(scene).model())
        assert dynamic.start_value(model, dynamic.value_iteration(model).values) == -7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "maze.txt: the file is empty"),
        ("####\n\n#S G", "line 2 is blank"),
        ("S\tG", "\\\\t"),
    ],
)
def test_a_bad_maze_names_its_cause(tmp_path, text, cause):
    (tmp_path / "maze.txt").write_text(text)

    with pytest.raises(BadInput, match=cause):
        build_world(load_scene("grid", {"layout": str(tmp_path / "maze.txt")}))


def test_a_scene_from_the_wire_names_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "maze.txt").write_text(MAZE)

    with pytest.raises(BadInput, match="line 1 has 'a'"):
        build_world(scene_from({"kind": "grid", "layout": "maze.txt"}))

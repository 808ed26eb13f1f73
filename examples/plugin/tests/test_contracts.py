"""Install the package, and then run `pytest tests` in its folder."""

from robosim.testing import check_feature, check_scene, check_sensor


def test_the_beam():
    check_scene("beam")
    check_scene("beam", {"gravity": 30, "tilt": 0.5})


def test_the_sonars():
    check_sensor("sonars", {"count": 3, "noise": 0.1})


def test_the_echo():
    check_feature("echo", {"towards": 0.6}, settings={"sensors.sonars": True})

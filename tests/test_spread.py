"""A world that is spread over processes answers exactly as one process does."""

import numpy as np
import pytest
from driving import wait_for
from serving import alive, serving

from robosim.client import codec
from robosim.client.connection import Client
from robosim.client.protocol import Refusal
from robosim.cores import cores
from robosim.errors import BadInput
from robosim.service.admission import part_sizes
from robosim.world.loader import load_scene

pytestmark = pytest.mark.skipif(cores() < 2, reason="nothing is spread over one core")


@pytest.fixture(scope="module")
def alone():
    with serving("--workers", 1) as service, Client(service.address, 120) as client:
        yield client


def story(client, scene, copies, settings, change):
    """Yield the replies to every request that a part of a world could get wrong."""
    rng = np.random.default_rng(0)
    with client.open(scene, copies, settings=settings, endings=True) as world:

        def steps(count, **more):
            for _ in range(count):
                yield world.step(rng.integers(world.spec.actions, size=copies), look=True, **more)

        yield {"spec": codec.encode({"spec": world.spec}, packed=True)}
        yield world.reset(3, first=5, stride=copies, repeat=3, figures=True)
        yield from steps(1, hold=[1, copies - 1])
        with pytest.raises(BadInput, match="start of an episode"):
            world.step([0] * copies, hold=[1, copies - 2])
        yield from steps(5)
        yield world.ask("edit", change=change)
        seeds = [None] * (copies // 2) + list(range(copies - copies // 2))  # all of the last part
        yield world.ask("reset", seeds=seeds, figures=True)
        yield from steps(6)
        yield {"image": world.render(copies - 1, 32, 32, final=True)}


@pytest.mark.parametrize(
    ("scene", "copies", "settings", "change"),
    [
        ("cartpole", 1025, {"time_limit": 0.1}, {"shove": 1.0}),
        pytest.param(
            "hexapod", 32, {"time_limit": 2}, {"broken_legs": [1]}, marks=pytest.mark.slow
        ),
        pytest.param("balancer", 128, {"time_limit": 0.2}, {"shove": 0.3}, marks=pytest.mark.slow),
        pytest.param(
            "arena", 64, {"time_limit": 1}, {"move": "goal", "to": [0, 0]}, marks=pytest.mark.slow
        ),
    ],
)
def test_replies_do_not_depend_on_the_workers(client, alone, scene, copies, settings, change):
    assert len(part_sizes(load_scene(scene), copies, cores())) > 1
    stories = (list(story(it, scene, copies, settings, change)) for it in (client, alone))
    for spread, whole in zip(*stories, strict=True):
        np.testing.assert_equal(spread | {"id": 0}, whole | {"id": 0})


def test_parts_are_even_and_never_too_small():
    scene = load_scene("hexapod")

    assert part_sizes(scene, 31, 8) == [31]
    assert part_sizes(scene, 100, 4) == [16, 32, 16, 36]
    assert part_sizes(load_scene("cliff"), 4096, 8) == [4096]


@pytest.mark.slow
def test_a_part_and_its_worker_end_together():
    with serving() as service, Client(service.address, 120) as client:

        def opened():
            before = set(service.family())
            world = client.open("cartpole", 1024)
            world.reset()
            return world, *sorted(set(service.family()) - before, key=lambda it: it.pid)[-2:]

        world, _, part = opened()
        part.kill()
        for _ in range(2):
            with pytest.raises(Refusal, match="died"):
                world.step([0] * 1024)
        _, worker, part = opened()
        worker.kill()
        wait_for(lambda: not alive(part))
        world, _, part = opened()
        world.close()
        assert not alive(part)

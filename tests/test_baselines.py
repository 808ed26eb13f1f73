"""Tests with a baseline in place of a run's controller, or of one learned part."""

import numpy as np
import pytest
from driving import ROOT, here

import robosim
from robosim.errors import BadInput

STORED = ROOT / "tests" / "stored"
ROOMS, TRAPS = STORED / "format-1" / "options-run", STORED / "format-2" / "traps-run"
BRIEF = {"engine": "equations", "time_limit": 6.0}


def test_a_straight_skill_that_is_alone_drives_as_the_straight_controller_does(address, tmp_path):
    settings = {**BRIEF, "primitives": False, "skills": {"seek": {"kind": "seek"}}}
    run = robosim.train(
        "arena", "options", steps=64, settings=settings, out=tmp_path, connect=address
    )

    part, whole = (run.evaluate(4, controller=it) for it in ("seek=straight", "straight"))

    assert part.each.score == pytest.approx(whole.each.score, rel=1e-4)
    assert (part.swapped, whole.controller) == ({"seek": "straight"}, "straight")
    assert part.mean_return != run.evaluate(4).mean_return


@pytest.mark.parametrize(
    ("swap", "table"),
    [("policy_over_options=random", "chooser"), ("doorways=random", "doorways")],
)
def test_a_swapped_table_has_no_say(address, swap, table):
    """This run interrupts options by their values, which would be one way to have a say."""
    run = robosim.load(ROOMS, connect=address)
    values = run.stored.progress.policy[table]

    def lengths(controller):
        return run.evaluate(8, settings={"step_limit": 60}, controller=controller).each.length

    learned, swapped = lengths(None), lengths(swap)
    values[:] = np.random.default_rng(0).random(values.shape)

    assert (lengths(swap) == swapped).all()
    assert (swapped != learned).any()


def test_a_skill_alone_needs_no_other(address):
    run = robosim.load(TRAPS, connect=address)

    def score():
        return run.evaluate(4, settings=BRIEF, controller="policy_over_options=seek").mean_return

    before = score()
    run.stored.progress.policy["wall"][:] = 0
    run.stored.progress.policy["chooser"][..., 1:] = 100

    assert score() == before


@pytest.mark.parametrize(
    ("run", "swap", "cause"),
    [
        (TRAPS, "policy-over-options=random", "did you mean 'policy_over_options'"),
        (TRAPS, "wall=straight", "choose from: random"),
        (TRAPS, "seek=", "choose from: random, straight"),
        (STORED / "format-1" / "arena-run", "q=random", "as with -c random"),
    ],
)
def test_what_cannot_be_swapped_is_refused(address, run, swap, cause):
    with pytest.raises(BadInput, match=cause):
        here("eval", run, "-c", swap, "--connect", address)

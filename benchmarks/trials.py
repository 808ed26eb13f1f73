"""What the learning benchmarks share: default runs on real services, tested on unseen episodes."""

import argparse
from collections.abc import Callable
from contextlib import chdir, suppress
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from robosim.client.access import Access


def success_rate(run, episodes, scene=None, **settings):
    """Each training seed gets other test episodes."""
    return tested(run, episodes, scene, **settings).success.mean()


def tested(run, episodes, scene=None, **settings):
    return run.evaluate(episodes, run.stored.plan.seed, scene=scene, settings=settings).each


def cpu_seconds():
    """Return the processor time of this process and its service, which other work disturbs less."""
    own, seconds = psutil.Process(), 0.0
    for process in (own, *own.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds


def show_rates(title, rates):
    each = " ".join(f"{100 * rate:.1f}" for rate in rates)
    print(f"{title}: {np.mean(rates):.1%} ({each})", flush=True)


def main(*parts: Callable) -> None:
    """Run the parts that the command line names, or all. Their run folders are thrown away."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", help=", ".join(named))
    with Access() as access, TemporaryDirectory() as scratch, chdir(scratch):
        for name in parser.parse_args().parts or named:
            named[name](access.client)

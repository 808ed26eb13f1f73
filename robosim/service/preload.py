"""Imported once by the process that forks the workers, so that each starts at once."""

import gc
from contextlib import suppress
from pkgutil import resolve_name

import robosim.service.pool  # noqa: F401
from robosim.physics.engine import NoPhysics, keep_one_ready
from robosim.worlds.kinds import WORLDS

for kind in ("rover", "cartpole", "grid"):
    resolve_name(WORLDS[kind])
with suppress(NoPhysics):
    keep_one_ready()

# Bullet answers in thousands of short-lived tuples, which would keep setting the collector off.
gc.freeze()
gc.set_threshold(20_000)

"""Imported once by the process that forks the workers, so that each starts at once."""

import atexit
import gc
import os
from contextlib import suppress

from numba.core.registry import cpu_target

import robosim.service.pool  # noqa: F401
from robosim.world.bullet import NoPhysics, keep_one_ready
from robosim.world.kind import kinds

WORLDS = [kind.World for kind in kinds().values() if kind.physical]
with suppress(NoPhysics):
    keep_one_ready()
cpu_target.target_context.refresh()  # 50 MB that every worker with compiled code would load

# Bullet answers in thousands of short-lived tuples, which would keep setting the collector off.
gc.freeze()
gc.set_threshold(20_000)

atexit.register(os._exit, 0)  # there is nothing to save, and unloading all this would be slow

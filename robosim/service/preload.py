"""Imported once by the process that forks the workers, so that each starts at once."""

import atexit
import gc
import os
from contextlib import suppress

# Importing makes many objects, and Bullet answers in thousands of short-lived tuples. Either would
# keep setting the collector off.
gc.set_threshold(20_000)
# ruff: noqa: E402

from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

import robosim.service.worker  # noqa: F401
from robosim.world.bullet import NoPhysics, keep_one_ready
from robosim.world.kind import kinds

WORLDS = [kind.World for kind in kinds().values() if kind.physical]
with suppress(NoPhysics):
    keep_one_ready()
if os.environ.get("ROBOSIM_PRIVATE"):  # load only what cached machine code needs
    rtsys.initialize(cpu_target.target_context)
    import numba.np.arrayobj  # noqa: F401
else:  # and otherwise the whole compiler, or each of a class's workers might load its 50 MB
    cpu_target.target_context.refresh()
gc.freeze()

atexit.register(os._exit, 0)  # there is nothing to save, and unloading all this would be slow

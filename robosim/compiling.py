"""The decorators that compile a function with numba.

numba's own cache watches only a function's own file, though the machine code also holds every
function that it calls and every constant that it reads. This cache is keyed by those as well.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

# A user's code is never cached: what runs need not be on disk, and a cache beside it is untrusted.
CACHED_PACKAGES = ("robosim", "robosim_controllers")

inlined = numba.njit(inline="always", error_model="numpy")


def compiled(
    function: Callable | None = None, *, fastmath: bool = False, allocates: bool = True
) -> Any:
    """Compile a function at its first call, and keep the code wherever a cache can be written.

    One that makes no array need not count references, which can take half of a tight loop's time.
    A user's copy of such a function still counts them, so that it may be changed to use any numpy.
    """
    if function is None:
        return partial(compiled, fastmath=fastmath, allocates=allocates)
    bundled = str(function.__module__).partition(".")[0] in CACHED_PACKAGES
    options: Any = {"error_model": "numpy", "fastmath": fastmath, "_nrt": allocates or not bundled}
    dispatcher = numba.njit(**options)(function)
    if bundled:
        with suppress(RuntimeError):  # no folder is writable
            dispatcher._cache = _Cache(function, dispatcher)
    return dispatcher


class _Cache(FunctionCache):
    def __init__(self, function: Callable, dispatcher: Dispatcher) -> None:
        super().__init__(function)
        self._dispatcher = dispatcher

    def _index_key(self, signature: Any, codegen: Any) -> tuple:
        tuples = [getattr(argument, "fields", ()) for argument in signature]
        facts = repr([tuples, *_facts(self._dispatcher, (), set())])
        return *super()._index_key(signature, codegen), hashlib.sha256(facts.encode()).hexdigest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load machine code, which needs only numba's runtime.

        numba's own method first imports its whole compiler, and scipy with it, which takes a third
        of a short command's time. A compile still does that for itself.
        """
        rtsys.initialize(context)
        try:
            with self._guard_against_spurious_io_errors():
                return self._load_overload(signature, context)
        except (ImportError, AttributeError):  # the index names a type that has since moved
            self.flush()
        return None

    def _guard_against_spurious_io_errors(self) -> Any:
        return suppress(OSError)  # such as a full disk, which only costs a compile


def _facts(thing: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[Any]:
    """Yield all that the compiler takes from a thing. `names` are those that its reader uses."""
    if isinstance(thing, Dispatcher) and thing not in seen:
        seen.add(thing)
        function = thing.py_func
        names = tuple(names_in(function.__code__))
        read = [function.__globals__.get(name) for name in names]
        read += [cell.cell_contents for cell in function.__closure__ or ()]
        yield sorted(thing.targetoptions.items())
        yield from _facts((function.__code__, function.__defaults__, *read), names, seen)
    elif isinstance(thing, CodeType):
        yield thing.co_code, thing.co_names, thing.co_varnames
        yield from _facts(thing.co_consts, names, seen)
    elif isinstance(thing, ModuleType) and (thing, names) not in seen:
        seen.add((thing, names))
        if thing.__name__.partition(".")[0] in CACHED_PACKAGES:
            yield from _facts(tuple(map(vars(thing).get, names)), names, seen)
    elif isinstance(thing, tuple):
        yield len(thing), getattr(thing, "_fields", ())
        for part in thing:
            yield from _facts(part, names, seen)
    elif isinstance(thing, np.ndarray):
        yield thing.dtype, thing.shape, thing.tobytes()
    elif isinstance(thing, type):
        yield thing.__name__, getattr(thing, "_fields", ())
    elif thing is None or np.isscalar(thing):
        yield thing


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)

"""Names all that is installed."""

from collections.abc import Callable, Iterable

from robosim import plugins
from robosim.api.console import columns, say
from robosim.api.results import Result
from robosim.errors import Failure
from robosim.learning.controller import Controller
from robosim.studies.schema import STUDIES
from robosim.world.files import read_toml
from robosim.world.kind import Kind
from robosim.world.loader import catalogue, load_scene


def listing() -> Result:
    """List the scenes, studies and plug-ins. A broken one names its cause, and is left out."""

    def parts(what: str, base: type | None = None) -> dict[str, str]:
        return _described(plugins.names(what), lambda it: plugins.load(what, it, base).__doc__)

    studies = sorted(STUDIES.glob("*.toml"))
    sections = {
        "scenes": _described(catalogue(), lambda name: load_scene(name).description),
        "controllers": parts("controller", Controller),
        "studies": {path.stem: read_toml(path).get("description", "") for path in studies},
        "kinds": parts("kind", Kind),
        **{
            f"{what}s": parts(what) for what in plugins.GROUPS if what not in ("controller", "kind")
        },
    }
    words = [f"{title.title()}\n{columns([*it.items()])}" for title, it in sections.items() if it]
    words.append("`robosim explain NAME` gives the keys of a scene or a part.")
    return Result({title: [*it] for title, it in sections.items()}, "\n\n".join(words))


def _described(names: Iterable[str], describe: Callable[[str], str | None]) -> dict[str, str]:
    found = {}
    for name in names:
        try:
            found[name] = (describe(name) or "").partition("\n")[0]
        except Failure as error:
            say(f"robosim: {error}")
    return found

from robosim.cli import options
from robosim.cli.output import columns, report, say
from robosim.errors import Failure


def listing(as_json: options.Json = False) -> None:
    """List the scenes, controllers and studies."""
    from robosim import plugins
    from robosim.learning.catalogue import find_controller
    from robosim.world.files import read_toml
    from robosim.world.loader import BUNDLED, catalogue, load_scene

    controllers = {}
    for name in plugins.names("controller"):
        try:
            controllers[name] = (find_controller(name).__doc__ or "").partition("\n")[0]
        except Failure as error:
            say(f"robosim: {error}")
    studies = sorted((BUNDLED / "studies").glob("*.toml"))
    sections = {
        "scenes": {name: load_scene(name).description for name in catalogue()},
        "controllers": controllers,
        "studies": {path.stem: read_toml(path).get("description", "") for path in studies},
    }
    words = [f"{title.title()}\n{columns([*it.items()])}" for title, it in sections.items() if it]
    report({title: [*it] for title, it in sections.items()}, "\n\n".join(words), as_json)

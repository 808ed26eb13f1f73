from robosim.cli import options
from robosim.cli.output import columns, report


def listing(as_json: options.Json = False) -> None:
    """List the scenes, controllers and studies."""
    from robosim.learning.catalogue import installed
    from robosim.scene.files import read_toml
    from robosim.scene.load import BUNDLED, catalogue, load_scene

    studies = sorted((BUNDLED / "studies").glob("*.toml"))
    sections = {
        "scenes": {name: load_scene(name).description for name in catalogue()},
        "controllers": {
            name: (controller.__doc__ or "").partition("\n")[0]
            for name, controller in sorted(installed().items())
        },
        "studies": {path.stem: read_toml(path).get("description", "") for path in studies},
    }
    words = [f"{title.title()}\n{columns([*it.items()])}" for title, it in sections.items() if it]
    report({title: [*it] for title, it in sections.items()}, "\n\n".join(words), as_json)

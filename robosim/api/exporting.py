"""Writes a run's policy to a file, once it has been seen to choose as the run does."""

import zlib
from pathlib import Path

from robosim.api.results import Result
from robosim.client.connection import Client
from robosim.errors import BadInput, about
from robosim.export import agreement
from robosim.export.header import header_of
from robosim.export.policy import policy_of
from robosim.export.python import module_of
from robosim.export.standalone import Tried, Unknown
from robosim.runs.folder import StoredRun
from robosim.runs.writing import replacing
from robosim.text import one_line

COMMENTS = {".py": "#", ".h": "//"}
CHECKED_STEPS = 500


def export(client: Client, run: StoredRun, path: Path, overwrite: bool) -> Result:
    if (suffix := path.suffix.lower()) not in COMMENTS:
        raise BadInput(f"--out {path}: give a name that ends in .py for Python, or in .h for C")
    if path.exists() and not (overwrite or _is_export(path)):
        raise BadInput(
            f"--out {path}: it exists, and is not an unchanged export; choose another name, or add "
            "--overwrite"
        )
    plan = run.plan
    origin = f"{Path(plan.name).name} on {plan.scene.name}, {run.progress.steps:,} steps"
    with about(f"{run.folder} cannot be exported"):
        policy = policy_of(client, run)
        module = module_of(policy, origin)
        text = header_of(policy, origin) if suffix == ".h" else module
        names: dict = {"__name__": __name__}
        exec(module, names)
        masked = isinstance(policy.mask, Tried | Unknown)
        drives = "policy_drive(" in text if suffix == ".h" else hasattr(policy, "drive")
        choices = agreement.recorded(client, run, CHECKED_STEPS)
        counts = [agreement.differences(names["Policy"], choices, masked)]
        compiler = agreement.working_compiler() if suffix == ".h" and choices else None
        if compiler:
            counts.append(agreement.differences_in_c(compiler, text, policy, choices))
        if compiler and drives:
            counts.append(agreement.driving_differences_in_c(compiler, text, policy, choices))
        if (count := max(counts)) > 1:  # rounding may tip one choice
            raise BadInput(
                f"the file would choose otherwise than the run, in {count} of {len(choices)} steps"
            )
    with replacing(path.resolve()) as draft:
        draft.write_bytes(text.encode() + _seal(text.encode(), suffix))
    facts = {"file": str(path), "dt": policy.dt, "needs": list(policy.needs), "drives": drives}
    facts["checked"] = bool(choices) and (suffix == ".py" or compiler is not None)
    words = f"The policy is in {path}. It reads {one_line(', '.join(policy.needs), 200)}"
    words += f", every {policy.dt:g} s." if policy.dt else "."
    if compiler:
        words += (
            f"\nCompiled with {compiler[0]}, it chose as the run does in "
            f"{len(choices) - count} of {len(choices)} test steps."
        )
    elif not choices:
        words += "\nIt was not checked against the run, since that would move a real body."
    elif suffix == ".h":
        words += (
            "\nThe C could not be checked against the run, because no C compiler works here. To "
            "check it, install gcc or clang, or name one in CC, and export again."
        )
    if masked:
        words += "\nIt learned with its environment's mask, so give that to `act` as `allowed`."
    return Result(facts, words)


def _seal(content: bytes, suffix: str) -> bytes:
    words = (
        f"robosim export replaces this file only while its checksum is {zlib.crc32(content):08x}"
    )
    return f"\n\n{COMMENTS[suffix]} {words}.\n".encode()


def _is_export(path: Path) -> bool:
    content, suffix = path.read_bytes() if path.is_file() else b"", path.suffix.lower()
    body = content[: -len(_seal(b"", suffix))]
    return content == body + _seal(body, suffix)

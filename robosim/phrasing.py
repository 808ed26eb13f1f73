"""Puts messages in Python's terms, unless a command is running.

Errors and advice are written once, as the manual has them: with flags and commands. The Python API
names its functions after the commands and its arguments after the flags, so the rest is grammar.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

AT_SHELL = "ROBOSIM_AT_SHELL"  # in the environment, so that a command's own processes agree with it

COMMANDS = "train|eval|watch|film|record|show|solve|study|check-rig|check|contest|join|explain|list"
COMMANDS += "|export|play|node|bridge|sketch|rehearse|keygen|serve"
METHODS = {"film", "export", "play"}  # of a run
FUNCTIONS = {"eval": "evaluate", "check-rig": "check_rig"}
KEYWORDS = {"c": "controller", "set": "settings", "client": "clients", "games": "count"}
CALLS = {"against": "play_against", "check": "play_every_game"}  # flags that are methods
SWITCHES = {"resume", "overwrite", "physical", "watch", "browser", "gui", "lockstep", "network"}

_FLAG = r"(?:--[a-z]+(?:-[a-z]+)*|-c)(?![\w=-])"
_WORD = r"""(?:'[^'\n]*'|"[^"\n]*"|[^\s`'"();,]|,(?=\w))+(?<![.:])"""
_PHRASES = re.compile(
    rf"""
    (?P<foreign>`(?!robosim\ |-)[^`\n]*`|dask\ worker.*)  # another program's command
    | (?P<quote>`)?(?<![\w/-])robosim\ (?P<command>{COMMANDS})(?![\w-])
      (?P<words>(?:\ {_WORD})*)(?(quote)`)
    | ^(?P<subject>--out|--reuse|--keys|--scenes|-c)\ (?P<path>[^\n;]+?)(?=:\ )
    | (?<![^\s`(])(?P<flag>{_FLAG})(?:\ (?!-)(?P<next>{_WORD})(?P<colon>(?=:))?)?
    """,
    re.VERBOSE,
)


@contextmanager
def at_shell() -> Iterator[None]:
    """Leave the block's messages as they are written."""
    already, os.environ[AT_SHELL] = AT_SHELL in os.environ, "1"
    try:
        yield
    finally:
        if not already:
            del os.environ[AT_SHELL]


def phrased(message: str) -> str:
    """Return a message for whoever reads it. In Python, `--steps 80` is `steps=80`."""
    return message if AT_SHELL in os.environ else _PHRASES.sub(_in_python, message)


def _in_python(found: re.Match[str]) -> str:
    if found["foreign"]:
        return found[0]
    if found["command"]:
        quote = found["quote"] or ""
        return quote + _call(found["command"], found["words"]) + quote
    if found["subject"]:
        return _argument(found["subject"], found["path"])
    flag, word = found["flag"], found["next"]
    if word and _takes_value(flag) and (found["colon"] is not None or _is_value(flag, word)):
        return _argument(flag, *_split(word))
    return _argument(flag) + (f" {word}" if word else "")


def _call(command: str, line: str) -> str:
    words, arguments = _split(line), []
    while words:
        if not re.fullmatch(_FLAG, word := words.pop(0)):
            arguments.append(_text(word))
        elif words and _takes_value(word):
            arguments.append(_argument(word, words.pop(0)))
        else:
            arguments.append(_argument(word))
    if command in METHODS:
        run = f"robosim.load({arguments.pop(0)})" if arguments else "run"
        return f"{run}.{command}({', '.join(arguments)})"
    return f"robosim.{FUNCTIONS.get(command, command)}({', '.join(arguments)})"


def _argument(flag: str, value: str | None = None) -> str:
    name = flag.lstrip("-").replace("-", "_")
    keyword = KEYWORDS.get(name, name)
    if name in CALLS:
        return f"{CALLS[name]}({_text(value) if value else ''})"
    if name.startswith("no_"):
        return f"{name.removeprefix('no_')}=False"
    if name in SWITCHES:
        return f"{name}=True"
    if value is None:
        return f"`{keyword}`"
    if keyword == "settings":
        key, equals, text = value.partition("=")
        return (
            f"settings={{{_text(key)}: {_literal(text)}}}" if equals else f"settings[{_text(key)}]"
        )
    return f"clients=[{_text(value)}]" if keyword == "clients" else f"{keyword}={_literal(value)}"


def _takes_value(flag: str) -> bool:
    return flag.lstrip("-") not in {*SWITCHES, "check"} and not flag.startswith("--no-")


def _is_value(flag: str, word: str) -> bool:
    """Tell a flag's value from the next word of the sentence."""
    return word != "out" if flag in ("-c", "--set") else not re.fullmatch("[a-z]+", word)


def _literal(value: str) -> str:
    if value in ("true", "false"):
        return value.title()
    return value if re.fullmatch(r"-?\d+(\.\d+)?(e[-+]?\d+)?|\[.*\]|…", value) else _text(value)


def _text(value: str) -> str:
    """A word in capitals, such as FILE, stands for whatever the reader puts there."""
    return value if re.fullmatch("[A-Z]+", value) else json.dumps(value, ensure_ascii=False)


def _split(line: str) -> list[str]:
    """Undo either shell's quotation marks, and keep the backslashes of a path on Windows."""
    if '^"' in line:  # the word has been hidden from cmd, by a caret before each of its signs
        line = re.sub(r"\^(.)", r"\1", line)
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""
    return [*words]

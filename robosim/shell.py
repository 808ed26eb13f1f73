"""The user's shell, which on Windows is cmd: how it reads a command, and what it is sent."""

import glob
import io
import re
import shlex
import sys


def command_line(*words: object) -> str:
    """Return a line that, pasted into the shell, gives a program exactly these words."""
    quote = _quote_for_cmd if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(word)) for word in words)


def _quote_for_cmd(word: str) -> str:
    """Quote a word twice over: for cmd, and for the C library that then splits the line."""
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    # The library takes backslashes as escapes only before a quotation mark, such as the last.
    quoted = '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', r"\"") + '"'
    if '"' in word or "%" in word:  # quotation marks do not hide these from cmd, but carets do
        return re.sub(r'["%:^&|<>()]', r"^\g<0>", quoted)
    return quoted


def split_command(line: str) -> list[str]:
    """Return a command's words. On Windows, backslashes and apostrophes are parts of paths."""
    reader = shlex.shlex(line, posix=True)
    reader.whitespace_split, reader.commenters = True, ""
    if sys.platform == "win32":
        reader.quotes, reader.escape = '"', ""
    return list(reader)


def arguments() -> list[str]:
    """Return this program's arguments. cmd leaves it to us to expand a pattern such as runs/*.

    The parser's own way would also take brackets for patterns, and $NAME or %NAME% for variables.
    """
    words = []
    for word in sys.argv[1:]:
        is_pattern = sys.platform == "win32" and "*" in word
        found = glob.glob(word.replace("[", "[[]")) if is_pattern else []  # noqa: PTH207
        words += sorted(found) or [word]
    return words


def prepare_output() -> None:
    """Let any sign be printed. Windows would write to a pipe in a code page that has no − or λ."""
    encoding = "utf-8" if sys.platform == "win32" else None
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")

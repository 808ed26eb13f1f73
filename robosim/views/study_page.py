"""report.html: one page with no script, that needs no other file."""

import base64
import html
from collections import Counter
from pathlib import Path

from robosim.runs.atomic import replacing
from robosim.studies.answers import Answer
from robosim.studies.bootstrap import FEWEST_SEEDS
from robosim.studies.findings import Findings
from robosim.studies.wording import Cell, Table
from robosim.text import printable
from robosim.views.study_figures import StudyFigures

INTERVALS = (
    "Bands, bars and small print are 95% bootstrap intervals over seeds. A difference is within "
    "the noise if its own interval includes 0; no allowance is made for many comparisons."
)
NO_INTERVALS = f"It takes {FEWEST_SEEDS} seeds to give an interval, so any difference may be luck."
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #242933; background: white;
       max-width: 62rem; margin: 2.5rem auto; padding: 0 1.2rem; overflow-wrap: break-word }
h1 { margin-bottom: .2rem }
h2 { margin: 2.8rem 0 .3rem; padding-top: 1.2rem; border-top: 1px solid #dde1e7 }
h3 { margin: 1.6rem 0 .2rem; font-size: 1rem }
p { margin: .35rem 0 }
nav a { margin-right: 1rem; color: #2f6fde; text-decoration: none }
img { width: 100%; margin-top: 1rem }
.method, small { color: #5d6675 }
.failed { background: #fdf0ef; border-left: 4px solid #d64541; padding: .4rem 1rem; margin: 1rem 0 }
.scroll { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-size: .92rem;
        font-variant-numeric: tabular-nums }
th, td { padding: .35rem .6rem; text-align: right; vertical-align: top;
         border-bottom: 1px solid #eceef1 }
th { color: #5d6675; font-weight: 600; vertical-align: bottom }
td:first-child { text-align: left; min-width: 10rem }
#settings ~ div :is(td, th) { text-align: left }
td small { display: block; white-space: nowrap }
"""


def write_page(folder: Path, findings: Findings, answers: list[Answer]) -> Path:
    """Write the report, and its figures as files of their own too."""
    study, figures, pictures = findings.study, StudyFigures(findings), folder / "figures"
    pictures.mkdir(exist_ok=True)
    finished = sum(len(runs.seeds) for runs in findings.cases)
    parts = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<title>{_text(study.name)}</title>\n<link rel="icon" href="data:,">',
        f"<style>{STYLE}</style>\n<h1>{_text(study.name)}</h1>",
        f"<p>{_text(study.description)}</p>",
        f'<p class="method">Runs: {finished:,}. Seeds for each case: {study.seeds:,}. '
        f"{INTERVALS if study.seeds >= FEWEST_SEEDS else NO_INTERVALS}</p>",
        *(f'<p class="method">{_text(line)}</p>' for line in engines_in(findings)),
        "<nav>" + " ".join(f'<a href="#{it.name}">{it.name}</a>' for it in answers) + "</nav>",
        *(f'<p class="failed">{_text(line)}</p>' for line in failures(findings)),
    ]
    for answer in answers:
        parts.append(f'<h2 id="{answer.name}">{_text(answer.heading)}</h2>')
        parts.append(f'<p class="method">{_text(answer.method)}</p>')
        for path in figures.write(pictures, answer.name):
            source = f"data:image/svg+xml;base64,{base64.b64encode(path.read_bytes()).decode()}"
            parts.append(f'<img alt="{_text(answer.heading)}" src="{source}">')
        parts += map(_table, answer.tables)
    with replacing(folder / "report.html") as draft:
        draft.write_text("\n".join([*parts, "</html>\n"]), encoding="utf-8")
    return folder / "report.html"


def engines_in(findings: Findings) -> list[str]:
    names = {engine: None for runs in findings.cases for engine in runs.case.engines.values()}
    return [f"Engine: {', '.join(names)}."] if names else []


def failures(findings: Findings) -> list[str]:
    return [
        f"{count:,} of {findings.study.seeds:,} runs of {runs.case.label} on {runs.case.problem} "
        f"failed: {reason}"
        for runs in findings.cases
        for reason, count in Counter(runs.failures.values()).items()
    ]


def _text(text: str) -> str:
    return html.escape(printable(text))


def _table(table: Table) -> str:
    verdict = "".join(f"<p>{_text(line)}</p>" for line in table.verdict.split("\n") if line)
    head = "".join(f"<th>{_text(column)}</th>" for column in table.columns)
    body = "\n".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in table.rows)
    return (
        f"<h3>{_text(table.title)}</h3>{verdict}\n"
        f'<div class="scroll"><table><tr>{head}</tr>\n{body}</table></div>'
    )


def _cell(cell: Cell) -> str:
    interval = f" <small>{_text(cell.interval)}</small>" if cell.interval else ""
    return f"<td>{_text(cell.text)}{interval}</td>"

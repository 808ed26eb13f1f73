"""Variants of one scene: its entries in a study, and the values of its varied keys."""

from collections import defaultdict

from robosim.arrays import Data
from robosim.studies.cases import shown
from robosim.studies.findings import Problem
from robosim.studies.wording import NOTHING, Cell, Table
from robosim.world.schemas import data_of


def side_by_side(problems: list[Problem], tables: list[Table]) -> list[Table]:
    """Given a table for each problem, return one for each scene."""
    scenes = defaultdict(list)
    for problem, table in zip(problems, tables, strict=True):
        scenes[problem.cases[0].case.source].append((problem, table))
    return [_joined(variants) for variants in scenes.values()]


def own_worlds(problem: Problem) -> list[Data]:
    """Return, for each contender on show, the scene keys in which they do not all agree."""
    worlds = []
    for runs in problem.shown:
        keys = data_of(runs.case.plan.scene)
        keys |= {f"train.{key}": it for key, it in keys.pop("train", {}).items() if key in keys}
        worlds.append({key: it for key, it in keys.items() if "abstraction" not in key})
    return [
        {key: it for key, it in world.items() if any(other.get(key) != it for other in worlds)}
        for world in worlds
    ]


def _joined(variants: list[tuple[Problem, Table]]) -> Table:
    if len(variants) == 1:
        return variants[0][1]
    cases = [problem.cases[0].case for problem, _ in variants]
    title, names = cases[0].plan.scene.name, [case.problem for case in cases]
    if len({case.scene for case in cases}) == 1:
        title, names = cases[0].scene, [shown(case.world)[1:-1] for case in cases]
    columns = list(dict.fromkeys(column for _, table in variants for column in table.columns))
    rows, verdicts = [], []
    for name, (_, table) in zip(names, variants, strict=True):
        verdicts += [f"{name}: {line}" for line in table.verdict.split("\n") if line]
        for row in table.rows:
            cells = dict(zip(table.columns, row, strict=True))
            cells[""] = Cell(f"{name}: {row[0].text}")
            rows.append([cells.get(column, Cell(NOTHING)) for column in columns])
    return Table(title, "\n".join(verdicts), columns, rows)

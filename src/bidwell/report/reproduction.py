"""What `bidwell reproduce` found: in the terminal, as a page, and as CSV files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bidwell.experiments.findings import Findings
from bidwell.experiments.reproduce import Reproduction, tables
from bidwell.problem.files import write_atomically
from bidwell.report.curves import chart_of
from bidwell.report.page import Section, write_page
from bidwell.report.text import Grid, amount, print_parts

PRINTED = ("strategy", "market", "reward", "roi", "residual")
HOW_TO_READ = (
    "Every verdict is computed from the runs on this page. Strategies meet the same draws. Rewards in tables "
    "are means per round; bands and intervals are 95%, over seeds. The camera above a figure saves it as SVG."
)


def print_reproduction(found: Reproduction) -> None:
    for experiment, findings in found.items():
        brief = [{key: row.get(key) for key in PRINTED} for row in findings.rows]
        verdicts = [f"{_verdict(claim.held)}: {claim.text} {claim.evidence}" for claim in findings.claims]
        print_parts(f"{experiment.name}: {experiment.title}", _grid(brief), *verdicts, "")


def write_reproduction(found: Reproduction, folder: Path) -> Path:
    for name, table in tables(found):
        write_atomically(folder / name, table.write_csv().encode())
    tally = [
        [experiment.name, experiment.title, f"{sum(c.held for c in each.claims)} of {len(each.claims)}"]
        for experiment, each in found.items()
    ]
    sections = [Section("", [HOW_TO_READ], [Grid(["Experiment", "", "Claims that held"], tally, (0, 1))])]
    sections += [
        _section(f"{experiment.name}: {experiment.title}", each) for experiment, each in found.items()
    ]
    write_page("The papers, reproduced", sections, folder / "report.html")
    return folder / "report.html"


def _section(heading: str, findings: Findings) -> Section:
    claims = [[claim.text, _verdict(claim.held), claim.evidence] for claim in findings.claims]
    grids = [Grid(["Claim", "Here", "Evidence"], claims, (0, 1, 2)), _grid(findings.rows)]
    charts = [chart_of(figure) for figure in findings.figures]
    return Section(heading, findings.notes, [grid for grid in grids if grid.rows], charts)


def _verdict(held: bool) -> str:
    return "Held" if held else "DID NOT HOLD"


def _grid(rows: Sequence[dict[str, Any]]) -> Grid:
    keys = list(dict.fromkeys(key for row in rows for key, cell in row.items() if cell is not None))
    words = [i for i, key in enumerate(keys) if any(isinstance(row.get(key), str) for row in rows)]
    cells = dict.fromkeys(tuple(_cell(row.get(key)) for key in keys) for row in rows)
    return Grid([key.replace("_", " ") for key in keys], list(cells), words)


def _cell(cell: Any) -> str:
    return amount(cell) if cell is None or isinstance(cell, float) else str(cell)

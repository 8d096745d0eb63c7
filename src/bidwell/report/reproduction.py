"""What `bidwell reproduce` found: in the terminal, as a page, and as CSV files."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

from bidwell.experiments.findings import OURS, PAPER, Claim, Experiment, Findings
from bidwell.experiments.reproduce import Reproduction, tables
from bidwell.problem.files import write_atomically
from bidwell.report.curves import chart_of
from bidwell.report.page import Section, write_page
from bidwell.report.sheets import as_csv
from bidwell.report.text import Grid, amount, print_parts

Row: TypeAlias = dict[str, Any]

OWNERS = {PAPER: "The paper's claims", OURS: "Our further checks"}
SETTINGS = ("guard", "feedback", "tuning")
PRINTED = {"strategy", "market", "tuning", "reward", "roi", "metric", "exponent", "bound"}
PRINTED |= {"benchmark", "regret_per_round", "residual_per_round"}
SAID_ONCE = ("market", "benchmark", "source", "against", "seeds")  # Above the table, if all its rows agree.
HEADERS = {"reward": "reward per round", "reward_error": "±"}
HOW_TO_READ = (
    "Every verdict is computed from the runs on this page. Strategies meet the same draws. Numbers are means "
    "over seeds, of a run's total unless they say per round; ±, bands and intervals are 95%. The camera "
    "beside a figure saves it as SVG."
)


def print_findings(experiment: Experiment, findings: Findings) -> None:
    print_parts(f"{experiment.name}: {experiment.title}", "")
    for parts in _captioned_grids(
        [{key: row[key] for key in row if key in PRINTED} for row in findings.rows]
    ):
        print_parts(*parts)
    for whose, owner in OWNERS.items():
        if claims := _claims(findings, whose):
            verdicts = (f"{_verdict(claim)}: {claim.text} {claim.evidence}" for claim in claims)
            print_parts(f"{owner}: {_tally(claims)} held", *verdicts, "")


def write_reproduction(found: Reproduction, folder: Path) -> Path:
    for name, table in tables(found):
        write_atomically(folder / name, as_csv(table))
    tallies = [
        [experiment.name, experiment.title, *(_tally(_claims(findings, whose)) for whose in OWNERS)]
        for experiment, findings in found.items()
    ]
    headers = ["Experiment", "", *(f"{owner} that held" for owner in OWNERS.values())]
    sections = [Section("", [HOW_TO_READ], [Grid(headers, tallies, (0, 1))])]
    sections += [section for each in found.items() for section in _sections(*each)]
    write_page("The papers, reproduced", sections, folder / "report.html")
    return folder / "report.html"


def _sections(experiment: Experiment, findings: Findings) -> Iterator[Section]:
    yield Section(f"{experiment.name}: {experiment.title}", findings.notes)
    for whose, owner in OWNERS.items():
        if rows := [[claim.text, _verdict(claim), claim.evidence] for claim in _claims(findings, whose)]:
            yield Section(grids=[Grid([owner, "Here", "Evidence"], rows, (0, 1, 2))])
    for caption, grid in _captioned_grids([_with_error(row) for row in findings.rows]):
        yield Section("", [caption], [grid])
    yield Section(charts=[chart_of(figure) for figure in findings.figures])


def _claims(findings: Findings, whose: str) -> list[Claim]:
    return [claim for claim in findings.claims if claim.whose == whose]


def _tally(claims: Sequence[Claim]) -> str:
    return f"{sum(claim.held for claim in claims)} of {len(claims)}" if claims else "–"


def _verdict(claim: Claim) -> str:
    return "Held" if claim.held else "DID NOT HOLD"


def _with_error(row: Row) -> Row:
    """One column for the reward's interval, in place of two."""
    narrow = {("reward_error" if key == "reward_low" else key): cell for key, cell in row.items()}
    if "reward_high" in narrow:
        narrow["reward_error"] = narrow.pop("reward_high") - row["reward"]
    return narrow


def _captioned_grids(rows: Sequence[Row]) -> Iterator[tuple[str, Grid]]:
    """A caption and a table of numbers for each market, and then one of the settings behind them all."""
    for _, group in groupby(rows, lambda row: row["market"]):
        block = list(group)
        keys = [key for key in max(block, key=len) if any(row.get(key) is not None for row in block)]
        once = [key for key in SAID_ONCE if key in keys and len({row[key] for row in block}) == 1]
        caption = "; ".join(f"{key}: {block[0][key]}" for key in once)
        yield caption, _grid(block, [key for key in keys if key not in (*once, *SETTINGS)])
    yield "Settings", _grid(rows, [key for key in ("strategy", *SETTINGS) if key in rows[0]])


def _grid(rows: Sequence[Row], keys: Sequence[str]) -> Grid:
    words = [i for i, key in enumerate(keys) if any(isinstance(row.get(key), str) for row in rows)]
    cells = dict.fromkeys(tuple(_cell(row.get(key)) for key in keys) for row in rows)
    return Grid([HEADERS.get(key, key.replace("_", " ")) for key in keys], list(cells), words)


def _cell(cell: Any) -> str:
    return amount(cell) if cell is None or isinstance(cell, float) else str(cell)

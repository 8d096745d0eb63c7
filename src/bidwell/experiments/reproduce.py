"""Choosing experiments by name, and their findings as a document and as tables."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from bidwell.experiments import listed
from bidwell.experiments.findings import Experiment, Findings
from bidwell.problem.errors import check_choice

Reproduction: TypeAlias = dict[Experiment, Findings]


def choose_experiments(names: Sequence[str] = ()) -> list[Experiment]:
    """The named experiments; by default, all."""
    known = {experiment.name: experiment for experiment in listed("EXPERIMENTS")}
    for name in names:
        check_choice("an experiment", name, sorted(known))
    return [known[name] for name in dict.fromkeys(names or sorted(known))]


def document(found: Reproduction) -> dict[str, list[dict[str, Any]]]:
    """What `--json` prints."""
    parts: dict[str, list[dict[str, Any]]] = {"rows": [], "claims": [], "notes": []}
    for experiment, findings in found.items():
        label = {"experiment": experiment.name}
        parts["rows"] += [label | {key: _plain(cell) for key, cell in row.items()} for row in findings.rows]
        parts["claims"] += [
            label
            | {"whose": each.whose, "claim": each.text, "held": bool(each.held), "evidence": each.evidence}
            for each in findings.claims
        ]
        parts["notes"] += [label | {"note": note} for note in findings.notes]
    return parts


def _plain(cell: Any) -> Any:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def tables(found: Reproduction) -> Iterator[tuple[str, pl.DataFrame]]:
    """Every number of the report, by the name of its CSV file."""
    for experiment, findings in found.items():
        parts = document({experiment: findings})
        yield f"{experiment.name}.csv", pl.DataFrame(parts["rows"], infer_schema_length=None)
        if findings.claims:
            yield f"{experiment.name}-claims.csv", pl.DataFrame(parts["claims"])
        if seeds := [comparison.rows for comparison in findings.comparisons]:
            yield f"{experiment.name}-seeds.csv", pl.concat(seeds, how="diagonal_relaxed")
        points = [
            pl.DataFrame(
                {"figure": figure.title, "curve": curve.name}
                | {key: np.asarray(xs, float) for key, xs in vars(curve).items() if np.ndim(xs)}
            )
            for figure in findings.figures
            for curve in figure.curves
        ]
        if points:
            yield f"{experiment.name}-figures.csv", pl.concat(points, how="diagonal").fill_nan(None)

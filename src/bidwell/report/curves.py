"""Figures of means with 95% bands, as charts."""

from typing import Any

import numpy as np

from bidwell.experiments.findings import Curve, Figure
from bidwell.report.page import GUIDE, Chart, colour, line

MOST_POINTS, MOST_MARKERS = 400, 20
DASHES = ("dash", "dot", "dashdot", "longdash", "longdashdot")


def chart_of(figure: Figure) -> Chart:
    measured = [curve for curve in figure.curves if curve.low is not None]
    references = [curve for curve in figure.curves if curve.low is None]
    traces = [trace for i, curve in enumerate(measured) for trace in _banded(curve, colour(i))]
    for i, curve in enumerate(references):
        traces.append(line(curve.name, _thin(curve.x), _thin(curve.y), GUIDE, DASHES[i % len(DASHES)]))
    layout: dict[str, Any] = {
        "xaxis": {"type": "log" if figure.log_x else "linear"},
        "yaxis": {"type": "log" if figure.log_y else "linear"},
    }
    if figure.y_range:
        layout["yaxis"]["range"] = np.log10(figure.y_range).tolist() if figure.log_y else figure.y_range
    return Chart(figure.title, figure.x_title, figure.y_title, traces, figure.caption, layout)


def _banded(curve: Curve, shade: str) -> list[dict[str, Any]]:
    x, y, low, high = map(_thin, (curve.x, curve.y, curve.low, curve.high))
    mean = line(curve.name, x, y, shade)
    mean |= {"legendgroup": mean["name"], "mode": "lines+markers" if len(x) <= MOST_MARKERS else "lines"}
    known = np.isfinite(low) & np.isfinite(high)
    outline = line(curve.name, np.append(x[known], x[known][::-1]), np.append(low[known], high[known][::-1]))
    look = {"mode": "none", "fill": "toself", "fillcolor": shade, "opacity": 0.2, "hoverinfo": "skip"}
    return [outline | look | {"legendgroup": mean["name"], "showlegend": False}, mean]


def _thin(numbers: Any) -> Any:
    size = len(numbers)
    return np.asarray(numbers, float)[np.linspace(0, size - 1, min(size, MOST_POINTS)).round().astype(int)]

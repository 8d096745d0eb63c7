"""Counters in memory that a server's workers share, so that any of them can report for all."""

import logging
import multiprocessing
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate
from types import SimpleNamespace
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

NO_BID_REASONS = (
    "store_down", "tmax", "too_many_open", "no_campaign", "targeting", "blocked", "format", "deal",
    "currency", "value_error", "no_value", "floor", "budget", "roi", "pacing", "shadow", "error",
    "expiry", "billing_id", "silent", "too_large", "frequency", "no_user", "no_outcome",
)  # fmt: skip
# Each counter's help text, its label, and the label's values.
COUNTERS: dict[str, tuple[str, str, Sequence[str]]] = {
    "requests": ("Bid requests", "result", ("bid", "no_bid", "invalid")),
    "bids": ("Bids placed", "", ("",)),
    "no_bids": ("Imps without a bid", "reason", NO_BID_REASONS),
    "notices": ("Notices stored, repeats included", "kind", ("win", "bill", "loss", "conversion", "click")),
    "notices_refused": ("Notices refused", "reason", ("forged", "too_old", "store_down")),
    "holds_expired": ("Holds released for want of a notice", "", ("",)),
    "log_rows_lost": ("Rows that the auction log could not write", "", ("",)),
    "errors": ("Faults in the server or a strategy", "", ("",)),
}
GAUGES = {"reload_refused": "Whether the latest reload of the settings file was refused"}
BUCKETS = (5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, float("inf"))
LOGGED_FAULTS = 10

_KEYS = [(name, label) for name, (_, _, labels) in COUNTERS.items() for label in labels]
_KEYS += [(name, "") for name in GAUGES]
_PLACES = {key: place for place, key in enumerate(_KEYS)}
_FIRST_BUCKET = len(_KEYS)
_WIDTH = len(_KEYS) + len(BUCKETS) + 1  # The last place holds the sum of the times.


def shared_counters(workers: int) -> Any:
    return multiprocessing.RawArray("d", workers * _WIDTH)


class Metrics:
    """A worker writes only its own row, so none needs a lock."""

    def __init__(self, counters: Any, row: int) -> None:
        self._all = memoryview(counters).cast("B").cast("d")
        self._own = self._all[row * _WIDTH : (row + 1) * _WIDTH]

    def count(self, name: str, label: str = "", number: int = 1) -> None:
        self._own[_PLACES[name, label]] += number

    def set(self, gauge: str, value: float) -> None:
        self._own[_PLACES[gauge, ""]] = value

    def fault(self) -> None:
        """Count the exception being handled, and log the first few."""
        self.count("errors")
        if self._own[_PLACES["errors", ""]] <= LOGGED_FAULTS:
            logging.getLogger("bidwell").exception("A fault, counted in bidwell_errors_total:")

    def time(self, waits_seconds: list[float]) -> None:
        for seconds in waits_seconds:
            self._own[_FIRST_BUCKET + bisect_left(BUCKETS, seconds)] += 1
        self._own[_WIDTH - 1] += sum(waits_seconds)

    def exposition(self, stored: Sequence[Metric] | None) -> bytes:
        """Prometheus's text format. `stored` is None while the store is down."""
        store_up = GaugeMetricFamily("bidwell_store_up", "Whether the store answers", stored is not None)
        families = [*self._families(), store_up, *(stored or ())]
        return generate_latest(SimpleNamespace(collect=lambda: families))

    def _families(self) -> Iterator[Metric]:
        for name, (text, label_name, labels) in COUNTERS.items():
            counter = CounterMetricFamily(f"bidwell_{name}", text, labels=[label_name] if label_name else [])
            for label in labels:
                counter.add_metric([label], self._total(_PLACES[name, label]))
            yield counter
        for name, text in GAUGES.items():
            yield GaugeMetricFamily(f"bidwell_{name}", text, self._total(_PLACES[name, ""]))
        *counts, seconds = map(self._total, range(_FIRST_BUCKET, _WIDTH))
        bounds = [f"{bound:g}".replace("inf", "+Inf") for bound in BUCKETS]
        buckets = list(zip(bounds, accumulate(counts), strict=True))
        yield HistogramMetricFamily(
            "bidwell_request_seconds", "Time to answer a bid request", buckets, seconds
        )

    def _total(self, place: int) -> float:
        return sum(self._all[place::_WIDTH])

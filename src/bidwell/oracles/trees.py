"""Gradient-boosted trees (LightGBM), the reward oracle of experiment D.2.

Trees have no error formula, so the width is measured: a quantile of the errors that the last model made
on the rounds that came after it. Those errors include the noise, so the width errs on the wide side.
"""

from typing import Any

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.oracles.protocol import Estimate
from bidwell.problem.errors import check_count, check_number
from bidwell.problem.extras import require

FIRST_FIT = 20
GROWTH = 1.5  # Refit when the data has grown by this factor, so that all fits cost three times the last.
MOST_REMEMBERED = 4096
TREES = {"learning_rate": 0.2, "num_leaves": 15, "min_data_in_leaf": 5, "max_bin": 31}
QUIET = {"num_threads": 1, "verbose": -1, "deterministic": True, "force_col_wise": True}


class BoostedTrees:
    """An oracle of gradient-boosted trees, for contexts with a row of features for each action.

    Its width covers the share `coverage` of past errors. Before the first fit, the range is [0, `highest`].
    """

    def __init__(self, *, trees: int = 30, coverage: float = 0.95, highest: float = 1.0) -> None:
        require("research", "lightgbm")
        self.trees, self.coverage = check_count("trees", trees), check_number("coverage", coverage, high=1)
        self.guess = self.width = check_number("highest", highest) / 2
        self.model: Any = None
        self.rows: list[Floats] = []
        self.labels: list[float] = []
        self.fitted = 0
        self.remembered: dict[Any, tuple[Floats, Estimate]] = {}

    def estimate(self, context: Floats) -> Estimate:
        # Markets show the same read-only contexts again and again. Holding one keeps its address unique.
        key = (context.ctypes.data, context.shape, context.strides)
        if key in self.remembered:
            return self.remembered[key][1]
        mean = self._predict(context.reshape(-1, context.shape[-1])).reshape(context.shape[:-1])
        estimate = Estimate(mean, np.full_like(mean, self.width))
        if not context.flags.writeable and len(self.remembered) < MOST_REMEMBERED:
            self.remembered[key] = context, estimate
        return estimate

    def update(self, context: Floats, action: int, observed: float) -> None:
        self.rows.append(context[action].copy())
        self.labels.append(observed)
        if len(self.labels) >= max(GROWTH * self.fitted, FIRST_FIT):
            self._refit(np.array(self.rows), np.array(self.labels))

    def _refit(self, x: Floats, y: Floats) -> None:
        import lightgbm

        errors = np.abs(y[self.fitted :] - self._predict(x[self.fitted :]))
        self.width = float(np.quantile(errors, self.coverage, method="higher"))
        self.model = lightgbm.train(TREES | QUIET, lightgbm.Dataset(x, y), self.trees)
        self.fitted = len(y)
        self.remembered.clear()

    def _predict(self, x: Floats) -> Floats:
        if self.model is None:
            return np.full(len(x), self.guess)
        return np.asarray(self.model.predict(x, num_threads=1))

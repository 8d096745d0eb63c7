"""Real iPinYou clicks, predicted and then learned row by row, by `ValueModel` and by Vowpal Wabbit."""

import time
from functools import cache

import numpy as np
import polars as pl
import vowpalwabbit

from benchmarks.figures import data
from bidwell import ValueModel

NOT_FEATURES = ["time", "usertag", "payprice", "click", "weight", "conversion_time"]
VOWPAL_SETTINGS = ("", "--ftrl")


@cache
def real_clicks(name, tags):
    """Each row's features, its click and its weight."""
    rows = pl.read_csv(data(f"ipinyou/features/{name}.csv.gz"), infer_schema=False)
    features = rows.drop(NOT_FEATURES, strict=False)
    if tags:
        features = features.with_columns(rows["usertag"].str.split(","))
    return features.to_dicts(), *(rows[column].cast(float).to_numpy() for column in ("click", "weight"))


def ours(features, clicks, weights):
    """The predictions, and the rows done for each second of processor time."""
    model, predicted = ValueModel(), []
    start = time.process_time()
    for row, click, weight in zip(features, clicks.tolist(), weights.tolist(), strict=True):
        predicted.append(model.predict(row))
        model.learn(row, click, weight)
    return np.array(predicted), len(clicks) / (time.process_time() - start)


def vowpal_model(setting):
    return vowpalwabbit.Workspace(f"--quiet --loss_function logistic --link logistic -b 22 {setting}")


def vowpal_text(row):
    return " ".join(
        f"{name}={item}"
        for name, value in row.items()
        for item in (value if isinstance(value, list) else [value])
    )


def vowpal(features, clicks, setting):
    model, predicted = vowpal_model(setting), []
    start = time.process_time()
    for row, click in zip(features, clicks.tolist(), strict=True):
        example = model.parse(f"{1 if click else -1} | {vowpal_text(row)}")
        model.learn(example)  # It predicts first.
        predicted.append(example.get_simplelabel_prediction())
        model.finish_example(example)
    return np.array(predicted), len(clicks) / (time.process_time() - start)


def log_loss(predicted, clicks):
    return -np.log(np.where(clicks > 0, predicted, 1 - predicted).clip(1e-12)).mean()

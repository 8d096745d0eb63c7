"""How long `bidwell reproduce` takes from the shell, once compiled, and what it finds for D.1."""

import json
import tempfile

from benchmarks.figures import Figure
from benchmarks.shell import timed_command
from bidwell.experiments.reproduce import choose_experiments

# Mean reward a round in experiment D.1, from an independent simulation.
D1 = {"wang": 0.0089, "wang-tuned": 0.0172, "l2fob": 0.0139}


def figures():
    seconds, rewards = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        timed_command("reproduce", "--seeds", 2, "--out", folder)  # Compiles.
        for name in (experiment.name for experiment in choose_experiments()):
            seconds[name], printed = timed_command("reproduce", name, "--out", folder, "--json")
            rewards[name] = {row["strategy"]: row["reward"] for row in json.loads(printed)["rows"]}
            yield Figure(name, seconds[name], "s", at_most=10 if name == "l2fob-first-price" else None)
    yield Figure("All experiments", sum(seconds.values()), "s", at_most=600)
    for strategy, expected in D1.items():
        ratio = 100 * rewards["l2fob-first-price"][strategy] / expected
        yield Figure(f"D.1, {strategy}: share of the independent figure", ratio, "%", 95, 105)

"""Run every benchmark, or the named ones, and print each figure beside its target."""

import importlib
import pkgutil
import sys
from pathlib import Path

from benchmarks.figures import MissingDataError

names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
available = [name.removeprefix("bench_") for name in names if name.startswith("bench_")]
if unknown := set(sys.argv[1:]) - set(available):
    sys.exit(f"Unknown benchmark {min(unknown)}: choose from {', '.join(available)}")

missed = 0
for name in sys.argv[1:] or available:
    module = importlib.import_module(f"benchmarks.bench_{name}")
    print(f"\n{name}: {module.__doc__.splitlines()[0]}")
    try:
        for figure in module.figures():
            print(figure, flush=True)
            missed += not figure.met
    except MissingDataError as error:
        print(f"  Skipped the rest: {error}")
print(f"\n{missed} targets missed.")
sys.exit(missed > 0)

"""The papers' experiments, for `bidwell reproduce`.

Experiments are found by module, so adding one edits no other file. Any module of this package, or of a
package inside it, may list:

- `EXPERIMENTS`: `Experiment` objects (see `experiments.findings`);
- `RATES`: functions from `Options` to `Rate` objects, its part of `rates` (see `experiments.rates`).

Every module is imported to look, so one that needs an extra imports it inside its functions.
"""

import pkgutil
from importlib import import_module
from typing import Any


def listed(name: str) -> list[Any]:
    """Everything that this package's modules list under `name`."""
    modules = (import_module(each.name) for each in pkgutil.walk_packages(__path__, f"{__name__}."))
    return [item for module in modules for item in getattr(module, name, ())]

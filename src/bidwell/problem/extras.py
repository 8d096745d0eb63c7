"""Libraries that only some features need."""

from importlib.util import find_spec

from bidwell.problem.errors import InputError


def require(extra: str, *modules: str) -> None:
    """Say how to install an extra, unless all of its `modules` are there."""
    for module in modules:
        if find_spec(module) is None:
            raise InputError(f'this needs {module}: in Bidwell\'s folder, run pip install ".[{extra}]"')

"""Both ways of installing Bidwell run the demo outside the checkout, without writing to the install."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
UV = Path(sys.executable).parent / "uv"


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(folder, requirement):
    """A read-only environment that holds the requirement, with the pinned versions of its libraries."""
    run(UV, "venv", "--python", sys.executable, folder)
    pins = ("--constraint", ROOT / "requirements.lock", "--link-mode", "copy")
    run(UV, "pip", "install", "--python", folder / "bin" / "python", *pins, requirement)
    (package,) = folder.glob("lib/*/site-packages/bidwell")
    run("chmod", "-R", "a-w", package)
    return package


def check_demo(package, scratch):
    before = sorted(package.rglob("*"))
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "NUMBA_CACHE_DIR": str(scratch / "cache")}
    program = package.parents[3] / "bin" / "bidwell"
    document = json.loads(
        run(program, "demo", "--json", "--report", "demo.html", cwd=scratch, env=environment)
    )
    assert document["strategies"][0]["share_of_optimum"] > 0.98
    assert "one value for all" in (scratch / "demo.html").read_text()
    assert sorted(package.rglob("*")) == before  # Root could write in spite of the permissions.
    return program


def test_a_wheel_without_extras(tmp_path):
    run(UV, "build", "--wheel", "--out-dir", tmp_path, ROOT)
    program = check_demo(install(tmp_path / "env", next(tmp_path.glob("*.whl"))), tmp_path)
    done = subprocess.run([program, "serve", "bidwell.toml"], cwd=tmp_path, capture_output=True, text=True)
    assert 'pip install ".[serve]"' in done.stderr


def test_all_extras_from_git(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    package = install(tmp_path / "env", f"bidwell[all] @ git+{ROOT.resolve().as_uri()}")
    check_demo(package, tmp_path)
    run(tmp_path / "env" / "bin" / "python", "-c", "import distributed, gymnasium, lightgbm, sqlalchemy")

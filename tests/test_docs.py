"""The manual's examples run, and its links lead somewhere."""

import json
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import bidwell

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(examples(page)))
    done = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_dotted_names_exist(page):
    layers = "|".join(module.name for module in pkgutil.iter_modules(bidwell.__path__))
    for name in re.findall(rf"`(?:bidwell\.)?((?:{layers})(?:\.(?!html|csv)\w+)+)`", page.read_text()):
        assert pkgutil.resolve_name(f"bidwell.{name}")


def test_the_readmes_backtests_run(command):
    raw, valued = (
        [ROOT / word if word.startswith("examples/") else word for word in line.split()]
        for line in re.findall(r"bidwell (backtest [^`#]*)", (ROOT / "README.md").read_text())
    )
    assert "more than with one value for all" in command(*raw).stdout
    assert json.loads(command(*valued, "--json").stdout)["strategies"][0]["share_of_optimum"] > 0.9

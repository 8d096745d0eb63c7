import re
from pathlib import Path

import pytest

from bidwell import research

PAGE = (Path(__file__).parents[2] / "docs" / "research.md").read_text(encoding="utf-8")


def test_the_page_lists_every_name():
    table = PAGE.partition("| For | Names |")[2].partition("\n## ")[0]
    assert set(re.findall(r"`(\w+)`", table)) == set(research.__all__)


@pytest.mark.parametrize("name", research.__all__)
def test_help_describes_each_name(name):
    # A dataclass with no description gets its signature as one.
    assert not (getattr(research, name).__doc__ or f"{name}(").startswith(f"{name}(")

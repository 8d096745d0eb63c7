import pkgutil
import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "l2fob.md").read_text(encoding="utf-8")


def test_the_map_from_paper_to_code_names_what_exists():
    table = PAGE.partition("## From the paper to the code")[2].partition("\n## ")[0]
    names = re.findall(r"`(\w+\.[\w.]+)`", table)
    assert len(names) > 20
    for name in names:
        assert pkgutil.resolve_name(f"bidwell.{name}")


def test_the_new_oracle_takes_under_30_lines():
    assert len(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1].splitlines()) < 30

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench lock

demo: .venv/installed
	$(BIN)/bidwell demo --report bidwell-demo.html

test: lint
	-sh scripts/install-test-tools.sh
	$(BIN)/pytest -n auto --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench ONLY="speed value"` runs some of the benchmarks.
bench: .venv/installed
	$(BIN)/python -m benchmarks $(ONLY)

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --universal \
		--python-version 3.11 --no-header --no-annotate --output-file requirements.lock

.venv/installed: pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		--requirement requirements.lock --editable .
	$(BIN)/python -m compileall -q src
	touch $@

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

PYTHON ?= python3
BIN := .venv/bin
# Kernels with every index checked. numba's cache cannot tell them from the plain ones.
CHECKED := NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(CURDIR)/.venv/checked-kernels

.PHONY: demo test lint docs

demo: .venv/demo
	$(BIN)/certimdp learn example:machine --discount 0.99 --epsilon 1

test: .venv/dev
	$(BIN)/pytest -q -n 2
	$(CHECKED) $(BIN)/pytest -q -n 2 tests/planning tests/learning/test_properties.py

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The whole repository is the source, so that links between pages are the same on the site.
docs: .venv/dev
	$(BIN)/sphinx-build -q --fail-on-warning --fresh-env -c docs . build/site
	@echo "Open build/site/docs/index.html"

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/demo: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[test,lint,docs]'
	touch $@

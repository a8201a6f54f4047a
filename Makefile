# Every target sets up what it needs: a virtual environment in .venv, and the hardware tools
# in the user's cache.

PYTHON ?= python3
VENV ?= .venv
JOBS ?= 2
BIN := $(VENV)/bin

.PHONY: demo test quick prove docs lint format clean

# Export the shipped model, run it on the RTL and check the answers.
demo: $(VENV)/has-demo
	$(BIN)/cnna setup verilator
	$(BIN)/cnna demo

test: $(VENV)/has-dev
	$(BIN)/cnna setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -n $(JOBS) --dist worksteal --durations 10

# The inner loop: no slow tests, and those that failed last time first.
quick: $(VENV)/has-dev
	$(BIN)/cnna setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -n $(JOBS) -q -x --failed-first -m "not slow"

# Every formal proof of the RTL, with its covers and its planted fault.
prove: $(VENV)/has-prove
	$(BIN)/cnna setup yosys
	$(BIN)/python -m formal --jobs $(JOBS)

# The manual as a site that needs no network. A broken link or anchor fails the build.
docs: $(VENV)/has-docs
	rm -rf build/docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --nitpicky docs build/docs
	@echo "Open file://$(CURDIR)/build/docs/index.html"

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/cnna setup verilator
	$(BIN)/pytest -q tests/rtl/test_lint.py

format: $(VENV)/has-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

clean:
	rm -rf .venv build dist .hypothesis .mypy_cache .pytest_cache .ruff_cache

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10))' || \
	  { echo "cnna needs Python 3.10 or later. Name one, as in: make PYTHON=python3.11" >&2; exit 2; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-demo: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[onnx,tools]'
	@touch $@

$(VENV)/has-prove: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[prove]'
	@touch $@

$(VENV)/has-docs: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[docs]'
	@touch $@

$(VENV)/has-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ $(VENV)/has-demo $(VENV)/has-prove $(VENV)/has-docs

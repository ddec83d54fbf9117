PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable
QUICK_NOTEBOOKS := notebooks/tutorial.ipynb notebooks/wgpu_regression.ipynb
HEAVY_NOTEBOOKS := $(filter-out $(QUICK_NOTEBOOKS),$(wildcard notebooks/*.ipynb))
NBVAL := --nbval --nbval-current-env

.PHONY: report test test-all lint lab bench publish

report: .venv/core  ## Run the wgpu investigation and say where its report is
	$(BIN)/workbook run wgpu_regression

test: .venv/dev  ## The tests and notebooks that need little
	$(BIN)/pytest -m "not heavy" $(NBVAL) tests $(QUICK_NOTEBOOKS)

test-all: test .venv/torch  ## Also those that need gigabytes, Chromium, a cluster or much time
	$(BIN)/pytest -m heavy tests
	$(BIN)/pytest $(NBVAL) $(HEAVY_NOTEBOOKS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lab: .venv/dev .venv/torch  ## Open the notebooks in JupyterLab
	PATH="$(CURDIR)/$(BIN):$$PATH" jupyter lab notebooks/tutorial.ipynb $(LAB_OPTIONS)

bench: .venv/bench  ## Measure workbook beside asv and pyperf; BENCH names parts and options
	$(BIN)/python -m benchmarks $(BENCH)

publish: .venv/torch  ## Renew outputs/published from full runs
	$(BIN)/workbook run --full --check --out outputs/full
	$(BIN)/workbook report outputs/full --out outputs/published

.venv/core: pyproject.toml
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv; }
	$(INSTALL) .
	touch $@

.venv/dev .venv/bench: .venv/%: .venv/core
	$(INSTALL) ".[$*]"
	touch $@

.venv/torch: .venv/core
	$(BIN)/pip install --quiet torch==2.13.0
	touch $@

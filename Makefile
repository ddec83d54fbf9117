PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --editable
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadgroup --nbval --nbval-current-env

unexport PYTHONDONTWRITEBYTECODE  # without bytecode, every process compiles workbook again

export KERNEL_SOURCE ?= class_center_sample_kernel.cu

.PHONY: report test test-all test-floors lint lab bench gpu publish

report: .venv/core  ## Run the wgpu investigation and say where its report is
	$(BIN)/workbook run wgpu_regression

test: .venv/dev  ## The quick tests, and nbval on the tutorial
	$(PYTEST) -m "not heavy" tests notebooks

test-all: test .venv/torch  ## Also those that need gigabytes, Chromium, many kernels or many runs
	$(PYTEST) -m "heavy and not alone" tests notebooks
	$(PYTEST) --numprocesses 0 -m alone tests notebooks

test-floors: .venv/core  ## The quick tests, with every direct dependency at its lowest release
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/floors
	$(BIN)/uv pip compile --quiet --python $(BIN)/python --resolution lowest-direct --extra test --extra dask pyproject.toml --output-file .venv/floors/pins.txt
	$(BIN)/uv pip install --quiet --python .venv/floors/bin/python --requirement .venv/floors/pins.txt --editable .
	.venv/floors/bin/pytest -m "not heavy" --ignore tests/report/test_browser.py tests

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lab: .venv/dev .venv/torch  ## Open the notebooks in JupyterLab
	PATH="$(CURDIR)/$(BIN):$$PATH" jupyter lab notebooks/tutorial.ipynb $(LAB_OPTIONS)

bench: .venv/bench  ## Measure workbook beside asv and pyperf; BENCH names parts and options
	$(BIN)/python -m benchmarks $(BENCH)

gpu:  ## Run every CUDA path and GPU point; PIECES names some. It uses PYTHON if that has workbook's needs and torch
	@if $(PYTHON) -c "import papermill, torch, workbook.cli.running" 2>/dev/null; then $(PYTHON) -m benchmarks.gpu $(PIECES); \
	else $(MAKE) .venv/torch && $(BIN)/python -m benchmarks.gpu $(PIECES); fi

publish: .venv/torch  ## Renew outputs/published from full runs; KERNEL_SOURCE is Paddle's file
	$(BIN)/workbook run deepmd_gelu mkl_reproducibility mvn_construction wgpu_regression --full --check --out outputs/full
	$(BIN)/workbook run class_center_sample -p kernel_source "$(KERNEL_SOURCE)" --full --check --out outputs/full
	git rm -r --quiet --ignore-unmatch outputs/published  # git has them, so none need be set aside
	$(BIN)/workbook report outputs/full outputs/gpu-records --out outputs/published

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

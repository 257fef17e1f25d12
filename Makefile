# make report [DATA=features] [IMAGES=photos] [OUT=folder]
# make reproduce [MODEL=name] [PHOTOS=folder] [PROTOCOL=file] [DEVICE=name] [OUT=folder]
# Also test, lab, lint, bench, notebooks and docs.
PYTHON ?= python3
OUT = build
# To use an environment that is already active, such as conda's: make report VENV=
VENV = .venv
BIN = $(if $(VENV),$(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)/)
READY = $(if $(VENV),$(VENV)/.ready)

# Paths travel in the environment, unexpanded, so that no character in them means anything to make or the shell.
unexport DATA IMAGES OUT MODEL PHOTOS PROTOCOL DEVICE RECIPE
export REPORT_DATA := $(value DATA)
export REPORT_IMAGES := $(value IMAGES)
export REPORT_OUT := $(value OUT)
export REPRODUCE_MODEL := $(value MODEL)
export REPRODUCE_PHOTOS := $(value PHOTOS)
export REPRODUCE_PROTOCOL := $(value PROTOCOL)
export REPRODUCE_DEVICE := $(value DEVICE)
export REPRODUCE_RECIPE := $(value RECIPE)
REPRODUCE = training/reproduce.py --out="$$REPORT_OUT" $${REPRODUCE_MODEL:+--model="$$REPRODUCE_MODEL"} \
	$${REPRODUCE_PHOTOS:+--photos="$$REPRODUCE_PHOTOS"} $${REPRODUCE_PROTOCOL:+--protocol="$$REPRODUCE_PROTOCOL"} \
	$${REPRODUCE_DEVICE:+--device="$$REPRODUCE_DEVICE"} $${REPRODUCE_RECIPE:+--recipe="$$REPRODUCE_RECIPE"}
CHECK_PYTHON = $(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("reidlib needs Python 3.11 or later: set PYTHON=")'

.PHONY: reproduce cuhk03 sample screenshot report test lab lint bench bench-pages bench-report notebooks docs

report: $(READY)
	@$(BIN)python -m reidlib report --out="$$REPORT_OUT" $${REPORT_IMAGES:+--images="$$REPORT_IMAGES"} \
		$${REPORT_DATA:+-- "$$REPORT_DATA"}

# From CUHK03's photographs to the report. What it will take is said, and they are fetched, before anything is installed.
reproduce: cuhk03 $(READY)
	@$(BIN)python $(REPRODUCE) build

cuhk03:
	@$(CHECK_PYTHON)
	@$(PYTHON) $(REPRODUCE) fetch

# The sample report and the README's chart: make sample DATA=features.npz. It takes no photographs.
sample: $(READY)
	$(BIN)python -m reidlib report --out=build/sample -- "$$REPORT_DATA"
	cp build/sample/report.pdf docs/sample-report.pdf
	cp build/sample/figures/headline.png docs/headline.png

# The README's picture of the explorer. It needs chromium and its driver.
screenshot: $(READY)
	$(BIN)python -m tests.screenshot

test: $(READY)
	$(BIN)python -m pytest --numprocesses auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder \
		--nbval --nbval-current-env --nbval-sanitize-with tests/nbval.cfg notebooks tests

lab: $(READY)
	$(BIN)python -m jupyterlab $$([ "$$(id -u)" = 0 ] && echo --allow-root) notebooks

lint: $(READY)
	$(BIN)ruff check .
	$(BIN)ruff format --check .
	$(BIN)mypy
	DENO_NO_UPDATE_CHECK=1 $(BIN)deno lint
	DENO_NO_UPDATE_CHECK=1 $(BIN)deno fmt --check

bench-pages: $(READY)
	$(BIN)python -m benchmarks.explorer

bench: $(READY)
	$(BIN)python -m pip install --quiet --no-deps --upgrade --target build/bench/peers \
		fastreid==1.4.0 faiss-cpu==1.16.1 torchreid==0.2.5 cython setuptools
	$(BIN)python -m benchmarks.speed $(BENCH)

bench-report: $(READY)
	$(BIN)python -m benchmarks.report

# Refresh the outputs that are stored in the notebooks, which nbval checks.
notebooks: $(READY)
	$(BIN)python -m tests.refresh_notebooks

# Write docs/api.md from the docstrings and the flags' help.
docs: $(READY)
	$(BIN)python -m tests.api_page

$(VENV)/.ready: pyproject.toml requirements.txt
	@$(CHECK_PYTHON)
	$(PYTHON) -m venv $(VENV)
	$(BIN)python -m pip install --quiet --requirement requirements.txt
	$(BIN)python -m pip install --quiet --no-deps --editable .
	@touch $@

# Each target does its own set-up, in VENV.
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist loadgroup
# The machine with the GPU may have no network, so `make gpu` installs nothing and uses the Python on PATH.
PYTHON ?= python3

.PHONY: quickstart test exhaustive lint benchmarks study gpu

quickstart: $(VENV)/.installed
	$(BIN)/explore-rl train quickstart

test: $(VENV)/.installed-all
	$(PYTEST)

exhaustive: $(VENV)/.installed-all
	$(PYTEST) --exhaustive

lint: $(VENV)/.installed-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

benchmarks: $(VENV)/.installed-all
	$(BIN)/python -m benchmarks

study: $(VENV)/.installed
	PATH="$(abspath $(BIN)):$$PATH" bash study/run.sh

gpu:
	PYTHONPATH=.:envs HF_HUB_OFFLINE=1 $(PYTHON) -m pytest tests/gpu -m gpu
	PYTHONPATH=.:envs HF_HUB_OFFLINE=1 $(PYTHON) -m benchmarks.gpu

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.installed-all: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[all,dev]"
	touch $@

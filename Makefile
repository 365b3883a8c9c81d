PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed

.PHONY: install test lint demo

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# An interrupted demo goes on where it stopped, and a finished one skips to the formula.
demo: $(INSTALLED)
	$(BIN)/srlab fit --config configs/dncl_univariate.yaml --resume run_dir=runs/demo
	$(BIN)/srlab solve examples/planets.csv --method dncl --checkpoint runs/demo/last.ckpt

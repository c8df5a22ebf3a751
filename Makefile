PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint deploy/constraints.txt --editable

.PHONY: demo test bench lint setup

demo: .venv/installed
	$(BIN)/sortline demo

test: setup
	$(BIN)/pytest --numprocesses 3 --dist loadfile  # many tests only wait for a belt

bench: setup
	$(BIN)/python -m bench

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed-all

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml deploy/constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-all: pyproject.toml deploy/constraints.txt | $(BIN)/pip
	$(INSTALL) '.[all,dev,bench]'
	touch $@ .venv/installed

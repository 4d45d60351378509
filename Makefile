PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint benchmark bytecode

demo: .venv/installed
	$(BIN)/bento-pack demo

test: bytecode
	$(BIN)/pytest -n auto -m "not slow"

test-slow: bytecode
	$(BIN)/pytest -n auto -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: .venv/installed
	$(BIN)/bento-pack benchmark tests/models examples --check tests/baseline.json

# The tests start the tool hundreds of times, and Python may be set to cache no bytecode itself.
bytecode: .venv/installed-dev
	$(BIN)/python -m compileall -q helia_aot packager

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed

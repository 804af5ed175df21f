PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check benchmark

demo: .venv/installed
	$(BIN)/sipred demo --out sipred-demo/report.html --overwrite

test: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist loadscope

check: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed
	$(BIN)/python -m benchmarks

.venv/installed: pyproject.toml
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

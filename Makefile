# Each target sets up what it needs in .venv. Only Python 3.11 or later and make are required.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs notebooks bench clean

demo: .venv/with-base
	$(BIN)/streamlb measure

test: .venv/with-test
	$(BIN)/pytest -n auto --maxprocesses 4

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/with-docs
	$(BIN)/zensical build --strict --clean

notebooks: .venv/with-notebooks
	$(BIN)/jupyter lab --LabApp.default_url=/lab/tree/notebooks

bench: .venv/with-bench
	$(BIN)/python -m benchmarks

clean:
	rm -rf .venv build dist site

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".$(if $(filter base,$*),,[$*])"
	@touch $@

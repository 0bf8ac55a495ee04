# Each target sets up what it needs in .venv. Only Python 3.11 or later and make are required.
PYTHON ?= python3
BIN := .venv/bin
NEW_ENOUGH := import sys; sys.version_info >= (3, 11) or sys.exit("%s is Python %s, and streamlb needs 3.11 or later; \
	name a newer one, as in: make PYTHON=python3.12" % (sys.executable, sys.version.split()[0]))

.PHONY: demo test quick test-oldest test-newest test-numba lint site docs notebooks slides bench clean

demo: .venv/with-base
	$(BIN)/streamlb measure

test: .venv/with-test
	$(BIN)/pytest -n auto --maxprocesses 4

quick: .venv/with-test
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not slow"

# The compiled engine extends numba, so the model is tested at both ends of the range that pyproject.toml allows.
# The oldest needs Python 3.11 or 3.12.
test-numba: test-oldest test-newest
test-oldest: VERSIONS := numba==0.61.0 numpy==2.0.1 scipy==1.13.0
test-newest: VERSIONS := numba numpy scipy
test-oldest test-newest: test-%:
	$(PYTHON) -m venv build/$*
	build/$*/bin/pip install --quiet --disable-pip-version-check --upgrade $(VERSIONS) --editable ".[test]"
	build/$*/bin/pytest -n auto --maxprocesses 4 tests/model

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

site: .venv/with-docs
	$(BIN)/python -m zensical build --strict --clean

# Browsers do not run the search of a page that is opened from disk, so the manual is served.
docs: site
	$(BIN)/python -m http.server 8000 --bind 127.0.0.1 --directory site

notebooks: .venv/with-notebooks
	$(BIN)/jupyter lab --LabApp.default_url=/lab/tree/notebooks

slides: .venv/with-notebooks
	$(BIN)/jupyter nbconvert notebooks/*.ipynb --to slides --SlidesExporter.reveal_scroll=True --output-dir build/slides

bench: .venv/with-bench
	$(BIN)/python -m benchmarks

clean:
	rm -rf .venv build dist site

# A .venv that is half made, or whose Python is too old, is made again.
.venv/usable:
	@$(BIN)/python -c '$(NEW_ENOUGH); import pip' 2>/dev/null || \
		{ $(PYTHON) -c '$(NEW_ENOUGH)' && $(PYTHON) -m venv --clear .venv; }
	@touch $@

.venv/with-%: pyproject.toml | .venv/usable
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".$(if $(filter base,$*),,[$*])"
	@touch $@

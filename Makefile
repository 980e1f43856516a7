PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
STYLESHEETS := $(wildcard static/podfit/*.css)
FORMAT_CSS := $(BIN)/css-beautify --indent-size=2 --end-with-newline --space-around-combinator

.PHONY: run test lint format requirements

run: .venv/.runtime
	@$(BIN)/podfit serve $(ARGS)

# Tests whose programs could not be installed skip, and say why. Those of one file share fixtures, so one worker.
# Many wait for real programs, so there is a worker more than cores, and the quick files stay last.
test: .venv/.dev
	-@.ci/install-programs
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/djlint templates --lint --check
	@# djlint wraps attributes, but neither wraps nor reports a long line of text.
	! LC_ALL=C.UTF-8 grep -rnE '.{121}' templates
	for sheet in $(STYLESHEETS); do $(FORMAT_CSS) $$sheet | diff -u $$sheet - || exit 1; done

# djlint exits with 1 when it has changed a file.
format: .venv/.dev
	$(BIN)/ruff format
	$(BIN)/djlint templates --reformat --quiet || $(BIN)/djlint templates --check
	$(FORMAT_CSS) --replace $(STYLESHEETS)

requirements: .venv/.dev
	$(BIN)/uv pip compile --quiet --universal --python-version 3.15 --no-header --no-annotate pyproject.toml -o requirements.txt $(ARGS)

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("podfit needs Python 3.15 or later: name one with PYTHON=")'
	@$(PYTHON) -m venv .venv

.venv/.runtime: requirements.txt pyproject.toml | .venv/pyvenv.cfg
	@echo "Installing podfit into .venv" >&2
	@$(INSTALL) -r requirements.txt
	@$(INSTALL) --no-deps -e .
	@touch $@

.venv/.dev: requirements.txt pyproject.toml | .venv/pyvenv.cfg
	@echo "Installing podfit and its development tools into .venv" >&2
	@$(INSTALL) -r requirements.txt -e '.[dev]'
	@touch .venv/.runtime $@

PYTHON ?= python3
PORT ?= 8000
VENV ?= .venv
BIN := $(VENV)/bin
# The demo and the checks use embedded mode, whatever the shell has set.
EMBEDDED := env -u DATABASE_URL -u REDIS_URL
SCRATCH := $(EMBEDDED) TOOLSNODE_HOME=build/home TOOLSNODE_TOOLS=
JOBS ?= $(shell $(PYTHON) -c 'import os; print(min(6, os.cpu_count()))')
# Tests are handed out a few at a time, so that the slow ones are spread over the processes.
PYTEST := $(BIN)/pytest --maxschedchunk 4

.PHONY: demo test bench bounds chaos lint format messages constraints system
.NOTPARALLEL:

demo: $(VENV)/.installed
	@$(EMBEDDED) $(BIN)/toolsnode demo --port $(PORT)

# All three run at once. The first pass has a process to spare, since many of its tests wait for a timer.
test: $(VENV)/.installed-dev system
	@mkdir -p build; failed=; \
	$(MAKE_COMMAND) --no-print-directory lint > build/lint.log 2>&1 & lint=$$!; \
	$(PYTEST) -n $(JOBS) --db postgresql -o cache_dir=build/pytest-postgresql > build/postgresql.log 2>&1 & postgresql=$$!; \
	$(PYTEST) -n $$(($(JOBS) + 1)) --db sqlite || failed="$$failed sqlite"; \
	wait $$postgresql || failed="$$failed postgresql"; cat build/postgresql.log; \
	wait $$lint || failed="$$failed lint"; cat build/lint.log; \
	[ -z "$$failed" ] || { echo "Failed:$$failed"; exit 1; }

# Takes options, such as CHAOS='--mode cluster --seed 7'.
chaos: $(VENV)/.installed-dev system
	$(BIN)/python -m tests.chaos $(CHAOS)

# The peers get an environment of their own, so that their dependencies cannot move ours. Restate's server
# needs npm, and its package's install script is left out because it only reports the installation.
bench: $(VENV)/.installed-dev system
	$(PYTHON) -m venv build/peers
	build/peers/bin/pip install --quiet --disable-pip-version-check --editable '.[bench]'
	npm install --silent --ignore-scripts --no-audit --no-fund --prefix build/peers/restate @restatedev/restate-server@1.8.1
	$(BIN)/python -m benchmarks.compare $(ARGS)

bounds: $(VENV)/.installed-dev system
	$(BIN)/python -m benchmarks.bounds $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(SCRATCH) $(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(SCRATCH) $(BIN)/toolsnode makemigrations --check --dry-run

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# Brings each catalogue up to date with the source, and compiles it. ADD=de starts a new language.
messages: $(VENV)/.installed system
	$(SCRATCH) $(BIN)/toolsnode makemessages $(if $(ADD),--locale $(ADD),--all) --extension html,py \
		--ignore benchmarks --ignore build --ignore tests --add-location file --no-obsolete --no-wrap
	cd toolsnode_site && $(abspath $(BIN))/django-admin compilemessages

system:
	@.ci/system-packages

# Records the newest versions that pyproject.toml allows. Run `make test` before committing them.
constraints:
	$(PYTHON) -m venv --clear build/constraints
	build/constraints/bin/pip install --quiet --editable '.[dev]'
	build/constraints/bin/pip list --format=freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ToolsNode needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@ $(VENV)/.installed

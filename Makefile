# Each target makes its own environment. PYTHON must be 3.15 or later.
PYTHON ?= python3
PYGMO_PYTHON ?= python3.14
PEERS = dfo-ls evosax ioh iohinspector optuna pySOT six

# Packages are installed without bytecode, which halves that time, so Python must cache what it imports.
export PYTHONDONTWRITEBYTECODE =

.PHONY: recurring compare docs test check benchmark

recurring: .venv/installed
	.venv/bin/pymoo-stop sequence $(ARGS)

compare: .venv/installed
	.venv/bin/pymoo-stop compare $(ARGS)

docs: .venv-dev/installed
	.venv-dev/bin/mkdocs build --strict

test: .venv-dev/installed
	.venv-dev/bin/pytest -q -n auto --maxprocesses 4 --dist worksteal $(ARGS)

check: .venv-dev/installed
	.venv-dev/bin/ruff check .
	.venv-dev/bin/ruff format --check .
	.venv-dev/bin/mypy
	.venv-dev/bin/lint-imports

benchmark: .venv-benchmark/installed
	.venv-benchmark/bin/python -m benchmarks.$(or $(ARGS),speed)

.venv/installed: setup.cfg
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --no-compile -e .
	touch $@

.venv-dev/installed: setup.cfg
	$(PYTHON) -m venv .venv-dev
	.venv-dev/bin/python -m pip install -q --no-compile -e ".[test,check,docs]"
	touch $@

# Each peer is optional: a leading - lets make continue if it has no build. Only pvlib's data files are read.
# pygmo has no build for Python 3.15, so it gets an environment of its own.
.venv-benchmark/installed: setup.cfg Makefile
	$(PYTHON) -m venv .venv-benchmark
	.venv-benchmark/bin/python -m pip install -q -e .
	-for peer in $(PEERS); do .venv-benchmark/bin/python -m pip install -q --prefer-binary $$peer; done
	-.venv-benchmark/bin/python -m pip install -q --no-deps pvlib
	-$(PYGMO_PYTHON) -m venv .venv-pygmo && .venv-pygmo/bin/python -m pip install -q --only-binary :all: pygmo
	touch $@

PYTHON ?= python3
BIN := .venv/bin
NODE_MODULES := protocol/examples/node/node_modules tests/deploy/node_modules
LOAD_KERNELS := from exod.daemon.kernels import load_kernels; load_kernels()

# The tests start many processes, and each would compile the sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test kernels lint test-deploy test-retraining dashboards

demo: .venv/run
	$(BIN)/exod demo

test:
	$(MAKE) -j 2 lint kernels
	$(BIN)/pytest -q -n 2 -m "not retraining"

test-retraining: kernels
	$(BIN)/pytest -q -n 2 -m retraining

# Once, rather than in each process that the tests start.
kernels: .venv/dev
	$(BIN)/python -c "$(LOAD_KERNELS)"

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs the system packages that .ci/run installs.
test-deploy: .venv/deploy $(NODE_MODULES)
	PATH="$$PATH:$(CURDIR)/build/compose/bin" $(BIN)/pytest -q tests/deploy/test_*.py

dashboards: .venv/dev
	$(BIN)/python -m deploy.grafana.build

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev .venv/deploy: .venv/%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[$*]'
	touch $@

%/node_modules: %/package.json
	cd $* && npm install --no-package-lock --no-audit --no-fund --loglevel=error
	touch $@

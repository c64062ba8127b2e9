# Each target sets itself up in .venv. It needs Python 3.11 or newer, and nothing else.
#
#   make demo [BIND=127.0.0.1:8000]    a site with an example batch, until Ctrl-C
#   make test [T=tests/api]            the tests, on PostgreSQL and Redis if their URLs are set
#   make lint                          style, types, imports, migrations, OpenAPI and compatibility
#   make record [R=site]               at a release, record what later versions must keep working
#   make messages                      bring the catalogues in locale/ up to the source
#   make bench [B=latency]             the benchmarks, or one of them
#   make faults [F="--seed 7"]         a site under 200 kills and mislaid replies
#   make fuzz [N=100]                  both APIs under generated requests, N for each operation

NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$name -c '$(NEW_ENOUGH)' 2>/dev/null && echo $$name && exit; done; echo python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

# Without it, each of the many processes that the tests start would compile Batchyard anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint record messages bench faults fuzz

demo: .venv/has-run
	@exec $(BIN)/batchyard-server demo $(if $(BIND),--bind $(BIND))

# A worker takes a whole file, so the tests that share a site start it once.
test: .venv/has-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile $(T)

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy examples/stochastic
	$(BIN)/mypy examples/images
	$(BIN)/lint-imports
	DJANGO_SETTINGS_MODULE=tests.settings $(BIN)/python manage.py makemigrations --check --dry-run
	$(BIN)/python -m tests.openapi
	$(BIN)/python -m tests.catalogues check
	$(BIN)/python -m tests.compatibility check

record: .venv/has-dev
	$(BIN)/python -m tests.compatibility record $(R)

messages: .venv/has-dev
	$(BIN)/python -m tests.catalogues update

bench: .venv/has-dev
	$(BIN)/python -m tests.benchmarks $(B)

faults: .venv/has-dev
	$(BIN)/python -m tests.faults $(F)

fuzz: .venv/has-dev
	FUZZ_EXAMPLES=$(or $(N),100) $(BIN)/pytest --timeout 0 tests/processes/test_fuzzing.py

.venv/has-run: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Batchyard into .venv…"
	@$(INSTALL) --editable .
	@touch $@

.venv/has-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Batchyard and its development tools into .venv…"
	@$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/has-run

$(BIN)/pip:
	@$(PYTHON) -c '$(NEW_ENOUGH)' 2>/dev/null || { \
		echo "Batchyard needs Python 3.11 or newer, and $(PYTHON) is older or missing." \
			"Install one, or name it: make PYTHON=/path/to/python3.11" >&2; exit 1; }
	@$(PYTHON) -m venv .venv

# What .ci/run does after `make test`, with PostgreSQL and Redis running. Each step is one pytest
# process, so it starts its shared sites once, and make keeps the cores busy with several steps.

# The longest come first, so that the last ones end together.
BUSY := postgresql-suite-1 deployments end-to-end postgresql-suite-2 audit processes runners \
	fuzzing faults postgresql-sites linters installs stages
# These spend most of their time waiting for other people's programs.
WAITING := stock-client slurm

.PHONY: busy waiting $(BUSY) $(WAITING)
busy: $(BUSY)
waiting: $(WAITING)

EMBEDDED := env -u DATABASE_URL -u REDIS_URL
ON_SQLITE := $(EMBEDDED) .venv/bin/pytest
ON_POSTGRESQL := .venv/bin/pytest

NO_DATABASE := agent client formats htcondor peers policy snakemake_plugin
# No test here crashes the server, and its tables have no statistics for the JIT to go by.
SUITE := PGOPTIONS="-c synchronous_commit=off -c jit=off" \
	$(ON_POSTGRESQL) $(NO_DATABASE:%=--ignore=tests/%)
FUZZING := tests/processes/test_fuzzing.py

postgresql-suite-1:
	$(SUITE) --ignore-glob='tests/[!a-l]*'
postgresql-suite-2:
	$(SUITE) --ignore-glob='tests/[a-l]*'
postgresql-sites:
	$(ON_POSTGRESQL) tests/e2e/test_holds_and_splits.py tests/e2e/test_ways_in.py \
		tests/processes/test_outages.py
deployments:
	$(ON_POSTGRESQL) tests/deployment
# PostgreSQL refuses more than SQLite.
fuzzing:
	$(ON_POSTGRESQL) $(FUZZING)

end-to-end:
	$(ON_SQLITE) tests/e2e
audit runners faults stages:
	$(ON_SQLITE) tests/$@
processes:
	$(ON_SQLITE) tests/processes --ignore=$(FUZZING)
stock-client:
	$(ON_SQLITE) tests/stock_client
# Debian 12 has no HTCondor.
slurm:
	$(ON_SQLITE) tests/clusters -k 'not htcondor'

linters:
	$(EMBEDDED) $(MAKE) lint
installs:
	$(EMBEDDED) PIP_COMPILE=false .ci/check-installs

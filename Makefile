PYTHON ?= $(firstword $(foreach v,3 3.14 3.13 3.12 3.11,$(shell \
	python$(v) -c 'import sys; assert sys.version_info >= (3, 11)' 2>/dev/null && echo python$(v))))
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q -n auto --dist worksteal
# The stories that lean hardest on the database. ON_POSTGRES=tests/scenarios runs them all.
STORIES := adopting backfill bad_input downtime restoring retention workers
ON_POSTGRES := tests/store $(STORIES:%=tests/scenarios/test_%.py)

.PHONY: run test test-all test-rest lint demo bench

run: .venv/with-nothing
	$(BIN)/flakybot serve

test: .venv/with-dev
	$(PYTEST) -m "not slow"

test-all: test
	$(MAKE) test-rest

# What the last `make test` left: its tests that lacked a tool then (pytest exits with 5 if none
# did), those that start real servers or tools, and some again on PostgreSQL.
test-rest: .venv/with-dev
	$(PYTEST) --lacked-tools || [ $$? = 5 ]
	$(PYTEST) -m slow
	$(PYTEST) -m "not slow" --postgres $(ON_POSTGRES)

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

demo: .venv/with-dev
	$(BIN)/python -m tests.demo

# make bench NAME=reading; the names are the modules of tests/benchmarks/.
bench: .venv/with-dev .venv/with-bench
	$(BIN)/python -m tests.benchmarks.$(or $(NAME),$(error give NAME; see docs/benchmarks.md))

$(BIN)/pip:
	$(or $(PYTHON),$(error flakybot needs Python 3.11 or later)) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/pip
	@echo "Installing into .venv, which takes a minute the first time."
	@$(BIN)/pip install -qq --disable-pip-version-check -e ".$(if $(filter nothing,$*),,[$*])"
	@touch $@

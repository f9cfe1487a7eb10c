UV_VERSION := 0.14.0
UV := $(or $(shell command -v uv),$(CURDIR)/.tools/uv/bin/uv)
BIN := .venv/bin
export UV
export UV_COMPILE_BYTECODE := 1

.PHONY: run test test-services test-bigquery services lint bench pins

run: .venv/.installed  ## Load the samples, build, test and deliver
	$(BIN)/headrace run --samples

test: .venv/.installed  ## The tests that need no server and are not slow
	$(BIN)/pytest -n 3 -m "not services and not slow"

test-services: services  ## All the other tests
	$(BIN)/pytest -n 2 -m "services or slow"

test-bigquery: .venv/.installed  ## Compare every mart in your own BIGQUERY_PROJECT with DuckDB's
	HEADRACE_TEST_PROJECT="$${BIGQUERY_PROJECT:?Set BIGQUERY_PROJECT}" \
		$(BIN)/pytest tests/python/integration/test_bigquery.py -k marts_equal

services: .venv/.installed  ## Install the fake servers under .tools/
	bash tests/python/fakes/install.sh

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/ty check
	$(BIN)/lint-imports --no-cache
	$(BIN)/sqlfluff lint models tests/data  # sqlfluff sees macros where models use them
	$(BIN)/sqlfluff lint --templater jinja loaders/load/sql headrace/build/sql bench/peer

bench: services .tools/peer/.installed
	$(BIN)/python -m bench $(ARGS)

pins: | $(UV)  ## Move every pin to the latest release
	$(UV) pip compile -q pyproject.toml --all-extras --group dev --universal --upgrade \
		--no-header --no-annotate -o requirements.txt

.venv/.installed: pyproject.toml requirements.txt | $(UV)
	$(UV) venv -q --allow-existing .venv
	$(UV) pip install -q -p .venv --no-deps -r requirements.txt -e .
	touch $@

.tools/peer/.installed: bench/requirements.txt | $(UV)
	$(UV) venv -q --allow-existing .tools/peer
	$(UV) pip install -q -p .tools/peer -r $<
	touch $@

$(CURDIR)/.tools/uv/bin/uv:
	python3 -m venv .tools/uv
	.tools/uv/bin/pip install -q uv==$(UV_VERSION)

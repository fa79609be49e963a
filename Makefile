# Needs only make and some Python 3. Where uv is missing, it is installed into .tools, and it brings Python 3.12+.
UV := $(if $(shell uv --version 2>/dev/null),uv,.tools/bin/uv)
RUN := $(UV) run --no-sync

.PHONY: demo test test-frameworks fuzz lint bench recordings setup uv

demo: setup
	@A2ATAP_DEMO_PREFIX=.venv/bin/ $(RUN) a2atap demo

test: setup
	$(RUN) pytest --numprocesses auto

# Records and replays an agent of each of seven frameworks, which it installs into .venvs (1 GB). ONLY=crewai narrows it.
test-frameworks: setup
	$(RUN) pytest --verbose tests/frameworks/check_agents.py -k "$(ONLY)"

# Each property test, with new seeds, for at least this long. ONLY=tests/protocol narrows it.
SECONDS_EACH ?= 60
fuzz: setup
	FUZZ_SECONDS=$(SECONDS_EACH) $(RUN) pytest -m hypothesis --capture=no --quiet $(ONLY)

lint: setup node_modules
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports
	npm run --silent lint

bench: setup
	$(RUN) python -m benchmarks

recordings: setup
	scratch=$$(mktemp -d) && $(RUN) a2atap demo --db "$$scratch/trip.db" && \
		cp "$$scratch/trip-demo.jsonl" recordings/trip.jsonl && rm -r "$$scratch"
	$(RUN) python scripts/record_examples.py
	PYTHONPATH=tests $(RUN) python -m frameworks.record_examples
	$(RUN) python scripts/screenshot.py

setup: $(filter .tools/%,$(UV))
	@$(UV) sync --locked --quiet --compile-bytecode

node_modules: package-lock.json
	npm ci --silent --ignore-scripts
	@touch node_modules

# Prints the uv to use, for scripts.
uv: $(filter .tools/%,$(UV))
	@echo $(UV)

.tools/bin/uv:
	@echo "Installing uv into .tools" >&2
	@python3 scripts/get_uv.py .tools >&2

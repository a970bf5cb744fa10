# Every target does its own set-up. docs/development.md describes them.

VENV ?= .venv
# Python 3.11 is the last choice: it is held to mitmproxy 11.0, whose dependencies lack security fixes.
PYTHON ?= $(shell for minor in 12 11; do for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c "import sys; sys.exit(sys.version_info < (3, $$minor))" 2>/dev/null && echo $$python && exit; done; done)

BIN := $(VENV)/bin
PINS = constraints/python$$($(BIN)/python -c 'import sys; print(3.11 if sys.version_info < (3, 12) else 3.12)').txt
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint $(PINS)
INPUTS := pyproject.toml $(wildcard constraints/*.txt)

.PHONY: run web setup test lint docs test-clients test-model test-browser test-packaging test-store eval replay eval-extraction bench pins searxng

run: $(VENV)/.run
	@$(BIN)/mitmdump -s addon.py $(ARGS)

web: $(VENV)/.run
	@$(BIN)/mitmweb -s addon.py $(ARGS)

setup: $(VENV)/.dev

test: setup
	$(BIN)/python -m pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: setup
	$(BIN)/python -m tests.command_reference

test-clients: setup
	$(BIN)/python -m tests.external.real_clients $(ARGS)

# huggingface_hub 2 needs a newer h11 than mitmproxy 11 allows.
test-model: setup
	$(INSTALL) gguf 'huggingface_hub<2' safetensors
	$(BIN)/python -m tests.external.real_model $(ARGS)

test-browser: setup
	$(INSTALL) playwright
	$(BIN)/python -m tests.external.browser $(ARGS)

test-store: setup
	$(BIN)/python -m tests.external.real_servers $(ARGS)

test-packaging: setup
	$(BIN)/python -m pytest tests/external/packaging $(ARGS)

eval: setup
	$(BIN)/python -m tests.benchmarks.eval $(ARGS)

eval-extraction: setup
	$(BIN)/python -m tests.benchmarks.extraction $(CLONE) $(ARGS)

replay: setup
	$(BIN)/python -m tests.benchmarks.replay $(ARGS)

bench: setup
	$(BIN)/python -m tests.benchmarks.bench $(ARGS)

pins: setup
	$(INSTALL) uv
	for version in 3.11 3.12; do \
		$(BIN)/uv pip compile pyproject.toml --quiet --system-certs --all-extras --no-header --no-annotate \
			--python-version $$version --output-file constraints/python$$version.txt $(ARGS) || exit; \
	done

searxng: $(VENV)/.run
	@$(BIN)/websearch searxng $(if $(CONTAINERS),--engine $(CONTAINERS)) $(ARGS)

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Python 3.11 or later is needed. Name yours: make PYTHON=/path/to/python" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: $(INPUTS) | $(BIN)/pip
	@echo "Installing into $(VENV) ..."
	@$(INSTALL) --editable '.[embedded]'
	@touch $@

$(VENV)/.dev: $(INPUTS) | $(BIN)/pip
	@echo "Installing into $(VENV), with the development tools ..."
	@$(INSTALL) --editable '.[embedded,dev]'
	@touch $@ $(VENV)/.run

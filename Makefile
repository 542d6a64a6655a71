PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint reports

demo: $(VENV)/installed
	$(BIN)/cubevec compare qwen3-32b-down-row qwen3-32b-down-column --out out/demo

test: $(VENV)/installed-dev
	$(BIN)/pytest -q -n auto --dist loadfile

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reports: $(VENV)/installed
	for study in $(basename $(notdir $(wildcard workloads/studies/*.yaml))); do \
		$(BIN)/cubevec study $$study --out reports/$$study || exit; \
	done

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --disable-pip-version-check -e .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --disable-pip-version-check -e '.[dev]'
	touch $@ $(VENV)/installed

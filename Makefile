VENV ?= .venv
BIN = $(VENV)/bin

# Without stored bytecode, every run would compile each library's source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: study test test-browser lint docs wheel-check benchmarks

study: $(VENV)/.installed
	$(BIN)/gatesim sweep studies/autocorr.yaml

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2 --dist worksteal

test-browser: $(VENV)/.installed-dev
	$(BIN)/pytest -m browser

docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build --strict

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel-check:
	bash .ci/wheel-check

benchmarks: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks

# An environment that another Python version created is replaced.
$(VENV)/.python-version: .python-version
	@python=$$(bash .ci/find-python) && \
		"$$python" -m venv $(if $(wildcard $(VENV)/pyvenv.cfg),--clear) $(VENV)
	@cp $< $@

$(VENV)/.installed: pyproject.toml $(VENV)/.python-version
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml $(VENV)/.python-version
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@ $(VENV)/.installed

# `make demo` and `make test` need only Python 3.11 or later. Each installs into .venv if it must.

# PyBullet has a ready-made build only for Python 3.11, so prefer that.
PYTHON ?= $(shell python3.11 -c '' 2>/dev/null && echo python3.11 || echo python3)
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test test-slow lint install

demo: $(VENV)/installed
	@if $(BIN)/python -c 'import pybullet' 2>/dev/null; then $(BIN)/robosim watch arena; else \
		echo "There is no PyBullet here, so the robot moves by equations. docs/install.md says how to add it."; \
		$(BIN)/robosim watch arena --set engine=equations; fi

test: $(VENV)/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile -m 'not slow'

test-slow: $(VENV)/installed-dev
	$(BIN)/pytest -n 2 -m slow

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(VENV)/installed

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("robosim needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -c 'import platform, sys; \
		ready = sys.version_info[:2] == (3, 11) and platform.machine() == "x86_64"; \
		print("Installing, without PyBullet. This takes about a minute." if sys.platform != "linux" \
		else "Installing. This takes about a minute." if ready \
		else "PyBullet must be compiled for this Python, which takes about six minutes. Python 3.11 on x86-64 avoids that.")'

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/installed

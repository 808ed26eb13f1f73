# Every target needs only Python 3.11 or later, and installs into .venv if it must.
# Only `make bullet` ever compiles PyBullet.

VENV ?= .venv
BIN = $(VENV)/bin
# Python compiles each module that it uses, which is quicker than pip compiling them all. But where
# it may not keep the result, as in many containers, every command would start seconds late.
COMPILE = $(if $(PYTHONDONTWRITEBYTECODE),--compile,--no-compile)
PIP = $(BIN)/python -m pip install --quiet --disable-pip-version-check $(COMPILE) -c constraints.txt

# $(call can,PYTHON,CODE) succeeds if that Python can run the code.
can = $(1) -c '$(2)' >/dev/null 2>&1
RECENT = import sys; assert sys.version_info >= (3, 11)
# Where there is no wheel, a conda environment can lend its PyBullet to .venv. Another venv cannot.
LEND = $(RECENT); import pybullet, sysconfig; assert sys.prefix == sys.base_prefix; \
	assert sysconfig.get_config_var("SOABI") != "cpython-311-x86_64-linux-gnu"
HAS_BULLET = $(call can,$(BIN)/python,import pybullet)

# First choice is a Python that has PyBullet, and then 3.11, for which there is a wheel.
PYTHON ?= $(shell $(call can,python3,$(LEND)) && echo python3 || \
	for it in python3.11 python3 python3.13 python3.12; do \
		$(call can,$$it,$(RECENT)) && echo $$it && break; done)

.PHONY: demo test test-slow lint install bullet

demo: $(VENV)/installed
	@if $(HAS_BULLET); then exec $(BIN)/robosim watch arena; fi; \
	echo "There is no PyBullet in $(VENV), so this robot moves by equations. To add it:"; \
	if $(call can,python3,$(LEND)); then \
		echo "  rm -r $(VENV) && make demo   # uses the one that your python3 has"; \
	else \
		echo "  conda env create -f environment.yml && conda activate robosim   # ready-made"; \
		echo "  make bullet   # or compile it, in about six minutes"; \
	fi; \
	echo "Until then, add --set engine=equations to your own commands for rovers and cart-poles."; \
	exec $(BIN)/robosim watch arena --set engine=equations

test: $(VENV)/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile -m 'not slow'

test-slow: $(VENV)/installed-dev
	$(BIN)/pytest -n 2 -m slow

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(VENV)/installed

bullet: $(VENV)/installed
	@if $(HAS_BULLET); then echo "$(VENV) has PyBullet already."; else \
		echo "Compiling PyBullet. This needs a C++ compiler, and about six minutes."; \
		$(PIP) -e '.[bullet]'; fi

$(BIN)/python:
	@python='$(PYTHON)'; \
	if ! $(call can,"$$python",$(RECENT)); then \
		echo "robosim needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.12"; exit 1; \
	elif ! $(call can,"$$python",import ensurepip); then \
		echo "$$python cannot make a venv. On Debian and Ubuntu: sudo apt install python3-venv"; exit 1; \
	elif $(call can,"$$python",$(LEND)); then \
		echo "Installing into $(VENV), with the PyBullet that $$python has. This takes about a minute."; \
		"$$python" -m venv --system-site-packages $(VENV); \
	else \
		echo "Installing into $(VENV). This takes about a minute."; \
		"$$python" -m venv $(VENV); \
	fi

# pip may know of a wheel where pyproject.toml expects none, so it is asked.
$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --only-binary pybullet -e .
	@$(HAS_BULLET) || $(PIP) --only-binary pybullet pybullet >/dev/null 2>&1 || true
	@touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(PIP) --only-binary pybullet -e '.[dev]'
	@touch $@

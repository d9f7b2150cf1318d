PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
KUBERNETES ?= 1.34
export FIELDGUARD_KUBERNETES := $(KUBERNETES)
# WORKERS=0 runs the tests in one process, as plain pytest does.
WORKERS ?= 2
PYTEST := $(BIN)/pytest --numprocesses $(WORKERS) --dist loadgroup

.PHONY: demo test-fast test test-all test-tools record lint soak soak-harm bench picture lock

demo: $(VENV)/.installed
	$(BIN)/fieldguard demo $(ARGS)

test-fast: $(VENV)/.installed
	$(PYTEST) -m "not cluster and not slow" --hypothesis-profile quick $(ARGS)

test: $(VENV)/.installed
	$(PYTEST) -m "not slow" $(ARGS)

test-all: $(VENV)/.installed
	$(PYTEST) $(ARGS)

test-tools: $(VENV)/.installed
	FIELDGUARD_TOOLS="$(TOOLS)" $(BIN)/python -m tests.tools $(ARGS)

record: $(VENV)/.installed
	$(BIN)/python -m tests.scenarios.record

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: soak-harm
	FIELDGUARD_MODEL_WRITES=20000 FIELDGUARD_MODEL_SEQUENCES=20000 $(BIN)/pytest -s -m slow tests/cluster/model $(ARGS)

soak-harm: $(VENV)/.installed
	FIELDGUARD_HARM_WORLDS=$${FIELDGUARD_HARM_WORLDS:-2000} $(PYTEST) --dist load --maxschedchunk 1 -rP \
		-m "not slow" tests/cluster/harm $(ARGS)

bench: $(VENV)/.installed
	FIELDGUARD_TOOLS="$(TOOLS)" $(BIN)/python -m benchmarks $(ARGS)

picture: $(VENV)/.installed
	FORCE_COLOR=1 $(BIN)/fieldguard demo | $(BIN)/python docs/make_picture.py > docs/demo.svg

# Needs uv. The files hold hashes and no download addresses.
lock:
	uv pip compile -q --universal --python-version 3.11 --generate-hashes --no-header pyproject.toml -o requirements.txt
	uv pip compile -q --universal --python-version 3.11 --generate-hashes --no-header --all-extras \
		-c requirements.txt --no-annotate pyproject.toml -o requirements-dev.txt

$(VENV)/.installed: pyproject.toml requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --require-hashes -r requirements-dev.txt
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation --editable .
	touch $@

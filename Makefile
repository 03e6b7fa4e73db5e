PYTHON ?= python3
PYTHON_3_11 ?= python3.11
PYTHON_3_12 ?= python3.12
PYTHON_3_13 ?= python3.13
BIN := .venv/bin
BENCH := .venv-bench/bin
GPU := .venv-gpu/bin
VERSIONS := 3.12 3.13 lowest

.PHONY: demo test test-versions $(VERSIONS:%=test-%) soak lint format docs bench gpu clean

demo: .venv/installed
	$(BIN)/python examples/quickstart.py

# Every actor imports the package, so it is compiled once even where Python is told not to write bytecode.
test: .venv/installed
	$(BIN)/python -m compileall -q actorflow workers
	$(BIN)/python -m pytest $(ARGS)

test-versions: $(VERSIONS:%=test-%)

$(VERSIONS:%=test-%): test-%: .venv-%/installed
	.venv-$*/bin/python -m compileall -q actorflow workers
	.venv-$*/bin/python -m pytest $(ARGS)

# The long forms of the tests of faults and load: see docs/faults.md.
DURATION ?= 600
SEED ?= 1
soak: .venv/installed
	$(BIN)/python -m compileall -q actorflow workers
	ACTORFLOW_SOAK=$(DURATION) ACTORFLOW_SEED=$(SEED) $(BIN)/python -m pytest -rP --timeout 900 \
		tests/soak tests/hazards tests/gpu/test_moves.py tests/engine/test_interleavings.py $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/codespell

format: .venv/installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: .venv/installed
	$(BIN)/mkdocs build --strict

bench: .venv-bench/installed
	$(BENCH)/python -m compileall -q actorflow workers
	$(BENCH)/python -m benchmarks $(ARGS)

# On a machine with a card. MODELS lists zip files of recorded graphs: see docs/gpu.md.
gpu: .venv-gpu/installed
	$(GPU)/python -m compileall -q actorflow workers
	nvidia-smi --list-gpus
	$(GPU)/python -c "import actorflow as af; print(af.ones(1, device='gpu:0').numpy())"
	RECORDED_GRAPHS="$(MODELS)" $(GPU)/python -m pytest -k "gpu and not simulated" --timeout 600 $(ARGS); \
		status=$$?; $(GPU)/python -m benchmarks gpu && exit $$status

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

.venv-3.%/installed: pyproject.toml
	$(PYTHON_3_$*) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable '.[dev]'
	touch $@

# What sessions and workers need, each at its declared lower bound. The tools are as new as those allow.
.venv-lowest/installed: pyproject.toml
	$(PYTHON_3_11) -m venv $(@D)
	$(@D)/bin/python -c "import tomllib; project = tomllib.load(open('$<', 'rb'))['project']; \
		needs = project['dependencies'] + project['optional-dependencies']['cluster']; \
		print('\n'.join(needs).replace('>=', '=='))" > $(@D)/lowest.txt
	$(@D)/bin/python -m pip install --quiet --requirement $(@D)/lowest.txt --editable '.[dev]'
	touch $@

.venv-bench/installed: pyproject.toml
	$(PYTHON) -m venv .venv-bench
	$(BENCH)/python -m pip install --quiet --editable '.[dev,bench]'
	touch $@

.venv-gpu/installed: pyproject.toml
	$(PYTHON) -m venv .venv-gpu
	$(GPU)/python -m pip install --quiet --editable '.[dev,gpu]'
	touch $@

clean:
	rm -rf .venv .venv-bench .venv-gpu $(VERSIONS:%=.venv-%) dist site

PYTHON ?= python3
BIN := .venv/bin
BENCH := .venv-bench/bin
GPU := .venv-gpu/bin

.PHONY: demo test soak lint format docs bench gpu clean

demo: .venv/installed
	$(BIN)/python examples/quickstart.py

# Every actor imports the package, so it is compiled once even where Python is told not to write bytecode.
test: .venv/installed
	$(BIN)/python -m compileall -q actorflow workers
	$(BIN)/python -m pytest $(ARGS)

# The long forms of the tests of faults and load: see docs/faults.md.
DURATION ?= 600
SEED ?= 1
soak: .venv/installed
	$(BIN)/python -m compileall -q actorflow workers
	ACTORFLOW_SOAK=$(DURATION) ACTORFLOW_SEED=$(SEED) $(BIN)/python -m pytest -rP --timeout 900 \
		tests/soak tests/hazards tests/engine/test_interleavings.py \
		tests/cluster/test_programs.py::test_huge_arrays_do_not_stall_the_loop $(ARGS)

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

.venv-bench/installed: pyproject.toml
	$(PYTHON) -m venv .venv-bench
	$(BENCH)/python -m pip install --quiet --editable '.[dev,bench]'
	touch $@

.venv-gpu/installed: pyproject.toml
	$(PYTHON) -m venv .venv-gpu
	$(GPU)/python -m pip install --quiet --editable '.[dev,gpu]'
	touch $@

clean:
	rm -rf .venv .venv-bench .venv-gpu dist site

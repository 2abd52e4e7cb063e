# Every target sets up .venv by itself. It needs Python 3.11 or newer, and g++ for the kernels and the ROS messages.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
WORKERS ?= logical
SEED ?= 1

# Left by the ROS wheels of another environment, this would keep ours from finding their libraries.
unexport _ROS_WHEELS_BOOTSTRAP_COMPLETE
# .venv has a ROS of its own, which a sourced one must not mix with.
ifdef ROS_DISTRO
unexport AMENT_PREFIX_PATH CMAKE_PREFIX_PATH LD_LIBRARY_PATH PYTHONPATH RMW_IMPLEMENTATION ROS_DISTRO
endif

.PHONY: demo test lint format reference soak gpu-check clean

demo: $(VENV)/.installed
	$(BIN)/stitch-inferencer demo --out demo --overwrite

# A file's tests stay on one worker, so its fixtures are built once. SEED chooses the shuffled order.
test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest --numprocesses $(WORKERS) --maxprocesses 4 --dist loadfile --no-loadscope-reorder \
		--randomly-seed $(SEED) $(PYTEST_FLAGS)
	@(command -v chromium || command -v chromium-browser || command -v google-chrome) >/dev/null || \
		echo "There is no browser, so the tests of the viewer's page were skipped. Run: sudo apt install chromium"

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python scripts/reference.py | diff docs/reference.md - || { echo "Run: make reference"; exit 1; }

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

reference: $(VENV)/.installed
	$(BIN)/python scripts/reference.py > docs/reference.md

soak: $(VENV)/.installed
	$(BIN)/python scripts/soak.py $(SOAK_FLAGS)
	$(BIN)/python scripts/soak.py --stereo $(SOAK_FLAGS)

# Looks for the card first, since the install is large.
gpu-check:
	@nvidia-smi --list-gpus 2>/dev/null || { echo "gpu-check needs an NVIDIA card, and nvidia-smi finds none." >&2; exit 1; }
	@$(MAKE) --silent $(VENV)/.installed-dev
	$(BIN)/python scripts/gpu_check.py

clean:
	rm -rf $(VENV) build install log dist demo *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# An editable install: edits to the Python code take effect at once, and only these files call for another build.
$(VENV)/.installed: pyproject.toml requirements.txt setup.py CMakeLists.txt $(wildcard msg/* srv/* launch/*.py) \
		$(wildcard stitch_inferencer_ros/kernels/*.[ch]) | $(BIN)/python
	@echo "Installing into $(VENV). Compiling the ROS messages takes a minute or two."
	$(BIN)/pip install --quiet --editable ".[ros,viewer]"
	touch $@

# Asking by name adds the extra to the installed package, and spares a second build.
$(VENV)/.installed-dev: $(VENV)/.installed
	@echo "Adding torch and the development tools, which take about 6 GB."
	$(BIN)/pip install --quiet "stitch_inferencer_ros[dev]"
	touch $@

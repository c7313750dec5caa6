# `make demo` and `make test` each make the environment that they need.

PYTHON  ?= python3
PORT    ?= 8000
# The two onnxruntime wheels overwrite each other, so an environment holds only one.
RUNTIME ?= $(shell nvidia-smi -L >/dev/null 2>&1 && echo gpu || echo cpu)

BIN     := .venv/bin
SERVING := .venv-serving
EXTRAS  := .venv-extras
LOWEST  ?= .venv-lowest
# Compiling every module of every package would take longer than installing them, so Python caches
# those that are used. Were it forbidden to, each process would compile torch anew.
PIP     := -m pip install --quiet --no-compile --disable-pip-version-check
INSTALL := $(PIP) --constraint constraints.txt
# In the order of the files, the slow end-to-end tests start first and no core idles at the end.
PARALLEL := -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder
unexport PYTHONDONTWRITEBYTECODE

export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo install test test-long test-cuda test-kserve test-lowest gpu-check environments pytest lint format clean

demo: install
	$(BIN)/vaeserve demo --port $(PORT)

install: .venv/installed-train

test:
	$(MAKE) --jobs 2 lint pytest

# The same, with scikit-learn's checks, the last release's client and some slow tests of training.
test-long:
	VAESERVE_TEST_LONG=1 $(MAKE) test

# onnxruntime-gpu's CUDA provider against stand-in libraries. It needs gcc, and no GPU.
test-cuda: environments $(EXTRAS)/headers
	$(SERVING)/bin/python $(INSTALL) --no-deps --force-reinstall .
	VAESERVE_TEST_GPU_PYTHON=$(abspath $(SERVING))/bin/python \
	VAESERVE_TEST_CUDA_HEADERS=$(abspath $(EXTRAS))/headers/nvidia/cu13/include \
	$(BIN)/pytest tests/cuda

test-kserve: .venv/installed-dev $(EXTRAS)/kserve
	VAESERVE_TEST_KSERVE_PYTHON=$(abspath $(EXTRAS))/kserve/bin/python $(BIN)/pytest tests/end_to_end/test_kserve.py

# For anyone who has a GPU. It writes gpu-report.md.
gpu-check: .venv/installed-backbone
	$(BIN)/python -m benchmarks.gpu --device $(or $(DEVICE),cuda)

# The tests again, with every dependency at the lowest version that pyproject.toml allows.
test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/pytest $(PARALLEL)

environments: .venv/installed-dev $(SERVING)/installed

pytest: environments
	$(SERVING)/bin/python $(INSTALL) --no-deps --force-reinstall .
	VAESERVE_TEST_GPU_PYTHON=$(abspath $(SERVING))/bin/python $(BIN)/pytest $(PARALLEL)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

clean:
	rm -rf .venv $(SERVING) $(EXTRAS) $(LOWEST) demo-model

.venv/installed-train .venv/installed-backbone .venv/installed-dev: .venv/installed-%: pyproject.toml constraints.txt
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) --editable '.[$(RUNTIME),train,$*]'
	touch $@

# A serving install, from the wheel and with no torch. It has the real onnxruntime-gpu but not its
# CUDA libraries, so that the tests see what happens when CUDA is asked for and is not there.
$(SERVING)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear $(SERVING)
	$(SERVING)/bin/python $(INSTALL) . $(if $(filter Linux,$(shell uname -s)),onnxruntime-gpu,onnxruntime)
	touch $@

$(EXTRAS)/headers: .venv/installed-dev
	$(BIN)/python $(PIP) --constraint constraints-gpu.txt --no-deps --upgrade --target $@ nvidia-cuda-runtime nvidia-cuda-crt

$(EXTRAS)/kserve:
	$(PYTHON) -m venv $@
	$@/bin/python $(PIP) kserve==0.21.0 || { rm -rf $@; false; }

# Each "name[extras]>=version" in pyproject.toml becomes the pin name==version.
$(LOWEST)/installed: pyproject.toml
	test -d $(LOWEST) || $(PYTHON) -m venv $(LOWEST)
	sed -nE 's/.*"([a-z0-9-]+)(\[.*\])?>=([0-9.]+).*/\1==\3/p' pyproject.toml > $(LOWEST)/pins.txt
	$(LOWEST)/bin/python $(PIP) --constraint $(LOWEST)/pins.txt --editable '.[cpu,train,dev]'
	touch $@

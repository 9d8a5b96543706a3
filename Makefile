# make demo    set up, and train a tiny model
# make test    set up, and run the tests
# make lint    set up, and run the linters
# The other targets are in make/.

VENV ?= .venv
BUILD ?= build/release
JOBS ?= $(shell nproc)
PYTHON := $(VENV)/bin/python

export PATH := $(abspath $(VENV))/bin:$(PATH)
export CCACHE_BASEDIR := $(CURDIR)

.PHONY: setup build demo test test-cpp test-python lint format clean
.NOTPARALLEL:

setup:
	scripts/setup.sh $(VENV)
	$(MAKE) --no-print-directory build

$(BUILD)/build.ninja:
	cmake -S . -B $(BUILD) -G Ninja -DRECORDMILL_PYTHON=ON -DRECORDMILL_TESTS=ON \
	  -DPython_EXECUTABLE=$(abspath $(PYTHON)) -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
	  -DCMAKE_COMPILE_WARNING_AS_ERROR=ON

# TARGETS=_core builds the Python extension alone.
TARGETS ?= _core recordmill_command
build: $(BUILD)/build.ninja
	ninja -C $(BUILD) -j $(JOBS) $(TARGETS)

demo: setup
	$(PYTHON) examples/demo.py

test: setup
	scripts/setup.sh $(VENV) test
	$(MAKE) --no-print-directory test-cpp test-python

test-cpp:
	$(MAKE) --no-print-directory build TARGETS=all
	$(BUILD)/recordmill_tests --gtest_brief=1
	RECORDMILL_PORTABLE=1 $(BUILD)/recordmill_tests --gtest_brief=1

test-python:
	$(PYTHON) -m pytest -q -n $(JOBS)

lint: setup
	scripts/setup.sh $(VENV) test
	scripts/lint.sh $(BUILD)

format:
	scripts/lint.sh --fix

clean:
	rm -rf build dist python/recordmill/*.so

-include $(wildcard make/*.mk)

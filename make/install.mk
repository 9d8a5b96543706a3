# make wheel          the two manylinux wheels, in dist/
# make test-install   installs in every way, and runs the main job outside the checkout
# make test-clean     runs `make demo` and `make test` on a minimal Debian 12

# Arrow and Parquet for C++. If the folder is missing, it is filled from conda-forge.
ARROW_PREFIX ?= build/arrow

.PHONY: wheel test-install test-install-run test-clean

wheel:
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) scripts/wheels.sh

$(ARROW_PREFIX):
	scripts/conda-env.sh $(abspath $@) libparquet=25.0

# The peers' environments lend TensorFlow, PyTorch, JAX, Polars and `datasets`.
test-install: setup wheel $(ARROW_PREFIX) peer-tensorflow peer-trainers peer-jsonl
	scripts/setup.sh $(VENV) test
	$(MAKE) --no-print-directory test-install-run

# The same without setting up or making the wheels. PYTEST="-k word" passes flags on.
test-install-run:
	ARROW_PREFIX=$(abspath $(ARROW_PREFIX)) CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
	  $(PYTHON) -m pytest -q tests/install $(PYTEST)

test-clean:
	scripts/clean-system.sh build/debian demo test

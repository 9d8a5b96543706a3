# make wheel          a manylinux wheel in dist/
# make test-install   installs in every way, and runs the main job outside the checkout
# make test-clean     runs `make demo` and `make test` on a minimal Debian 12

# Arrow and Parquet for C++. If the folder is missing, micromamba fills it from conda-forge.
ARROW_PREFIX ?= build/arrow

.PHONY: wheel wheel-run test-install test-install-run test-clean

wheel: setup
	$(MAKE) --no-print-directory wheel-run

# The compiler and flags are those of `make build`, so that ccache has every object already.
wheel-run:
	scripts/python-env.sh build/wheel-tools requirements/wheel.txt
	rm -rf build/wheel-plain dist/recordmill-*.whl
	CXX=c++ CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
	  $(PYTHON) -m pip wheel -q --no-build-isolation --no-deps \
	  -w build/wheel-plain --config-settings build-dir=build/wheel \
	  --config-settings cmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache \
	  --config-settings cmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON .
	PATH="$(abspath build/wheel-tools/bin):$$PATH" auditwheel repair -w dist \
	  --exclude 'libarrow.so.*' --exclude 'libparquet.so.*' build/wheel-plain/*.whl

$(ARROW_PREFIX):
	scripts/conda-env.sh $(abspath $@) libparquet=25.0

test-install: $(ARROW_PREFIX) wheel peer-tensorflow
	scripts/setup.sh $(VENV) test
	$(MAKE) --no-print-directory test-install-run

# The same without setting up or making the wheel. PYTEST="-k word" passes flags on.
test-install-run:
	ARROW_PREFIX=$(abspath $(ARROW_PREFIX)) CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
	  $(PYTHON) -m pytest -q tests/install $(PYTEST)

test-clean:
	scripts/clean-system.sh build/debian demo test

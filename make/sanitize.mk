# make test-sanitize                            the C++ tests under ASan and UBSan, then TSan
# make test-races                               the loader's C++ tests under TSan
# make fuzz [FUZZ="word ..."] [FUZZ_SECONDS=N]  each fuzz target, or those with a word in their names

FUZZ_SECONDS ?= 300
GTEST_FILTER ?= *
SANITIZERS_asan := address,undefined
SANITIZERS_tsan := thread

.PHONY: test-sanitize test-races fuzz fuzz-run sanitize-setup
.PRECIOUS: build/%san/build.ninja

sanitize-setup: setup
	scripts/setup.sh $(VENV) test
	scripts/system-packages.sh clang-22 libclang-rt-22-dev llvm-22

test-sanitize: sanitize-setup
	$(MAKE) --no-print-directory test-asan test-tsan

test-races: sanitize-setup
	$(MAKE) --no-print-directory test-tsan GTEST_FILTER='Loader/*:Lazy.*'

fuzz: sanitize-setup
	$(MAKE) --no-print-directory fuzz-run

# The targets below skip the set-up. Assertions stay on in these builds.
build/%san/build.ninja:
	cmake -S . -B $(@D) -G Ninja -DRECORDMILL_PYTHON=ON -DRECORDMILL_TESTS=ON \
	  -DPython_EXECUTABLE=$(abspath $(PYTHON)) -DCMAKE_CXX_COMPILER=clang++-22 \
	  -DCMAKE_BUILD_TYPE=Sanitize -DRECORDMILL_SANITIZE=$(SANITIZERS_$*san) \
	  -DCMAKE_CXX_FLAGS="-O1 -gline-tables-only -fno-omit-frame-pointer"

test-%san: build/%san/build.ninja
	ninja -C build/$*san -j $(JOBS) recordmill_tests
	TSAN_OPTIONS=suppressions=make/tsan.supp build/$*san/recordmill_tests --gtest_brief=1 \
	  --gtest_filter='$(GTEST_FILTER)'

fuzz-run: build/asan/build.ninja
	ninja -C build/asan -j $(JOBS) recordmill_fuzz
	PYTHONPATH=python:tests $(PYTHON) tests/fuzz/run.py build/asan/recordmill_fuzz build/fuzz \
	  --seconds $(FUZZ_SECONDS) --jobs $(JOBS) $(FUZZ)

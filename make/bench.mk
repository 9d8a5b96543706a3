# make bench [SUITES="a b"] [ONLY="case ..."] [REUSE_PEERS=1]   measure; see bench/README.md
# make bench-docs                                               publish the saved results

BENCH_DATA ?= build/bench-data
BENCH_RESULTS ?= build/bench-results

.PHONY: bench bench-run bench-docs

bench: setup
	scripts/setup.sh $(VENV) test
	$(MAKE) --no-print-directory bench-run

# The same without setting up or building.
bench-run:
	BUILD=$(BUILD) $(PYTHON) bench/run.py $(SUITES) --data $(BENCH_DATA) --peers $(PEERS) \
	  --results $(BENCH_RESULTS) --only "$(ONLY)" $(if $(REUSE_PEERS),--reuse-peers)

bench-docs:
	$(PYTHON) bench/publish.py $(BENCH_RESULTS)

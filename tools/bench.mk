# gilscope beside its peers. docs/performance.md describes the method.

ROUNDS ?= 5
STRETCH ?= 1

.PHONY: bench bench-docs

bench-docs: BENCH_OPTIONS := --write
bench bench-docs:
	@tools/setup bench
	@$(MAKE) $(PARALLEL) --silent
	@$(SUDO) env GILSCOPE=$(abspath $(BUILD)/gilscope) /usr/bin/python3 -B -m tools.bench \
		--rounds $(ROUNDS) --stretch $(STRETCH) $(BENCH_OPTIONS) $(foreach row,$(ROWS),'$(row)')

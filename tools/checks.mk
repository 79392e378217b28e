# Everything but the build: demo, lint and tests. docs/testing.md describes the targets.

GILSCOPE_CACHE ?= /var/cache/gilscope
export GILSCOPE_CACHE
FUZZ_SECONDS ?= 5
PYTEST := /usr/bin/python3 -B -m pytest
SUDO := $(if $(filter 0,$(shell id -u)),,sudo --preserve-env=CI,GILSCOPE_CACHE)
# The tests run gcc and node, which sudo's own PATH may lack.
AS_ROOT = $(SUDO) env PATH="$$PATH" GILSCOPE=$(abspath $(BUILD)/gilscope)

# Targets that install packages start make again, since it asks pkg-config as it starts.
PARALLEL := --no-print-directory --output-sync=target -j$(shell nproc)

.PHONY: demo check test test-vm unit replay fuzz live arm64 lint lint-c-format lint-python lint-shell lint-web

demo:
	@tools/setup build
	@$(MAKE) $(PARALLEL) --silent
	$(SUDO) $(BUILD)/gilscope why -o $(BUILD)/demo.html -- /usr/bin/python3 tools/demo.py

check:
	@$(MAKE) $(PARALLEL) --silent unit replay

test:
	@tools/setup test
	@$(MAKE) --no-print-directory check
	@$(MAKE) $(PARALLEL) --silent lint fuzz
	@$(MAKE) --no-print-directory guest-6.1 live

test-vm:
	@tools/setup vm
	@$(MAKE) $(PARALLEL) --silent all arm64
	@$(MAKE) $(PARALLEL) $(addprefix guest-,6.1 6.12 arm64 5.10 lockdown lockdown-6.12)

unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

replay: all
	@GILSCOPE=$(abspath $(BUILD)/gilscope) $(PYTEST) -q tests/replay

fuzz: $(FUZZERS:%=%.run)

# New inputs go to the first directory. The second holds the seeds kept in the repository.
$(BUILD)/fuzz/%.run: $(BUILD)/fuzz/%
	@mkdir -p $<.corpus
	@$< -seed=1 -max_total_time=$(FUZZ_SECONDS) -timeout=10 -artifact_prefix=$<- \
		$<.corpus $(wildcard tests/fuzz/seeds/$*) > $<.log 2>&1 || { tail -n 60 $<.log; exit 1; }
	@echo "fuzz $*: $$(tail -n 1 $<.log)"

live: all $(BUILD)/write-pages
	$(AS_ROOT) $(PYTEST) -q tests/live

guest-%: all
	tools/vm $* -- $(PYTEST) -q tests/vm

ARM64_ROOT := $(GILSCOPE_CACHE)/vm/arm64-root
arm64:
	@PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) \
	PKG_CONFIG_LIBDIR=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig \
	$(MAKE) BUILD=$(BUILD)/arm64 CC="$(CLANG) --target=aarch64-linux-gnu --sysroot=$(ARM64_ROOT)"

C_FILES := $(shell find bpf src tests tools -name '*.[ch]')
SCRIPTS := $(shell find tools -maxdepth 1 -type f -executable) .ci/run
PYTHON_TOOLS = $(sort $(shell find tools -name '*.py'; grep -l '^..\/.*python' $(SCRIPTS)))
RUFF = $(shell PATH="$(GILSCOPE_CACHE)/tools/bin:$$PATH" command -v ruff)

lint:
	@$(MAKE) $(if $(findstring jobserver,$(MAKEFLAGS)),,$(PARALLEL)) --silent --keep-going \
		lint-c-format lint-python lint-shell lint-web $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

lint-c-format:
	clang-format-22 --dry-run --Werror $(C_FILES)

lint-python:
	$(if $(RUFF),$(RUFF) check --quiet . $(PYTHON_TOOLS) && $(RUFF) format --quiet --diff tests tools $(PYTHON_TOOLS), \
		echo "lint: skipped ruff, which tools/setup installs with micromamba"; test "$$CI" != true)
	/usr/bin/python3 -m mypy --no-error-summary $(PYTHON_TOOLS)

WEB_TOOLS := $(GILSCOPE_CACHE)/web/node_modules
lint-web:
	tools/require node node
	NODE_PATH=$(WEB_TOOLS) $(WEB_TOOLS)/.bin/eslint --max-warnings 0 src/web
	$(WEB_TOOLS)/.bin/tsc --project src/web

lint-shell:
	shellcheck $(filter-out $(PYTHON_TOOLS),$(SCRIPTS))

# A stamp for each file, so that only what changed is analysed again.
$(BUILD)/tidy/%.ok: TIDY_OPTIONS = $(C_OPTIONS)
$(BUILD)/tidy/bpf/%.ok: TIDY_OPTIONS = $(BPF_OPTIONS)
$(BUILD)/tidy/tests/workloads/%.ok $(BUILD)/tidy/tools/%.ok: TIDY_OPTIONS = -std=gnu23 -D_GNU_SOURCE $(WARNINGS) -isystem /usr/include/python3.11
# The analyzer does not know that libbpf frees what the generated skeleton allocates.
$(BUILD)/tidy/src/capture/load.ok: TIDY_OPTIONS = $(C_OPTIONS) -Dcalloc=untracked_calloc
$(BUILD)/tidy/%.ok: %.c .clang-tidy | $(SKELETON) $(GENERATED)
	@mkdir -p $(@D)
	@$(CLANG) $(TIDY_OPTIONS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@clang-tidy-22 --quiet $< -- $(TIDY_OPTIONS) > $(@:.ok=.log) 2>&1 || { cat $(@:.ok=.log); exit 1; }
	@touch $@

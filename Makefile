VERSION := 0.1.0
BUILD ?= build
CLANG ?= clang-22
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
LDFLAGS ?= -Wl,--build-id

PACKAGES := libbpf libelf libdw zlib glib-2.0 libprotobuf-c ncursesw
WARNINGS := -Wall -Wextra -Wshadow -Wno-unused-parameter -Werror
INCLUDES := -Isrc -Ibpf -isystem $(BUILD)/generated \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I $(PACKAGES)))
C_OPTIONS := -std=gnu23 -D_GNU_SOURCE -DGILSCOPE_VERSION='"$(VERSION)"' $(WARNINGS) $(INCLUDES)
LIBRARIES := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -liberty -lm
SANITIZERS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

# The first recipe that compiles expands this, once, so `sudo make install` needs no compiler.
REQUIRE_COMPILERS = $(eval REQUIRE_COMPILERS :=)$(call require,CC,$(CC))$(call require,CLANG,$(CLANG))
require = $(call stop_with,$(shell tools/require $1 $2 2>&1))
stop_with = $(if $1,$(error $1))

BPF_ARCH := $(if $(findstring aarch64,$(shell $(CC) -dumpmachine 2>/dev/null)),arm64,x86)
BPF_OPTIONS := -std=gnu23 -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_$(BPF_ARCH) $(WARNINGS) -Ibpf -Ivmlinux

SOURCES := $(wildcard src/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
SKELETON := $(BUILD)/generated/gilscope.skel.h
PROTOS := $(patsubst %.proto,$(BUILD)/generated/%.pb-c.c,$(notdir $(wildcard src/*/*.proto)))
GENERATED := $(PROTOS) $(BUILD)/generated/syscall_names.inc
ROOTLESS_SOURCES := $(filter-out src/capture/% src/cli/main.c,$(SOURCES))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/fuzz/%,$(wildcard tests/fuzz/*.c))

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/gilscope

$(BUILD)/gilscope: $(OBJECTS) $(PROTOS:.c=.o)
	$(CC) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(REQUIRE_COMPILERS)$(CC) $(C_OPTIONS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(filter $(BUILD)/obj/src/capture/%,$(OBJECTS)): | $(SKELETON)

$(BUILD)/gilscope.bpf.o: bpf/gilscope.bpf.c
	@mkdir -p $(@D)
	$(REQUIRE_COMPILERS)$(CLANG) $(BPF_OPTIONS) -MMD -MP -c -o $@ $<

# Passing through bpftool's linker drops the DWARF and keeps the BTF.
$(SKELETON): $(BUILD)/gilscope.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen object $(@D)/gilscope.bpf.o $<
	$(BPFTOOL) gen skeleton $(@D)/gilscope.bpf.o name gilscope_bpf > $@

vpath %.proto src/report src/recording
$(BUILD)/generated/%.pb-c.c: %.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

# The names of the system calls, as the headers of the compiler's target number them.
$(BUILD)/generated/syscall_names.inc:
	@mkdir -p $(@D)
	$(REQUIRE_COMPILERS)$(CC) -dM -E -include sys/syscall.h -x c -o $@.macros /dev/null
	sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/[SYS_\1] = "\1",/p' $@.macros | sort > $@

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c
	$(CC) -std=gnu23 $(INCLUDES) $(CFLAGS) -c -o $@ $<

$(BUILD)/sanitized/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(REQUIRE_COMPILERS)$(CLANG) $(C_OPTIONS) $(SANITIZERS) -fsanitize=fuzzer-no-link -MD -MP -c -o $@ $<

$(BUILD)/sanitized/rootless.a: $(ROOTLESS_SOURCES:%.c=$(BUILD)/sanitized/%.o) $(PROTOS:.c=.o)
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/rootless.a
	@mkdir -p $(@D)
	$(CLANG) $(SANITIZERS) -o $@ $^ $(LIBRARIES) -lcmocka -ljansson

# These tests run the BPF programs, compiled for the host.
$(filter $(BUILD)/unit/test_kernel_%,$(UNIT_TESTS)): $(BUILD)/sanitized/tests/unit/kernel/kernel.o
$(BUILD)/sanitized/tests/unit/kernel/kernel.o $(BUILD)/tidy/tests/unit/kernel/kernel.ok: C_OPTIONS += -Ivmlinux

# Without sanitizers, which would take half a minute over its largest run.
$(BUILD)/write-pages: $(BUILD)/obj/tests/pages/write.o $(filter-out %/main.o,$(OBJECTS)) $(PROTOS:.c=.o)
	$(CC) $(LDFLAGS) -o $@ $^ $(LIBRARIES) -lcmocka -ljansson

$(BUILD)/fuzz/%: $(BUILD)/sanitized/tests/fuzz/%.o $(BUILD)/sanitized/rootless.a
	@mkdir -p $(@D)
	$(CLANG) $(SANITIZERS) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

clean:
	$(RM) -r $(BUILD)

include tools/checks.mk
include tools/stress.mk
include tools/bench.mk
include tools/packaging.mk

-include $(wildcard $(BUILD)/*.d $(BUILD)/*/src/*/*.d $(BUILD)/*/tests/*/*.d $(BUILD)/*/tests/*/*/*.d $(BUILD)/*/bpf/*.d)

# A header that was removed is still named in the dependency files of an older build.
src/%.h: ;
bpf/%.h: ;

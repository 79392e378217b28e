/* CPython 3.12's frames and code objects, built in this process for the walker to read. */
#pragma once

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "python/layout.h"
#include "python/walker.h"

/* A fixed address, so that a fuzzer's changes to pointers mean the same in every run. */
#define FAKE_START 0x300000000000ULL
#define FAKE_SIZE (1 << 20)
#define FAKE_FRAME_SIZE 96
#define FAKE_IS_STRING (1 << 28) /* Py_TPFLAGS_UNICODE_SUBCLASS */

struct fake {
	struct python_layout layout;
	struct process *process;
	uint8_t *memory;
	size_t used;
	uint64_t code_type;
	uint64_t string_type;
	uint64_t bytes_type;
	uint64_t cframe;
	uint64_t tstate;
	uint32_t version;
};

static inline void fake_store(uint64_t address, uint64_t value, size_t size)
{
	memcpy(GSIZE_TO_POINTER(address), &value, size);
}

static inline uint64_t fake_allocate(struct fake *fake, size_t size)
{
	uint64_t address = FAKE_START + fake->used;

	fake->used += CODE_PADDED(size);
	return address;
}

static inline struct python_offsets fake_offsets(int minor)
{
	struct python_offsets offsets;

	python_offsets_for(&(struct python_build){minor, false, 40}, nullptr, &offsets);
	return offsets;
}

static inline struct python_layout fake_layout(int minor)
{
	return fake_offsets(minor).event;
}

static inline uint64_t fake_type(struct fake *fake, const char *name)
{
	uint64_t type = fake_allocate(fake, 256);

	fake_store(type + 24, type + 32, 8);
	memcpy(GSIZE_TO_POINTER(type + 32), name, strlen(name) + 1);
	return type;
}

static inline struct fake fake_open(void)
{
	struct fake fake = {.layout = fake_layout(12)};

	fake.memory = mmap(GSIZE_TO_POINTER(FAKE_START), FAKE_SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	if (fake.memory == MAP_FAILED || process_open(getpid(), &fake.process))
		abort();
	fake.code_type = fake_type(&fake, "code");
	fake.string_type = fake_type(&fake, "str");
	fake.bytes_type = fake_type(&fake, "bytes");
	fake_store(fake.string_type + fake_offsets(12).type_flags, FAKE_IS_STRING, 8);
	fake.tstate = fake_allocate(&fake, 64);
	fake.cframe = fake_allocate(&fake, 16);
	fake_store(fake.tstate + fake.layout.tstate_frame, fake.cframe, 8);
	return fake;
}

static inline void fake_close(struct fake *fake)
{
	process_unref(fake->process);
	munmap(fake->memory, FAKE_SIZE);
}

static inline uint64_t fake_string(struct fake *fake, const char *ascii)
{
	const struct python_layout *layout = &fake->layout;
	uint64_t string = fake_allocate(fake, layout->string_ascii_data + strlen(ascii));

	fake_store(string + 8, fake->string_type, 8);
	fake_store(string + layout->string_length, strlen(ascii), 8);
	fake_store(string + layout->string_state, (1 | 8 | 16) << layout->string_kind_shift, 4);
	memcpy(GSIZE_TO_POINTER(string + layout->string_ascii_data), ascii, strlen(ascii));
	return string;
}

/* Makes the object at `code` a new function, whose instruction n is on line n + 1. */
static inline uint64_t fake_define(struct fake *fake, uint64_t code, const char *name)
{
	const struct python_layout *layout = &fake->layout;
	uint64_t table = fake_allocate(fake, layout->bytes_data + 8);

	fake_store(table + 8, fake->bytes_type, 8);
	fake_store(table + layout->bytes_size, 8, 8);
	fake_store(table + layout->bytes_data, 0x02e802e802e800e8, 8);
	fake_store(code + 8, fake->code_type, 8);
	fake_store(code + layout->code_name, fake_string(fake, name), 8);
	fake_store(code + layout->code_filename, fake_string(fake, "app.py"), 8);
	fake_store(code + layout->code_line_table, table, 8);
	fake_store(code + layout->code_first_line, 1, 4);
	fake_store(code + layout->code_version, ++fake->version, 4);
	return code;
}

static inline uint64_t fake_code(struct fake *fake, const char *name)
{
	return fake_define(fake, fake_allocate(fake, 256), name);
}

/* Makes a new innermost frame. */
static inline uint64_t fake_call(struct fake *fake, uint64_t code, int instruction)
{
	const struct python_layout *layout = &fake->layout;
	uint64_t frame = fake_allocate(fake, FAKE_FRAME_SIZE);
	const uint64_t *top = GSIZE_TO_POINTER(fake->cframe);

	fake_store(frame + layout->frame_previous, *top, 8);
	fake_store(frame + layout->frame_code, code, 8);
	fake_store(frame + layout->frame_position, code + layout->code_bytecode + 2L * instruction,
		   8);
	fake_store(fake->cframe, frame, 8);
	return frame;
}

/* Makes the marker that the eval loop pushes when C calls it. */
static inline uint64_t fake_enter(struct fake *fake)
{
	uint64_t frame = fake_call(fake, 0, 0);

	fake_store(frame + fake->layout.frame_owner, 3, 1);
	return frame;
}

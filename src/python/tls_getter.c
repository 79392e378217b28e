#include "python/tls_getter.h"

#include <string.h>

#define MAX_CODE 96
#define MAX_OFFSET (1 << 24)

static int64_t read_word(const struct process *process, uint64_t address)
{
	int64_t word;

	return process_read(process, address, &word, sizeof(word)) ? MAX_OFFSET : word;
}

/* The second word of a tls_index or a TLS descriptor is the offset, or points to a tls_index. */
static int64_t resolve_pair(const struct process *process, uint64_t pair)
{
	int64_t second = read_word(process, pair + sizeof(uint64_t));

	return second < MAX_OFFSET ? second : read_word(process, second + sizeof(uint64_t));
}

static void add_offset(GArray *offsets, int64_t offset)
{
	if (offset > -MAX_OFFSET && offset < MAX_OFFSET)
		g_array_append_val(offsets, offset);
}

/* Every access model names the variable in the 32-bit operand of a 64-bit mov or lea. */
GArray *tls_getter_offsets_x86(const struct process *process, uint64_t address, uint64_t size)
{
	enum {
		REX_W = 0x48,
		LOAD = 0x8b,
		LEA = 0x8d,
		LOAD_CONSTANT = 0xc7,
		RIP = 5,
		ABSOLUTE = 0x25
	};
	GArray *offsets = g_array_new(FALSE, FALSE, sizeof(int64_t));
	uint8_t code[MAX_CODE + 8] = {};

	size = MIN(size, MAX_CODE);
	if (process_read(process, address, code, size))
		return offsets;
	for (size_t at = 0; at < size; at++) {
		uint8_t operation = code[at + 1], mode = code[at + 2] & 0xc7;
		bool is_absolute = mode == 4 && code[at + 3] == ABSOLUTE;
		int32_t operand;
		uint64_t target;

		if (code[at] != REX_W ||
		    (operation != LOAD && operation != LEA && operation != LOAD_CONSTANT))
			continue;
		memcpy(&operand, code + at + 3 + is_absolute, sizeof(operand));
		target = address + at + 3 + sizeof(operand) + operand;
		if (mode == RIP)
			add_offset(offsets, operation == LEA ? resolve_pair(process, target)
							     : read_word(process, target));
		else if (is_absolute ? operand != 0 : mode >> 6 == 2 || operation == LOAD_CONSTANT)
			add_offset(offsets, operand);
	}
	return offsets;
}

/* The offset is built up by additions, after an optional call through a TLS descriptor. */
GArray *tls_getter_offsets_arm64(const struct process *process, uint64_t address, uint64_t size)
{
	enum {
		FRAME_POINTER = 29
	};
	GArray *offsets = g_array_new(FALSE, FALSE, sizeof(int64_t));
	uint32_t code[MAX_CODE / sizeof(uint32_t)] = {};
	uint64_t sum = 0, loaded = 0;

	if (process_read(process, address, code, MIN(size, sizeof(code))))
		return offsets;
	for (size_t i = 0; i < G_N_ELEMENTS(code); i++) {
		uint32_t word = code[i];
		uint64_t immediate = word >> 10 & 0xfff;
		bool uses_stack = (word >> 5 & 31) >= FRAME_POINTER;

		if ((word & 0x9f000000) == 0x90000000) { /* adrp */
			int64_t pages =
				(int32_t)(word << 8 & ~0x1fffu) / 2048 + (int32_t)(word >> 29 & 3);

			sum = ((address + i * sizeof(word)) & ~0xfffull) + pages * 4096;
		} else if ((word & 0xff800000) == 0x91000000 && !uses_stack) { /* add #immediate */
			sum += immediate << (word >> 22 & 1 ? 12 : 0);
		} else if ((word & 0xffc00000) == 0xf9400000 && !uses_stack) { /* ldr #immediate */
			loaded = immediate * sizeof(uint64_t);
		} else if ((word & 0xfffffc1f) == 0xd63f0000) { /* blr */
			sum = resolve_pair(process, sum);
			loaded = 0;
		}
	}
	add_offset(offsets, (int64_t)(sum + loaded));
	return offsets;
}

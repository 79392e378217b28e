#include "native/frame_pointer.h"

#include <string.h>

#define PROLOGUE_BYTES 96
#define CALLEE_SAVED_REGISTERS 5
#define STACK_ALIGNMENT 16
#define STACK_PROBE_BYTES 4096 /* a larger frame is made a page at a time */

bool frame_pointer_is_set_at(const struct process *process, uint64_t address)
{
	uint8_t code[3];

	return !process_read(process, address - sizeof(code), code, sizeof(code)) &&
	       !memcmp(code, "\x48\x89\xe5", sizeof(code));
}

/* The operand of the first `sub $N,%rsp`. */
static uint64_t local_bytes(const uint8_t *code, size_t size)
{
	uint64_t total = 0;

	for (size_t at = 0; at + 4 <= size; at++) {
		uint32_t operand = code[at + 3];

		if (at + 7 <= size && !memcmp(code + at, "\x48\x81\xec", 3))
			memcpy(&operand, code + at + 3, sizeof(operand));
		else if (!memcmp(code + at, "\x48\x83\xc4\x80", 4)) /* add $-128,%rsp */
			operand = 128;
		else if (memcmp(code + at, "\x48\x83\xec", 3) != 0)
			continue;
		total += operand;
		if (operand != STACK_PROBE_BYTES)
			break;
	}
	return total;
}

static bool follows_call(const struct process *process, uint64_t address)
{
	static const uint8_t indirect_lengths[] = {2, 3, 4, 6, 7};
	uint8_t code[7], *end = code + sizeof(code);

	if (process_read(process, address - sizeof(code), code, sizeof(code)))
		return false;
	for (size_t i = 0; i < sizeof(indirect_lengths); i++)
		if (end[-indirect_lengths[i]] == 0xff &&
		    (end[1 - indirect_lengths[i]] >> 3 & 7) == 2)
			return true;
	return end[-5] == 0xe8;
}

/*
 * Above the locals lie up to five saved registers, then the saved rbp and the return address. The
 * locals themselves are not searched, since they may hold the return addresses of earlier calls.
 */
uint64_t frame_pointer_infer(const struct process *process, uint64_t prologue, uint64_t ip,
			     uint64_t sp)
{
	uint8_t code[PROLOGUE_BYTES];
	size_t size = MIN(sizeof(code), ip - prologue);
	uint64_t saved, return_address;

	if (process_read(process, prologue, code, size))
		return 0;
	saved = sp + local_bytes(code, size);
	for (int count = 0; count <= CALLEE_SAVED_REGISTERS; count++) {
		uint64_t fp = saved + count * sizeof(fp);

		if (fp % STACK_ALIGNMENT == 0 &&
		    !process_read(process, fp + sizeof(fp), &return_address,
				  sizeof(return_address)) &&
		    follows_call(process, return_address))
			return fp;
	}
	return 0;
}

#include "native/machine.h"

#include <unistd.h>

/* The offsets in `signal_return` are those of the kernel's struct rt_sigframe. */
static const struct machine x86_64 = {
	.sp = 7,
	.fp = 6,
	.bx = 3,
	.link = 5, /* rdi, where vfork() keeps its return address */
	.at_entry = {.kind = UNWIND_SP, .offset = 8, .return_slot = -1},
	.signal_return = {.kind = UNWIND_SIGNAL, .offset = 160, .fp_slot = -5, .return_slot = -7},
	.infers_rules = true,
};

static const struct machine arm64 = {
	.sp = 31,
	.fp = 29,
	.bx = UINT_MAX,
	.link = 30,
	.at_entry = {.kind = UNWIND_SP},
	.signal_return = {.kind = UNWIND_SIGNAL, .offset = 560, .fp_slot = -2, .return_slot = -1},
	.has_bare_stubs = true,
};

const struct machine *machine_of(const struct elf_file *file)
{
	Elf64_Ehdr header;

	if (pread(elf_file_descriptor(file), &header, sizeof(header), 0) != sizeof(header))
		return nullptr;
	if (header.e_machine == EM_X86_64)
		return &x86_64;
	return header.e_machine == EM_AARCH64 ? &arm64 : nullptr;
}

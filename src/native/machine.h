/* What unwinding needs to know about an architecture. */
#pragma once

#include "abi/unwind.h"
#include "target/elf.h"

struct machine {
	/* DWARF register numbers */
	unsigned sp;
	unsigned fp;
	unsigned bx;
	unsigned link; /* the one that the unwinder has as `lr` */

	struct unwind_rule at_entry;	  /* at a function's first instruction */
	struct unwind_rule signal_return; /* in the trampoline that a handler returns to */
	bool has_bare_stubs;		  /* its PLT and trampoline come without CFI */
	bool infers_rules;		  /* prologue.h knows its instructions */
};

/* nullptr unless the file is for x86-64 or arm64. */
const struct machine *machine_of(const struct elf_file *file);

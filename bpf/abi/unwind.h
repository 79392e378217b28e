/* Unwind tables, as user space builds them and the unwinder reads them. */
#pragma once

#include "abi/types.h"

#define UNWIND_ROW_BITS 22    /* a library has fewer than 2^22 rows */
#define UNWIND_REGION_BITS 12 /* an image has fewer than 2^12 executable mappings */
#define UNWIND_PAGE_ROWS 330  /* with the kernel's header, a page fills 4 KiB */

#define UNWIND_MAX_ROWS (8 << 20)
#define UNWIND_MAX_LIBRARIES 4096
#define UNWIND_MAX_REGIONS 65536
#define UNWIND_MAX_IMAGES 16384

/* How to find a frame's canonical frame address: the stack pointer before it was called. */
enum unwind_kind {
	UNWIND_NOT_CODE,    /* outside every executable mapping */
	UNWIND_UNKNOWN,	    /* no rule, or one that needs a register we do not follow */
	UNWIND_OUTERMOST,   /* there is no caller */
	UNWIND_SP,	    /* sp + offset */
	UNWIND_FP,	    /* fp + offset */
	UNWIND_SP_INDIRECT, /* *(sp + offset) + 8, as in OpenSSL's assembly */
	UNWIND_FP_INDIRECT, /* *(fp + offset), and the caller's fp is *fp: a realigned stack */
	UNWIND_PLT,	    /* sp + 8, and 8 more from byte `offset` of each 16-byte entry */
	UNWIND_SIGNAL,	    /* sp and ip are saved at sp + offset, and slots count from there */
	/* These hold for the innermost frame alone. */
	UNWIND_INNERMOST_SP, /* sp + offset, inferred without CFI */
	UNWIND_INNERMOST_BX, /* x86-64's rbx + offset */
};

#define UNWIND_OFFSET_LIMIT (1 << 27)
#define UNWIND_IN_REGISTER 0
#define UNWIND_LOST (-32768)

/* A slot is where a register was saved, in words from the CFA, or one of the two values above. */
struct unwind_rule {
	__u32 kind : 4;
	__s32 offset : 28;
	__s16 fp_slot;
	__s16 return_slot;
};

/* Holds from `address`, in the ELF file's own numbering, up to the next row's. */
struct unwind_row {
	__u32 address;
	struct unwind_rule rule;
};

/* The rows after a table's last have this address. */
#define UNWIND_NO_ADDRESS 0xffffffffU

struct unwind_page {
	struct unwind_row rows[UNWIND_PAGE_ROWS];
};

/* An executable mapping. A layout is an image's regions in address order. */
struct unwind_region {
	__u64 start;
	__u64 end;
	__u64 bias;  /* an address less this is the ELF file's */
	__u32 table; /* 0 for none */
	__u32 padding;
};

struct unwind_image {
	__u32 layout; /* 0 for none */
	__u32 epoch;
};

/* Names a page of a table, or a region of a layout. Neither kind of owner id is ever reused. */
struct unwind_key {
	__u32 owner;
	__u32 index;
};

static_assert(sizeof(struct unwind_row) == 12, "rows are packed");
static_assert(sizeof(struct unwind_region) == 32, "regions are packed");

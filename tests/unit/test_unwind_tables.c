/* Unwind tables: real libraries against libdw, and made-up CFI and code against known answers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "native/cfi.h"
#include "native/prologue.h"
#include "native/table.h"

static struct unwind_rule rule_at(const struct unwind_row *rows, size_t count, uint64_t address)
{
	struct unwind_rule rule = {.kind = UNWIND_UNKNOWN};

	for (size_t i = 0; i < count && rows[i].address <= address; i++)
		rule = rows[i].rule;
	return rule;
}

static void assert_rule(struct unwind_rule rule, int kind, int offset, int fp_slot, int return_slot)
{
	assert_int_equal(rule.kind, kind);
	assert_int_equal(rule.offset, offset);
	assert_int_equal(rule.fp_slot, fp_slot);
	assert_int_equal(rule.return_slot, return_slot);
}

static int slot_by_libdw(Dwarf_Frame *frame, unsigned reg)
{
	Dwarf_Op memory[3], *operations;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, (int)reg, memory, &operations, &count), 0);
	if (count == 2 && operations[1].atom == DW_OP_plus_uconst)
		return (int)((int64_t)operations[1].number / 8);
	return UNWIND_IN_REGISTER;
}

/* Returns whether libdw has a plain rule to compare with. */
static bool compare_with_libdw(Dwarf_CFI *cfi, const struct machine *machine, uint64_t address,
			       struct unwind_rule rule)
{
	Dwarf_Frame *frame;
	Dwarf_Op *cfa;
	size_t count;
	bool plain;

	if (dwarf_cfi_addrframe(cfi, address, &frame))
		return false;
	plain = !dwarf_frame_cfa(frame, &cfa, &count) && count == 1 && cfa->atom == DW_OP_bregx &&
		(cfa->number == machine->sp || cfa->number == machine->fp) &&
		rule.kind != UNWIND_OUTERMOST && rule.kind != UNWIND_UNKNOWN &&
		rule.fp_slot != UNWIND_LOST;
	if (plain)
		assert_rule(
			rule, cfa->number == machine->sp ? UNWIND_SP : UNWIND_FP, (int)cfa->number2,
			slot_by_libdw(frame, machine->fp),
			slot_by_libdw(frame, dwarf_frame_info(frame, nullptr, nullptr, nullptr)));
	free(frame);
	return plain;
}

static const char *library_of(const char *function)
{
	Dl_info info;

	assert_true(dladdr(dlsym(RTLD_DEFAULT, function), &info));
	return info.dli_fname;
}

static void check_library(const char *path)
{
	struct elf_file *file;
	g_autoptr(GArray) table = nullptr;
	const struct unwind_row *rows;
	unsigned compared = 0, known = 0;
	Dwarf_CFI *cfi;

	assert_int_equal(elf_file_open(open(path, O_RDONLY), &file), 0);
	table = table_build(file);
	rows = (const struct unwind_row *)table->data;
	cfi = dwarf_getcfi_elf(elf_file_handle(file));
	for (unsigned i = 0; i + 1 < table->len; i++) {
		assert_true(rows[i].address < rows[i + 1].address);
		known += rows[i].rule.kind != UNWIND_UNKNOWN;
		compared +=
			compare_with_libdw(cfi, machine_of(file), rows[i].address, rows[i].rule);
		compare_with_libdw(cfi, machine_of(file), rows[i + 1].address - 1, rows[i].rule);
	}
	assert_true(known > 5000);
	assert_true(compared > known * 0.99);
	assert_int_equal(rows[table->len - 1].rule.kind, UNWIND_UNKNOWN);
	dwarf_cfi_end(cfi);
	elf_file_close(file);
}

static void agrees_with_libdw_on_real_libraries(void **state)
{
	check_library(library_of("getpid"));
	check_library(library_of("g_free"));
}

static struct elf_file *file_from(const void *bytes, size_t size)
{
	int fd = memfd_create("elf", 0);
	struct elf_file *file;

	assert_int_equal(write(fd, bytes, size), size);
	assert_int_equal(elf_file_open(fd, &file), 0);
	return file;
}

static void needs_no_section_headers(void **state)
{
	g_autofree char *bytes = nullptr;
	g_autoptr(GArray) table = nullptr;
	struct elf_file *file;
	size_t size;

	assert_true(g_file_get_contents(library_of("g_free"), &bytes, &size, nullptr));
	((Elf64_Ehdr *)bytes)->e_shoff = 0;
	((Elf64_Ehdr *)bytes)->e_shnum = 0;
	file = file_from(bytes, size);
	table = table_build(file);
	assert_non_null(table);
	assert_true(table->len > 5000);
	elf_file_close(file);
}

/* The cap stays on from here, so this test comes last. */
static void a_small_file_without_sections_fits_under_the_memory_cap(void **state)
{
	void *pages = mmap(nullptr, MEMORY_CAP_BYTES / 2, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	memory_enforce_cap();
	needs_no_section_headers(state);
	munmap(pages, MEMORY_CAP_BYTES / 2);
}

struct rows {
	struct unwind_row rows[PROLOGUE_MAX_ROWS];
	size_t count;
};

#define RULE_AT(made, address) rule_at((made).rows, (made).count, address)
#define BYTES(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})

/* Runs instructions for a function at 0 to 100, after the usual CIE of the architecture. */
static struct rows run(int architecture, const uint8_t *instructions, size_t size)
{
	static const uint8_t x86_start[] = {DW_CFA_def_cfa, 7, 8, DW_CFA_offset | 16, 1};
	static const uint8_t arm_start[] = {DW_CFA_def_cfa, 31, 0, DW_CFA_nop, DW_CFA_nop};
	const Elf64_Ehdr header = {.e_ident = ELFMAG "\2\1\1", .e_machine = architecture};
	struct elf_file *file = file_from(&header, sizeof(header));
	bool arm = architecture == EM_AARCH64;
	const uint8_t *start = arm ? arm_start : x86_start;
	struct eh_common common = {
		.machine = machine_of(file),
		.instructions = {start, start + sizeof(x86_start), false},
		.code_alignment = arm ? 4 : 1,
		.data_alignment = -8,
		.return_register = arm ? 30 : 16,
	};
	struct eh_function function = {0, 100, &common, instructions, instructions + size};
	struct rows made = {};
	struct cfi cfi;

	cfi_start(&cfi, &function);
	while (cfi_next_row(&cfi, &made.rows[made.count]))
		made.count++;
	elf_file_close(file);
	return made;
}

static void follows_a_signed_arm64_frame(void **state)
{
	struct rows made =
		run(EM_AARCH64,
		    BYTES(DW_CFA_advance_loc | 1, DW_CFA_AARCH64_negate_ra_state,
			  DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 32, DW_CFA_offset | 29, 4,
			  DW_CFA_offset | 30, 3, DW_CFA_advance_loc | 4, DW_CFA_remember_state,
			  DW_CFA_restore | 30, DW_CFA_restore | 29, DW_CFA_def_cfa_offset, 0,
			  DW_CFA_advance_loc | 1, DW_CFA_restore_state));

	assert_rule(RULE_AT(made, 4), UNWIND_SP, 0, UNWIND_IN_REGISTER, UNWIND_IN_REGISTER);
	assert_rule(RULE_AT(made, 8), UNWIND_SP, 32, -4, -3);
	assert_rule(RULE_AT(made, 24), UNWIND_SP, 0, UNWIND_IN_REGISTER, UNWIND_IN_REGISTER);
	assert_rule(RULE_AT(made, 28), UNWIND_SP, 32, -4, -3);
}

static void recognizes_common_expressions(void **state)
{
	struct rows plt = run(EM_X86_64, BYTES(DW_CFA_def_cfa_expression, 11, DW_OP_breg7, 8,
					       DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and, DW_OP_lit11,
					       DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus));
	struct rows realigned =
		run(EM_X86_64, BYTES(DW_CFA_expression, 6, 2, DW_OP_breg6, 0,
				     DW_CFA_def_cfa_expression, 3, DW_OP_breg6, 0x78, DW_OP_deref));
	struct rows openssl = run(EM_X86_64, BYTES(DW_CFA_def_cfa_expression, 5, DW_OP_breg7, 40,
						   DW_OP_deref, DW_OP_plus_uconst, 8));
	struct rows other = run(EM_X86_64, BYTES(DW_CFA_def_cfa_expression, 2, DW_OP_breg7, 40));

	assert_rule(RULE_AT(plt, 0), UNWIND_PLT, 11, UNWIND_IN_REGISTER, -1);
	assert_rule(RULE_AT(realigned, 0), UNWIND_FP_INDIRECT, -8, UNWIND_IN_REGISTER, -1);
	assert_rule(RULE_AT(openssl, 0), UNWIND_SP_INDIRECT, 40, UNWIND_IN_REGISTER, -1);
	assert_int_equal(RULE_AT(other, 0).kind, UNWIND_UNKNOWN);
}

static void has_no_rule_from_damage_on(void **state)
{
	struct rows unbalanced =
		run(EM_X86_64, BYTES(DW_CFA_advance_loc | 5, DW_CFA_restore_state,
				     DW_CFA_advance_loc | 5, DW_CFA_def_cfa_offset, 16));
	struct rows cut = run(EM_X86_64, BYTES(DW_CFA_def_cfa_offset, 0x80));
	struct rows huge = run(EM_X86_64, BYTES(DW_CFA_def_cfa_offset, 0x80, 0x80, 0x80, 0x80, 1));

	assert_rule(RULE_AT(unbalanced, 4), UNWIND_SP, 8, UNWIND_IN_REGISTER, -1);
	assert_int_equal(RULE_AT(unbalanced, 5).kind, UNWIND_UNKNOWN);
	assert_int_equal(RULE_AT(unbalanced, 10).kind, UNWIND_UNKNOWN);
	assert_int_equal(RULE_AT(cut, 0).kind, UNWIND_UNKNOWN);
	assert_int_equal(RULE_AT(huge, 0).kind, UNWIND_UNKNOWN);
}

static struct rows infer(const uint8_t *code, size_t size)
{
	struct rows made;

	made.count = prologue_infer(code, size, 0, made.rows);
	return made;
}

static void infers_the_frame_of_a_blas_kernel(void **state)
{
	struct rows made = infer(BYTES(0x48, 0x83, 0xec, 0x60,	     /*  0: sub $96, %rsp */
				       0x48, 0x89, 0x1c, 0x24,	     /*  4: mov %rbx, (%rsp) */
				       0x48, 0x89, 0x6c, 0x24, 0x08, /*  8: mov %rbp, 8(%rsp) */
				       0x48, 0x89, 0xe3,	     /* 13: mov %rsp, %rbx */
				       0x48, 0x83, 0xe4, 0xc0,	     /* 16: and $-64, %rsp */
				       0x48, 0x89, 0xdc,	     /* 20: mov %rbx, %rsp */
				       0x48, 0x83, 0xc4, 0x60,	     /* 23: add $96, %rsp */
				       0xc3));			     /* 27: ret */

	assert_rule(RULE_AT(made, 0), UNWIND_INNERMOST_SP, 8, UNWIND_IN_REGISTER, -1);
	assert_rule(RULE_AT(made, 8), UNWIND_INNERMOST_SP, 104, UNWIND_IN_REGISTER, -1);
	assert_rule(RULE_AT(made, 20), UNWIND_INNERMOST_BX, 104, -12, -1);
	assert_rule(RULE_AT(made, 23), UNWIND_INNERMOST_SP, 104, -12, -1);
	assert_rule(RULE_AT(made, 27), UNWIND_INNERMOST_SP, 8, UNWIND_IN_REGISTER, -1);
}

static void infers_nothing_when_the_stack_moves_later(void **state)
{
	/* push %rbp; nop; sub $16, %rsp; ret */
	assert_int_equal(infer(BYTES(0x55, 0x90, 0x48, 0x83, 0xec, 0x10, 0xc3)).count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_libdw_on_real_libraries),
		cmocka_unit_test(needs_no_section_headers),
		cmocka_unit_test(follows_a_signed_arm64_frame),
		cmocka_unit_test(recognizes_common_expressions),
		cmocka_unit_test(has_no_rule_from_damage_on),
		cmocka_unit_test(infers_the_frame_of_a_blas_kernel),
		cmocka_unit_test(infers_nothing_when_the_stack_moves_later),
		cmocka_unit_test(a_small_file_without_sections_fits_under_the_memory_cap),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

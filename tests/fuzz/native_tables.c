/*
 * The input becomes the .eh_frame, the code, the symbols and the names of an otherwise sound ELF
 * file, and is then tried as a whole file too.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "native/demangle.h"
#include "native/prologue.h"
#include "native/symbols.h"
#include "native/table.h"

#define SECTION_NAMES "\0.eh_frame\0.text"
#define MAX_LOOK_UPS 16

struct wrapper {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Shdr sections[6];
	char names[24];
};

static void check_table(struct elf_file *file)
{
	g_autoptr(GArray) table = table_build(file);

	for (unsigned i = 1; table && i < table->len; i++)
		if (g_array_index(table, struct unwind_row, i - 1).address >=
		    g_array_index(table, struct unwind_row, i).address)
			abort();
}

static void check_symbols(struct elf_file *file)
{
	struct symbols *symbols = symbols_load(file, nullptr);
	struct elf_range function = {};

	for (int i = 0; i < MAX_LOOK_UPS && symbols_next(symbols, function.address + 1, &function);
	     i++) {
		const char *name = symbols_find(symbols, function.address + function.size - 1);

		g_free(name ? demangle_name(name) : nullptr);
	}
	symbols_free(symbols);
}

static void check_file(const void *head, size_t head_size, const uint8_t *data, size_t size)
{
	int fd = memfd_create("elf", 0);
	struct elf_file *file;

	if (write(fd, head, head_size) < 0 || write(fd, data, size) < 0)
		abort();
	if (elf_file_open(fd, &file))
		return;
	check_table(file);
	check_symbols(file);
	elf_file_close(file);
}

static void check_wrapped(const uint8_t *data, size_t size)
{
	const uint64_t at = sizeof(struct wrapper);
	struct wrapper wrapper = {
		.header = {.e_ident = ELFMAG "\2\1\1",
			   .e_machine = size % 4 ? EM_X86_64 : EM_AARCH64,
			   .e_entry = at + size / 2,
			   .e_phoff = offsetof(struct wrapper, segment),
			   .e_shoff = offsetof(struct wrapper, sections),
			   .e_phnum = 1,
			   .e_shnum = G_N_ELEMENTS(wrapper.sections),
			   .e_shstrndx = 1},
		.segment = {.p_type = PT_LOAD, .p_filesz = at + size},
		.sections =
			{{0},
			 {.sh_type = SHT_STRTAB,
			  .sh_offset = offsetof(struct wrapper, names),
			  .sh_size = sizeof(wrapper.names)},
			 {.sh_name = 1, .sh_addr = at, .sh_size = size},
			 {.sh_name = 11, .sh_addr = at, .sh_size = size},
			 {.sh_type = SHT_STRTAB, .sh_offset = at, .sh_size = size},
			 {.sh_type = SHT_SYMTAB, .sh_offset = at, .sh_size = size, .sh_link = 4}},
		.names = SECTION_NAMES,
	};

	check_file(&wrapper, sizeof(wrapper), data, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct unwind_row rows[PROLOGUE_MAX_ROWS];

	check_wrapped(data, size);
	check_file("", 0, data, size);
	prologue_infer(data, size, 0, rows);
	return 0;
}

/* The dynamic loader is the reference: it has resolved the same file in this process. */
#include <dlfcn.h>
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include "target/elf.h"

#include <cmocka.h>

/* On x86-64, glibc exports it in an old version and a default one. */
#define FUNCTION "pthread_cond_signal"

static Dl_info locate_function(void)
{
	Dl_info found;

	assert_true(dladdr(dlsym(dlopen("libc.so.6", RTLD_LAZY), FUNCTION), &found));
	return found;
}

static void remove_section_headers(char *bytes)
{
	Elf64_Ehdr *header = (Elf64_Ehdr *)bytes;

	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
}

static struct elf_file *open_copy(const char *path, void (*edit)(char *bytes))
{
	g_autofree char *bytes = nullptr;
	int fd = memfd_create("copy", 0);
	struct elf_file *file = nullptr;
	size_t size;

	assert_true(g_file_get_contents(path, &bytes, &size, nullptr));
	if (edit)
		edit(bytes);
	assert_int_equal(write(fd, bytes, size), size);
	assert_int_equal(elf_file_open(fd, &file), 0);
	return file;
}

static void finds_the_default_version_without_section_headers(void **state)
{
	Dl_info truth = locate_function();
	struct elf_file *file = open_copy(truth.dli_fname, remove_section_headers);
	struct elf_range symbol;
	g_autofree char *contents = nullptr;
	uint64_t offset;
	char code[8];

	assert_int_equal(elf_file_dynamic_symbol(file, FUNCTION, &symbol), 0);
	assert_int_equal(symbol.address, (char *)truth.dli_saddr - (char *)truth.dli_fbase);
	assert_int_equal(elf_file_read(file, symbol.address, code, sizeof(code)), 0);
	assert_memory_equal(code, truth.dli_saddr, sizeof(code));
	assert_int_equal(elf_file_address_to_offset(file, symbol.address, &offset), 0);
	assert_true(g_file_get_contents(truth.dli_fname, &contents, nullptr, nullptr));
	assert_memory_equal(contents + offset, truth.dli_saddr, sizeof(code));

	assert_int_equal(elf_file_dynamic_symbol(file, "pthread_cond_sig", &symbol), -ENOENT);
	assert_int_equal(elf_file_dynamic_symbol(file, "_rtld_global", &symbol), -ENOENT);
	assert_int_equal(elf_file_section(file, ".text", &symbol), -ENOENT);
	elf_file_close(file);
}

static void places_a_private_symbol_in_the_process(void **state)
{
	uintptr_t truth = (uintptr_t)open_copy;
	struct elf_file *file = open_copy("/proc/self/exe", nullptr);
	g_autoptr(GArray) mappings = nullptr;
	struct elf_range symbol, text;
	struct process *process;
	uint64_t bias = 0;

	assert_int_equal(process_open(getpid(), &process), 0);
	mappings = process_mappings(process);
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);

		if (mapping->start <= truth && truth < mapping->end)
			assert_int_equal(elf_file_load_bias(file, mapping, &bias), 0);
	}
	assert_int_equal(elf_file_static_symbol(file, "open_copy", &symbol), 0);
	assert_int_equal(symbol.address + bias, truth);
	assert_int_equal(elf_file_section(file, ".text", &text), 0);
	assert_in_range(symbol.address, text.address, text.address + text.size);
	elf_file_close(file);
	process_unref(process);
}

static void survives_truncation_while_open(void **state)
{
	struct elf_file *file = open_copy(locate_function().dli_fname, nullptr);
	struct elf_range found;

	assert_non_null(elf_file_handle(file));
	assert_int_equal(ftruncate(elf_file_descriptor(file), 0), 0);
	assert_int_equal(elf_file_dynamic_symbol(file, FUNCTION, &found), -ENOENT);
	assert_int_equal(elf_file_section(file, ".text", &found), -ENOENT);
	elf_file_close(file);
}

static void refuses_what_is_not_elf(void **state)
{
	struct elf_file *file;

	assert_int_equal(elf_file_open(memfd_create("empty", 0), &file), -ENOEXEC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_the_default_version_without_section_headers),
		cmocka_unit_test(places_a_private_symbol_in_the_process),
		cmocka_unit_test(survives_truncation_while_open),
		cmocka_unit_test(refuses_what_is_not_elf),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

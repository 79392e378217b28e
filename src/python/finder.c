/* Finds CPython among a process's mapped files by what they hold, never by their names. */
#include <errno.h>
#include <inttypes.h>

#include "python/runtime.h"

#define MAX_REMEMBERED_FILES 16384

struct python_finder {
	/* Only files without CPython: the few with it are read afresh, so are never out of date. */
	GHashTable *other_files;
};

struct python_finder *python_finder_new(void)
{
	struct python_finder *finder = g_new(struct python_finder, 1);

	finder->other_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
	return finder;
}

void python_finder_free(struct python_finder *finder)
{
	if (!finder)
		return;
	g_hash_table_unref(finder->other_files);
	g_free(finder);
}

static uint64_t exported(const struct elf_file *file, const char *name, uint64_t bias)
{
	struct elf_range symbol;

	return elf_file_dynamic_symbol(file, name, &symbol) ? 0 : symbol.address + bias;
}

/* A program that links CPython in need not export it. The section exists from 3.10. */
static uint64_t find_runtime(struct elf_file *file, bool is_program, uint64_t bias)
{
	struct elf_range found;

	if (elf_file_dynamic_symbol(file, "_PyRuntime", &found) == 0 ||
	    elf_file_section(file, ".PyRuntime", &found) == 0 ||
	    (is_program && elf_file_static_symbol(file, "_PyRuntime", &found) == 0))
		return found.address + bias;
	return 0;
}

/* -ENOEXEC if the file holds no CPython. */
static int read_symbols(const struct process *process, const struct mapping *mapping,
			bool is_program, struct python_symbols *symbols)
{
	struct elf_file *file;
	const Elf64_Phdr *tls;
	uint64_t bias;
	int error = elf_file_open_mapping(process, mapping, &file);

	if (error)
		return error;
	error = -ENOEXEC;
	if (elf_file_load_bias(file, mapping, &bias) == 0) {
		symbols->runtime = find_runtime(file, is_program, bias);
		symbols->exports_functions = exported(file, "Py_GetVersion", bias);
		/* Before 3.7 there is no runtime, but the version is still worth reporting. */
		if (symbols->runtime || symbols->exports_functions)
			error = 0;
	}
	if (!error) {
		tls = elf_file_segment(file, PT_TLS);
		symbols->tls_size = tls ? tls->p_memsz : 0;
		symbols->version = exported(file, "Py_Version", bias);
		symbols->string_type = exported(file, "PyUnicode_Type", bias);
		symbols->code_type = exported(file, "PyCode_Type", bias);
		if (elf_file_dynamic_symbol(file, "PyGILState_GetThisThreadState",
					    &symbols->tstate_getter) == 0)
			symbols->tstate_getter.address += bias;
		symbols->zeroed = elf_file_zeroed_range(file);
		symbols->zeroed.address += bias;
	}
	elf_file_close(file);
	return error;
}

static int examine_file(struct python_finder *finder, const struct process *process,
			const struct mapping *mapping, bool is_program,
			struct python_symbols *symbols)
{
	/* Inode numbers are reused, so the path and the size of the code are part of the key. */
	g_autofree char *key =
		g_strdup_printf("%" PRIx64 " %" PRIx64 " %" PRIx64 " %s", mapping->device,
				mapping->inode, mapping->end - mapping->start, mapping->path);
	int error;

	if (g_hash_table_contains(finder->other_files, key))
		return -ENOEXEC;
	error = read_symbols(process, mapping, is_program, symbols);
	if (error != -ENOEXEC)
		return error;
	if (g_hash_table_size(finder->other_files) >= MAX_REMEMBERED_FILES)
		g_hash_table_remove_all(finder->other_files);
	g_hash_table_add(finder->other_files, g_steal_pointer(&key));
	return error;
}

/* While the loader is at work, another part of the file can lie where the data will be. */
static bool is_writable(const GArray *mappings, uint64_t address)
{
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);

		if (mapping->start <= address && address < mapping->end)
			return mapping->writable;
	}
	return false;
}

static struct python *python_new(struct process *process, const struct mapping *code,
				 const struct python_symbols *symbols)
{
	struct python *python = g_atomic_rc_box_new0(struct python);

	python->process = process_ref(process);
	python->symbols = *symbols;
	python->code = *code;
	python->code.path = g_strdup(code->path);
	return python;
}

struct search {
	struct process *process;
	const GArray *mappings;
	struct python *best;
	int best_status;
	int failure;
};

/* `status` is that of reading the symbols. */
static void try_file(struct search *search, const struct mapping *mapping,
		     const struct python_symbols *symbols, int status)
{
	struct python *found = nullptr;

	if (status == 0) {
		found = python_new(search->process, mapping, symbols);
		status = !symbols->runtime || is_writable(search->mappings, symbols->runtime)
				 ? python_load(found)
				 : PYTHON_STARTING;
	}
	/* A file that we may not open could be the one, so "absent" would be a guess. */
	if (status == -ESRCH || status == -EPERM || status == -EACCES || status == -EMFILE)
		search->failure = status;
	if (status > search->best_status) {
		python_unref(search->best);
		search->best = g_steal_pointer(&found);
		search->best_status = status;
	}
	python_unref(found);
}

/*
 * A process can map several runtimes, of which it has usually started one. A program that has the
 * runtime but exports no functions either links CPython in, or holds libpython's runtime by a copy
 * relocation. The library then uses that copy, and its own stays as it was loaded.
 */
int python_find(struct python_finder *finder, struct process *process, struct python **python)
{
	g_autoptr(GArray) mappings = process_mappings(process);
	struct search search = {process, mappings, .best_status = PYTHON_ABSENT};
	struct python_symbols program = {};
	const struct mapping *program_code = nullptr;
	int files = 0;

	if (!mappings)
		return -errno;
	for (guint i = 0; i < mappings->len && search.best_status != PYTHON_READY; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
		struct python_symbols symbols = {};
		int status;

		if (!mapping->executable || !mapping->inode)
			continue;
		status = examine_file(finder, process, mapping, files++ == 0, &symbols);
		if (status == 0 && !symbols.exports_functions && !program_code) {
			program = symbols;
			program_code = mapping;
			continue;
		}
		try_file(&search, mapping, &symbols, status);
		if (status == 0 && program_code && search.best_status != PYTHON_READY) {
			symbols.runtime = program.runtime;
			try_file(&search, mapping, &symbols, status);
		}
	}
	if (program_code && search.best_status != PYTHON_READY)
		try_file(&search, program_code, &program, 0);
	if (!search.best)
		return search.failure;
	*python = search.best;
	return search.best_status;
}

#include "native/symbols.h"

#include <string.h>
#include <unistd.h>

#include "base/compare.h"
#include "native/cfi.h"

#define EVAL_LOOP "_PyEval_EvalFrameDefault"
#define MAX_ENTRIES (4 << 20)
#define MAX_FUNCTIONS (1 << 20)
#define MAX_NAME_BYTES 1024
#define MAX_CACHED_NAMES 1024
#define ENTRIES_PER_READ 1024
#define MAX_CANDIDATES 32 /* aliases, and functions that lie inside others */

/* Names stay in the file until they are wanted: those of a C++ library run to many megabytes. */
struct symbol {
	uint32_t address;
	uint32_t size;
	uint32_t name; /* an offset into the source's strings */
	uint8_t source;
	uint8_t binding;
};

struct source {
	int fd;
	uint64_t strings_offset;
	uint64_t strings_size;
};

struct symbols {
	GArray *functions; /* in address order */
	struct source sources[3];
	unsigned source_count;
	struct elf_range cold_eval_loop;
	GHashTable *names; /* of the functions looked up so far, by index */
};

static void add_functions(struct symbols *symbols, const Elf64_Sym *entries, size_t count)
{
	for (const Elf64_Sym *entry = entries; entry < entries + count; entry++) {
		int type = ELF64_ST_TYPE(entry->st_info);
		struct symbol symbol = {entry->st_value, entry->st_size, entry->st_name,
					symbols->source_count, ELF64_ST_BIND(entry->st_info)};

		if ((type == STT_FUNC || type == STT_GNU_IFUNC) && entry->st_shndx != SHN_UNDEF &&
		    entry->st_name && entry->st_size &&
		    (entry->st_value | entry->st_size) <= UINT32_MAX &&
		    symbols->functions->len < MAX_FUNCTIONS)
			g_array_append_val(symbols->functions, symbol);
	}
}

static void add_table(struct symbols *symbols, struct elf_file *file, uint32_t type)
{
	Elf *elf = elf_file_handle(file);
	const Elf64_Shdr *table = nullptr, *strings;
	int fd = elf_file_descriptor(file);
	Elf64_Sym entries[ENTRIES_PER_READ];
	Elf_Scn *section = nullptr;
	size_t count;

	do {
		section = elf_nextscn(elf, section);
		table = elf64_getshdr(section);
	} while (table && table->sh_type != type);
	strings = table ? elf64_getshdr(elf_getscn(elf, table->sh_link)) : nullptr;
	if (!strings)
		return;

	count = MIN(table->sh_size / sizeof(*entries), MAX_ENTRIES);
	for (size_t done = 0; done < count; done += ENTRIES_PER_READ) {
		ssize_t size =
			pread(fd, entries, MIN(count - done, ENTRIES_PER_READ) * sizeof(*entries),
			      (off_t)(table->sh_offset + done * sizeof(*entries)));

		if (size <= 0)
			break;
		add_functions(symbols, entries, size / sizeof(*entries));
	}
	symbols->sources[symbols->source_count++] =
		(struct source){fd, strings->sh_offset, strings->sh_size};
}

static int compare_symbols(const void *a, const void *b)
{
	const struct symbol *left = a, *right = b;

	return COMPARE(left->address, right->address);
}

/* Whether `part` starts inside a frame that `function` sets up, and so cannot be called. */
static bool continues(const struct eh_function *part, const struct eh_function *function)
{
	struct unwind_row first, row;
	struct cfi cfi;

	cfi_start(&cfi, part);
	if (!cfi_next_row(&cfi, &first) || first.rule.kind < UNWIND_SP ||
	    cfi_same_rule(first.rule, part->common->machine->at_entry))
		return false;
	cfi_start(&cfi, function);
	while (cfi_next_row(&cfi, &row))
		if (cfi_same_rule(row.rule, first.rule))
			return true;
	return false;
}

/* Compilers write a cold part's FDE right after its function's, and linkers keep that order. */
static bool find_cold_part(struct elf_file *file, uint64_t address, struct elf_range *cold)
{
	struct eh_frame frame;
	bool found = false;

	eh_frame_read(file, &frame);
	for (unsigned i = 1; i < frame.functions->len; i++) {
		const struct eh_function *part =
			&g_array_index(frame.functions, struct eh_function, i);

		if (part[-1].start == address) {
			found = continues(part, part - 1);
			*cold = (struct elf_range){part->start, part->end - part->start};
			break;
		}
	}
	eh_frame_clear(&frame);
	return found;
}

struct symbols *symbols_load(struct elf_file *file, struct elf_file *debug_file)
{
	struct symbols *symbols = g_new0(struct symbols, 1);
	struct elf_range eval_loop, cold;

	symbols->functions = g_array_new(false, false, sizeof(struct symbol));
	symbols->names = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
	add_table(symbols, file, SHT_DYNSYM);
	add_table(symbols, file, SHT_SYMTAB);
	if (debug_file)
		add_table(symbols, debug_file, SHT_SYMTAB);
	g_array_sort(symbols->functions, compare_symbols);

	if (!elf_file_dynamic_symbol(file, EVAL_LOOP, &eval_loop) &&
	    find_cold_part(file, eval_loop.address, &cold))
		symbols->cold_eval_loop = cold;
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	g_array_unref(symbols->functions);
	g_hash_table_unref(symbols->names);
	g_free(symbols);
}

size_t symbols_bytes(const struct symbols *symbols)
{
	return symbols->functions->len * sizeof(struct symbol);
}

/* "" if it cannot be read. */
static const char *name_of(const struct symbols *symbols, unsigned index)
{
	const struct symbol *symbol = &g_array_index(symbols->functions, struct symbol, index);
	const struct source *source = &symbols->sources[symbol->source];
	char *name = g_hash_table_lookup(symbols->names, GUINT_TO_POINTER(index));
	char text[MAX_NAME_BYTES + 1] = "";

	if (name)
		return name;
	if (symbol->name >= source->strings_size ||
	    pread(source->fd, text, MIN(source->strings_size - symbol->name, MAX_NAME_BYTES),
		  (off_t)(source->strings_offset + symbol->name)) < 0)
		return "";
	name = g_strndup(text, strcspn(text, "@")); /* without a symbol version */
	g_hash_table_insert(symbols->names, GUINT_TO_POINTER(index), name);
	return name;
}

static unsigned count_starting_before(const struct symbols *symbols, uint64_t address)
{
	const struct symbol *functions = (const struct symbol *)symbols->functions->data;
	unsigned low = 0, high = symbols->functions->len;

	while (low < high) {
		unsigned middle = (low + high) / 2;

		if (functions[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool symbols_next(const struct symbols *symbols, uint64_t address, struct elf_range *function)
{
	unsigned index = count_starting_before(symbols, address);
	const struct symbol *symbol;

	if (index == symbols->functions->len)
		return false;
	symbol = &g_array_index(symbols->functions, struct symbol, index);
	*function = (struct elf_range){symbol->address, symbol->size};
	return true;
}

/* Lowest for the name that a programmer would have called. */
static size_t alias_rank(const char *name, uint8_t binding)
{
	size_t obscurity = strspn(name, "_") + (binding == STB_LOCAL ? MAX_NAME_BYTES : 0);

	return 2 * obscurity + (binding == STB_WEAK);
}

const char *symbols_find(const struct symbols *symbols, uint64_t address)
{
	const struct symbol *functions = (const struct symbol *)symbols->functions->data;
	unsigned after = count_starting_before(symbols, address + 1);
	const struct symbol *best = nullptr;
	const char *best_name = nullptr;
	size_t best_rank = SIZE_MAX;

	if (g_hash_table_size(symbols->names) > MAX_CACHED_NAMES)
		g_hash_table_remove_all(symbols->names);
	for (unsigned i = after; i-- > 0 && after - i <= MAX_CANDIDATES;) {
		const char *name;
		size_t rank;

		if (best && functions[i].address != best->address)
			break;
		if (address - functions[i].address >= functions[i].size)
			continue;
		name = name_of(symbols, i);
		rank = alias_rank(name, functions[i].binding);
		if (*name && rank <= best_rank) {
			best = &functions[i];
			best_name = name;
			best_rank = rank;
		}
	}
	if (!best && address - symbols->cold_eval_loop.address < symbols->cold_eval_loop.size)
		return EVAL_LOOP ".cold";
	return best_name;
}

bool symbols_is_eval_loop(const char *name)
{
	return !strcmp(name, EVAL_LOOP) || g_str_has_prefix(name, EVAL_LOOP ".");
}

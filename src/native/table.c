#include "native/table.h"

#include <errno.h>
#include <stdlib.h>

#include "base/compare.h"
#include "native/cfi.h"
#include "native/prologue.h"
#include "native/symbols.h"

#define MAX_ROWS ((1 << UNWIND_ROW_BITS) - 2)
#define MAX_BUILT_BYTES (20 << 20)
/*
 * A gap this short is padding, or the end of glibc's clone(), whose CFI stops before the system
 * call. Either way the last rule holds, if it is that of an empty frame.
 */
#define SHORT_GAP 16
#define MAX_ENTRY_CODE 128
/* Every library has a gap nearly this long, for the C runtime's start-up code. */
#define LONG_GAP 256
#define MAX_INFERRED_FUNCTION_BYTES (1 << 20)
#define MAX_INFERRED_BYTES (128 << 20)
#define BYTES_CHARGED_PER_READ 1024

/* Code that no FDE describes, but whose rule is known all the same. */
struct stub {
	struct elf_range range;
	struct unwind_rule rule;
};

struct builder {
	const struct machine *machine;
	struct elf_file *file;
	struct symbols *symbols; /* nullptr until a long gap needs them */
	uint64_t inferred_bytes;
	struct elf_range text; /* where rules may be inferred; may be empty */
	struct unwind_row page[UNWIND_PAGE_ROWS];
	unsigned row_count; /* in all */
	table_page_fn *take;
	void *context;
	int error;
	struct stub stubs[3];
	unsigned stub_count;
	uint32_t end; /* of the code covered so far */
};

static struct unwind_row *last_row(struct builder *builder)
{
	return builder->row_count ? &builder->page[(builder->row_count - 1) % UNWIND_PAGE_ROWS]
				  : nullptr;
}

static void hand_over_page(struct builder *builder)
{
	if (builder->row_count && !builder->error)
		builder->error = builder->take(builder->context, builder->page,
					       (builder->row_count - 1) % UNWIND_PAGE_ROWS + 1);
}

static void add_row(struct builder *builder, struct unwind_row row)
{
	struct unwind_row *last = last_row(builder);

	if (last && last->address == row.address) {
		*last = row;
	} else if (builder->row_count == MAX_ROWS) {
		builder->error = -E2BIG;
	} else if (!last || !cfi_same_rule(last->rule, row.rule)) {
		if (builder->row_count % UNWIND_PAGE_ROWS == 0)
			hand_over_page(builder);
		builder->page[builder->row_count++ % UNWIND_PAGE_ROWS] = row;
	}
}

static void leave_gap_until(struct builder *builder, uint32_t address)
{
	const struct unwind_row *last = last_row(builder);
	uint32_t gap = address - builder->end;

	if (last && gap &&
	    !(gap < SHORT_GAP && cfi_same_rule(last->rule, builder->machine->at_entry)))
		add_row(builder, (struct unwind_row){builder->end, {.kind = UNWIND_UNKNOWN}});
	builder->end = address;
}

static void infer_function(struct builder *builder, const struct elf_range *function)
{
	struct unwind_row rows[PROLOGUE_MAX_ROWS];
	g_autofree uint8_t *code = nullptr;
	unsigned count;

	if (function->size > MAX_INFERRED_FUNCTION_BYTES)
		return;
	builder->inferred_bytes += MAX(function->size, BYTES_CHARGED_PER_READ);
	code = g_malloc(function->size);
	if (elf_file_read(builder->file, function->address, code, function->size))
		return;
	count = prologue_infer(code, function->size, function->address, rows);
	if (!count)
		return;
	leave_gap_until(builder, function->address);
	for (unsigned i = 0; i < count; i++)
		add_row(builder, rows[i]);
	builder->end += function->size;
}

static void infer_until(struct builder *builder, uint32_t address)
{
	struct elf_range function = {builder->end, 0};
	struct elf_range text = builder->text;
	int64_t gap =
		(int64_t)(MIN(address, text.address + text.size) - MAX(builder->end, text.address));

	if (!builder->machine->infers_rules || gap < LONG_GAP)
		return;
	if (!builder->symbols)
		builder->symbols = symbols_load(builder->file, nullptr);
	while (builder->inferred_bytes < MAX_INFERRED_BYTES &&
	       symbols_next(builder->symbols, function.address + function.size, &function) &&
	       function.address + function.size <= address)
		infer_function(builder, &function);
}

static void fill_until(struct builder *builder, uint32_t address)
{
	for (unsigned i = 0; i < builder->stub_count; i++) {
		const struct stub *stub = &builder->stubs[i];

		if (stub->range.address < builder->end || stub->range.address >= address)
			continue;
		infer_until(builder, stub->range.address);
		leave_gap_until(builder, stub->range.address);
		add_row(builder, (struct unwind_row){builder->end, stub->rule});
		builder->end += MIN(stub->range.size, address - builder->end);
	}
	infer_until(builder, address);
	leave_gap_until(builder, address);
}

static void add_function(struct builder *builder, const struct eh_function *function)
{
	struct unwind_row row;
	struct cfi cfi;

	/* A signal trampoline's FDE starts a byte early, which can lie in its neighbour's. */
	if (function->end <= builder->end)
		return;
	fill_until(builder, MAX(function->start, builder->end));
	cfi_start(&cfi, function);
	while (cfi_next_row(&cfi, &row)) {
		row.address = MAX(row.address, builder->end);
		add_row(builder, row);
	}
	builder->end = function->end;
}

/* The arm64 vDSO's trampoline is known by its code, as it is to libgcc and gdb. */
static bool find_trampoline(struct elf_file *file, struct elf_range *range)
{
	const uint32_t sigreturn[] = {0xd2801168 /* mov x8, #139 */, 0xd4000001 /* svc #0 */};
	uint32_t code[2];

	if (elf_file_dynamic_symbol(file, "__kernel_rt_sigreturn", range) ||
	    elf_file_read(file, range->address, code, sizeof(code)) ||
	    memcmp(code, sigreturn, sizeof(code)) != 0)
		return false;
	/* A return address is looked up one byte early. */
	*range = (struct elf_range){range->address - 1, sizeof(code) + 1};
	return true;
}

static int compare_stubs(const void *a, const void *b)
{
	uint64_t left = ((const struct stub *)a)->range.address;
	uint64_t right = ((const struct stub *)b)->range.address;

	return COMPARE(left, right);
}

static void find_stubs(struct builder *builder)
{
	struct elf_file *file = builder->file;
	const Elf64_Ehdr *header = elf64_getehdr(elf_file_handle(file));
	const struct machine *machine = builder->machine;
	struct stub *stub = builder->stubs;
	struct elf_range range;

	/* The loader's _start has no CFI. A plain library's entry point is just its first code. */
	if (header && builder->text.size && header->e_entry > builder->text.address)
		*stub++ = (struct stub){{header->e_entry, MAX_ENTRY_CODE},
					{.kind = UNWIND_OUTERMOST}};
	if (machine->has_bare_stubs && !elf_file_section(file, ".plt", &range))
		*stub++ = (struct stub){range, machine->at_entry};
	if (machine->has_bare_stubs && find_trampoline(file, &range))
		*stub++ = (struct stub){range, machine->signal_return};
	builder->stub_count = stub - builder->stubs;
	qsort(builder->stubs, builder->stub_count, sizeof(*stub), compare_stubs);
}

/* Infers no rules where little code has CFI, as in musl: compiled prologues vary too much. */
static struct elf_range text_worth_inferring(struct elf_file *file, const GArray *functions)
{
	struct elf_range text = {};
	uint64_t described = 0;

	for (unsigned i = 0; i < functions->len; i++) {
		const struct eh_function *function =
			&g_array_index(functions, struct eh_function, i);

		described += function->end - function->start;
	}
	if (elf_file_section(file, ".text", &text) || described < text.size / 4)
		return (struct elf_range){};
	return text;
}

static int compare_functions(const void *a, const void *b)
{
	uint32_t left = ((const struct eh_function *)a)->start;
	uint32_t right = ((const struct eh_function *)b)->start;

	return COMPARE(left, right);
}

int table_stream(struct elf_file *file, table_page_fn *take, void *context)
{
	struct builder builder = {
		.machine = machine_of(file), .file = file, .take = take, .context = context};
	struct eh_frame frame;
	int error = eh_frame_read(file, &frame);

	if (!error && builder.machine) {
		builder.text = text_worth_inferring(file, frame.functions);
		find_stubs(&builder);
		g_array_sort(frame.functions, compare_functions);
		for (unsigned i = 0; i < frame.functions->len && !builder.error; i++)
			add_function(&builder,
				     &g_array_index(frame.functions, struct eh_function, i));
		fill_until(&builder, UNWIND_NO_ADDRESS);
		hand_over_page(&builder);
	}
	eh_frame_clear(&frame);
	symbols_free(builder.symbols);
	return error ?: builder.error;
}

static int append_page(void *context, const struct unwind_row *rows, unsigned count)
{
	GArray *table = g_array_append_vals(context, rows, count);

	return table->len * sizeof(*rows) > MAX_BUILT_BYTES ? -E2BIG : 0;
}

GArray *table_build(struct elf_file *file)
{
	GArray *table = g_array_new(false, false, sizeof(struct unwind_row));

	if (table_stream(file, append_page, table))
		g_clear_pointer(&table, g_array_unref);
	return table;
}

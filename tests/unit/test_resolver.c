#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <glib/gstdio.h>
#include <sanitizer/allocator_interface.h>

#include "model/profile.h"
#include "resolve/kernel_symbols.h"
#include "resolve/merge.h"
#include "resolve/resolver.h"

/* `expected` has ";name" for each frame, outermost first. */
static void check_stack(const struct stack_table *stacks, uint32_t stack, const char *expected)
{
	g_autoptr(GString) text = g_string_new("");

	for (; stack != EMPTY_STACK; stack = stack_parent(stacks, stack))
		g_string_prepend_c(g_string_prepend(text, stack_frame(stacks, stack)->function),
				   ';');
	assert_string_equal(text->str, expected);
}

static void records_resolve_even_if_their_process_is_never_added(void **state)
{
	struct stack_table *stacks = stack_table_new();
	struct resolver *resolver = resolver_new(stacks, nullptr);
	struct {
		struct code_header header;
		uint16_t name[4];
	} code = {{.kind = EVENT_CODE,
		   .minor = 12,
		   .id = 7,
		   .image = 1,
		   .flags = 0x80,
		   .parts = {{0, 4, 4, 2}}},
		  {0x434, 0x430}};
	struct {
		struct stack_header header;
		struct python_frame frames[2];
	} stack = {{.kind = EVENT_STACK, .python_count = 2, .id = 100, .image = 1},
		   {{.code = 7}, {.code = 8}}};

	resolver_handle_record(resolver, &code, sizeof(code));
	resolver_handle_record(resolver, &stack, sizeof(stack));
	check_stack(stacks, resolver_stack(resolver, 100), ";[unknown code];да");
	assert_true(stack_frame(stacks, resolver_stack(resolver, 100))->coroutine);

	stack.header.id = 101;
	stack.header.python_end = PYTHON_TORN;
	resolver_handle_record(resolver, &stack, sizeof(stack));
	stack.header.id = 102;
	resolver_handle_record(resolver, &stack, sizeof(stack) - 1);
	resolver_forget_image(resolver, 1);
	check_stack(stacks, resolver_stack(resolver, 101), ";[torn];[unknown code];да");
	check_stack(stacks, resolver_stack(resolver, 102), ";[lost]");
	check_stack(stacks, resolver_stack(resolver, STACK_LOST), ";[lost]");
	check_stack(stacks, resolver_stack(resolver, STACK_NONE), "");
	resolver_free(resolver);
	stack_table_free(stacks);
}

/* Sends a function with a long name of its own, and a stack of it alone. Returns the stack's id. */
static uint64_t define_function(struct resolver *resolver, uint64_t number)
{
	struct {
		struct code_header header;
		char name[200];
	} code = {{.kind = EVENT_CODE, .minor = 12, .id = number, .parts = {{0, 200, 200, 1}}}, ""};
	struct {
		struct stack_header header;
		struct python_frame frame;
	} stack = {{.kind = EVENT_STACK, .python_count = 1, .id = number << 3 | STACK_ID_BITS},
		   {.code = number}};

	g_snprintf(code.name, sizeof(code.name), "%0199" G_GUINT64_FORMAT, number);
	resolver_handle_record(resolver, &code, sizeof(code));
	resolver_handle_record(resolver, &stack, sizeof(stack));
	return stack.header.id;
}

static uint64_t number_in_name(struct resolver *resolver, struct stack_table *stacks, uint64_t id)
{
	return g_ascii_strtoull(stack_frame(stacks, resolver_stack(resolver, id))->function,
				nullptr, 10);
}

static void endless_new_code_is_named_in_flat_memory(void **state)
{
	size_t before = __sanitizer_get_current_allocated_bytes();
	struct stack_table *stacks = stack_table_new();
	struct resolver *resolver = resolver_new(stacks, nullptr);
	uint64_t kept, number = 1;

	resolver_limit_memory(resolver);
	kept = define_function(resolver, number);
	for (int segment = 0; segment < 40; segment++) {
		for (int i = 0; i < 1000; i++) {
			uint64_t id = define_function(resolver, ++number);

			assert_int_equal(number_in_name(resolver, stacks, id), number);
		}
		assert_int_equal(number_in_name(resolver, stacks, kept), 1);
		resolver_collect(resolver);
		assert_in_range(__sanitizer_get_current_allocated_bytes() - before, 0, 5 << 20);
	}
	assert_int_equal(resolver_stacks_refused(resolver), 0);
	resolver_free(resolver);
	stack_table_free(stacks);
}

static void a_flood_is_labelled_and_counted_and_then_naming_recovers(void **state)
{
	size_t before = __sanitizer_get_current_allocated_bytes();
	struct stack_table *stacks = stack_table_new();
	struct resolver *resolver = resolver_new(stacks, nullptr);
	uint64_t id = 0, refused = 0, flood = 40000;

	resolver_limit_memory(resolver);
	for (uint64_t number = 1; number <= flood; number++) {
		id = define_function(resolver, number);
		refused += stack_ends_in(stacks, resolver_stack(resolver, id), LABEL_PAST_LIMIT);
	}
	assert_in_range(refused, flood / 4, flood * 3 / 4);
	assert_int_equal(resolver_stacks_refused(resolver), refused);
	assert_in_range(__sanitizer_get_current_allocated_bytes() - before, 0, 24 << 20);
	assert_true(resolver_collect(resolver));
	resolver_collect(resolver);
	assert_int_equal(number_in_name(resolver, stacks, define_function(resolver, flood)), flood);
	resolver_free(resolver);
	stack_table_free(stacks);
}

/* Native frames are digits and Python frames are letters, innermost first. */
static void check_merge(const struct python_frame *python, size_t count, bool complete,
			const char *expected)
{
	static const struct native_frame native[] = {{0, 10}, {0, 20}, {0, 30}, {0, 40}, {0, 50}};
	static const bool in_eval_loop[] = {false, true, false, true, false};
	struct merge_input input = {python, count, native, in_eval_loop, 5, complete};
	struct merged_frame merged[16];
	char text[16] = "";

	for (size_t i = merge_frames(&input, merged); i--;)
		text[i] = (char)((merged[i].is_python ? 'a' : '0') + merged[i].index);
	assert_string_equal(text, expected);
}

static void python_frames_replace_the_loop_that_holds_their_entry(void **state)
{
	check_merge((struct python_frame[]){{}, {.entry = 15}, {.entry = 35}}, 3, true, "0ab2c4");
	check_merge((struct python_frame[]){{}, {.entry = 35}}, 2, true, "012ab4");
	check_merge((struct python_frame[]){{.entry = 15}, {.entry = 95}}, 2, false, "0a234b");
}

static void without_entries_frames_and_loops_pair_up_in_order(void **state)
{
	static const struct python_frame frames[3];

	check_merge(frames, 2, true, "0a2b4");
	check_merge(frames, 1, true, "012a4");
	check_merge(frames, 1, false, "0a234");
	check_merge(frames, 3, false, "0a2b4c");
}

static void kernel_frames_leave_out_the_tracer(void **state)
{
	g_autofree char *path = nullptr;

	g_close(g_file_open_tmp(nullptr, &path, nullptr), nullptr);
	g_file_set_contents(path,
			    "300 t bpf_trace_run4\n100 T do_read\t[module]\n180 D data\n"
			    "200 t __schedule\n400 t helper\n",
			    -1, nullptr);

	struct kernel_symbols *symbols = kernel_symbols_load(path);
	struct stack_table *stacks = stack_table_new();
	const __u64 addresses[] = {0x410, 0x310, 0x210, 0x200};

	g_unlink(path);
	check_stack(stacks, kernel_push_addresses(symbols, stacks, EMPTY_STACK, addresses, 4),
		    ";do_read;__schedule");
	kernel_symbols_free(symbols);
	stack_table_free(stacks);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_resolve_even_if_their_process_is_never_added),
		cmocka_unit_test(endless_new_code_is_named_in_flat_memory),
		cmocka_unit_test(a_flood_is_labelled_and_counted_and_then_naming_recovers),
		cmocka_unit_test(python_frames_replace_the_loop_that_holds_their_entry),
		cmocka_unit_test(without_entries_frames_and_loops_pair_up_in_order),
		cmocka_unit_test(kernel_frames_leave_out_the_tracer),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

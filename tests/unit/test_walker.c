#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "abi/types.h"
#include "base/clock.h"
#include "fake_frames.h"
#include "python/code.h"

struct fixture {
	struct fake fake;
	struct python_walker *walker;
	GHashTable *codes;
	uint64_t since_ns;
};

static bool has_code(void *context, uint64_t id)
{
	return g_hash_table_contains(context, GSIZE_TO_POINTER(id));
}

static void keep_code(void *context, const void *record, size_t size)
{
	struct python_code *code = python_code_parse(record, size);

	assert_non_null(code);
	assert_true(g_hash_table_insert(context, GSIZE_TO_POINTER(code->header.id), code));
}

static int set_up(void **state)
{
	struct fixture *f = *state = g_new0(struct fixture, 1);

	f->fake = fake_open();
	f->codes =
		g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)python_code_free);
	f->walker = python_walker_new(&(struct code_sink){has_code, keep_code, f->codes});
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	python_walker_free(f->walker);
	g_hash_table_unref(f->codes);
	fake_close(&f->fake);
	g_free(f);
	return 0;
}

static struct python_stack walk(struct fixture *f)
{
	struct python_image image = {1, f->fake.process, &f->fake.layout,
				     clock_ns(CLOCK_MONOTONIC)};

	return python_walker_walk(f->walker, &image, f->fake.tstate, f->since_ns);
}

static struct python_code *innermost_code(struct fixture *f)
{
	return g_hash_table_lookup(f->codes, GSIZE_TO_POINTER(walk(f).frames[0].code));
}

/* `expected` has "name:line " for each frame, innermost first. */
static void check_walk(struct fixture *f, enum python_end end, const char *expected)
{
	struct python_stack stack = walk(f);
	g_autoptr(GString) text = g_string_new("");

	for (size_t i = 0; i < stack.count; i++) {
		struct python_code *code =
			g_hash_table_lookup(f->codes, GSIZE_TO_POINTER(stack.frames[i].code));

		g_string_append_printf(text, "%s:%d ", code->name,
				       python_code_line(code, stack.frames[i].offset));
	}
	assert_string_equal(text->str, expected);
	assert_int_equal(stack.end, end);
}

static void markers_and_shims_are_not_frames(void **state)
{
	struct fixture *f = *state;
	uint64_t shim = fake_code(&f->fake, "shim"), entry = fake_enter(&f->fake);

	check_walk(f, PYTHON_COMPLETE, "");
	fake_store(shim + f->fake.layout.code_first_traceable, 2, 4);
	fake_call(&f->fake, fake_code(&f->fake, "outer"), 1);
	fake_call(&f->fake, shim, 1);
	fake_call(&f->fake, fake_code(&f->fake, "inner") | 1, 3);
	check_walk(f, PYTHON_COMPLETE, "inner:4 outer:2 ");
	assert_int_equal(walk(f).frames[0].entry, 0);
	assert_int_equal(walk(f).frames[1].entry, entry);
}

static void the_limit_counts_only_real_frames(void **state)
{
	struct fixture *f = *state;
	uint64_t code = fake_code(&f->fake, "f");

	for (int depth = 1; depth <= PYTHON_MAX_FRAMES + 1; depth++) {
		fake_enter(&f->fake);
		fake_call(&f->fake, code, 0);

		struct python_stack stack = walk(f);

		assert_int_equal(stack.count, MIN(depth, PYTHON_MAX_FRAMES));
		assert_int_equal(stack.end,
				 depth > PYTHON_MAX_FRAMES ? PYTHON_TOO_DEEP : PYTHON_COMPLETE);
	}
}

static void damage_ends_the_walk_and_keeps_what_was_read(void **state)
{
	struct fixture *f = *state;
	uint64_t code = fake_code(&f->fake, "outer"), marker = fake_enter(&f->fake);

	fake_call(&f->fake, code, 0);
	fake_call(&f->fake, fake_code(&f->fake, "inner"), 0);
	fake_store(marker + f->fake.layout.frame_previous, marker, 8);
	check_walk(f, PYTHON_TOO_DEEP, "inner:1 outer:1 ");
	fake_store(marker + f->fake.layout.frame_previous, 8, 8);
	check_walk(f, PYTHON_TORN, "inner:1 outer:1 ");
	fake_define(&f->fake, code, "impostor");
	fake_store(code + 8, fake_type(&f->fake, "codec"), 8);
	check_walk(f, PYTHON_TORN, "inner:1 ");
}

static void a_reused_address_gets_its_new_name(void **state)
{
	struct fixture *f = *state;
	uint64_t code = fake_code(&f->fake, "first");

	fake_call(&f->fake, code, 0);
	check_walk(f, PYTHON_COMPLETE, "first:1 ");
	fake_define(&f->fake, code, "second");
	check_walk(f, PYTHON_COMPLETE, "second:1 ");
	f->fake.layout.code_version = NO_FIELD;
	check_walk(f, PYTHON_COMPLETE, "second:1 ");
	f->fake.layout.code_version = fake_layout(12).code_version;
	fake_define(&f->fake, code, "first");
	f->fake.layout.code_version = NO_FIELD;
	check_walk(f, PYTHON_COMPLETE, "first:1 ");
	assert_int_equal(g_hash_table_size(f->codes), 2);
}

static void hot_code_is_confirmed_at_every_walk(void **state)
{
	struct fixture *f = *state;
	uint64_t code = fake_code(&f->fake, "first");

	fake_call(&f->fake, code, 0);
	for (int i = 0; i < 10000; i++)
		walk(f);
	fake_define(&f->fake, code, "second");
	check_walk(f, PYTHON_COMPLETE, "second:1 ");
}

static void only_reads_made_while_the_thread_was_blocked_are_shared(void **state)
{
	struct fixture *f = *state;
	uint64_t code = fake_code(&f->fake, "first");

	fake_call(&f->fake, code, 0);
	check_walk(f, PYTHON_COMPLETE, "first:1 ");
	fake_define(&f->fake, code, "second");
	f->since_ns = clock_ns(CLOCK_MONOTONIC);
	check_walk(f, PYTHON_COMPLETE, "second:1 ");
	fake_store(code + f->fake.layout.code_name, 8, 8);
	fake_store(code + f->fake.layout.code_version, 0, 4);
	check_walk(f, PYTHON_COMPLETE, "second:1 ");
}

static void every_byte_of_a_name_or_a_path_tells_code_apart(void **state)
{
	struct fixture *f = *state;
	uint64_t code = fake_code(&f->fake, "f");
	g_autofree char *text = g_strnfill(CODE_PART_BYTES, 'a');
	uint64_t string = fake_string(&f->fake, text);
	char *stored = GSIZE_TO_POINTER(string + f->fake.layout.string_ascii_data);

	fake_call(&f->fake, code, 0);
	fake_store(code + f->fake.layout.code_version, 0, 4);
	fake_store(code + f->fake.layout.code_name, string, 8);
	fake_store(code + f->fake.layout.code_filename, string, 8);
	for (size_t at = 0; at < CODE_PART_BYTES; at++) {
		stored[at] = text[at] = 'b';
		assert_string_equal(innermost_code(f)->name, text);
		assert_string_equal(innermost_code(f)->file, text);
		stored[at] = text[at] = 'a';
	}
}

static void a_path_too_long_to_copy_keeps_its_end(void **state)
{
	struct fixture *f = *state;
	uint64_t code = fake_code(&f->fake, "f");
	g_autofree char *directory = g_strnfill(2 * CODE_PART_BYTES, 'd');
	g_autofree char *path = g_strconcat(directory, "/app.py", nullptr);

	fake_call(&f->fake, code, 0);
	fake_store(code + f->fake.layout.code_filename, fake_string(&f->fake, path), 8);
	assert_true(g_str_has_prefix(innermost_code(f)->file, "...ddd"));
	assert_true(g_str_has_suffix(innermost_code(f)->file, "ddd/app.py"));
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(markers_and_shims_are_not_frames),
		TEST(the_limit_counts_only_real_frames),
		TEST(damage_ends_the_walk_and_keeps_what_was_read),
		TEST(a_reused_address_gets_its_new_name),
		TEST(hot_code_is_confirmed_at_every_walk),
		TEST(only_reads_made_while_the_thread_was_blocked_are_shared),
		TEST(every_byte_of_a_name_or_a_path_tells_code_apart),
		TEST(a_path_too_long_to_copy_keeps_its_end),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

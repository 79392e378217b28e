#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "python/line_table.h"

/*
 * What three versions write for a function on line 10 that loops on 11, makes a call on 12 with an
 * argument on 313, and returns on 314. The expected offsets are from dis.findlinestarts().
 */
#define TABLE(version, text) {version, 10, (const uint8_t *)(text), sizeof(text) - 1, false}
static const struct line_table starts = TABLE(
	8,
	"\x00\x01\x08\x01\x04\x7f\x00\x7f\x00\x2f\x02\x80\x00\x80\x00\xd3\x06\x7f\x00\x7f\x00\x30");
static const struct line_table ranges = TABLE(
	10,
	"\x08\x01\x04\x01\x00\x7f\x00\x7f\x02\x2f\x00\x81\x00\x81\x06\xd1\x00\x7f\x00\x7f\x04\x30");
static const struct line_table locations = TABLE(
	11,
	"\x80\x00\xd8\x0d\x0e\xf0\x00\x6e\x04\x05\x0d\xf0\x00\x6e\x04\x05\x0d\x88\x01\xdd\x08\x09"
	"\x88\x21\xf0\x5a\x09\x00\x0b\x0c\xf1\x5b\x09\x6d\x04\x09\x0d\xf4\x00\x6d\x04\x09\x0d\xf0"
	"\x00\x6d\x04\x09\x0d\xf0\x00\x6d\x04\x09\x0d\xf0\x5c\x09\x00\x0c\x0d\x80\x48");

/* `offsets` holds where each line starts, and then where the code ends. */
static void check_lines(const struct line_table *table, const int offsets[6], int unit)
{
	static const int lines[] = {11, 12, 313, 12, 314};

	assert_int_equal(line_table_find(table, -1), 10);
	for (int i = 0; i < 5; i++)
		for (int offset = offsets[i]; offset < offsets[i + 1]; offset += 2)
			assert_int_equal(line_table_find(table, offset / unit), lines[i]);
}

static void every_instruction_has_its_line(void **state)
{
	check_lines(&starts, (int[]){0, 8, 12, 14, 20, 24}, 1);
	check_lines(&ranges, (int[]){0, 8, 12, 14, 20, 24}, 2);
	check_lines(&locations, (int[]){2, 10, 24, 26, 44, 48}, 1);
}

static void an_instruction_may_have_no_line(void **state)
{
	const struct line_table range = TABLE(10, "\x02\x80\x02\x01");
	const struct line_table location = TABLE(12, "\xf8\xd8\x00\x00");

	assert_int_equal(line_table_find(&range, 0), 0);
	assert_int_equal(line_table_find(&range, 1), 11);
	assert_int_equal(line_table_find(&location, 0), 0);
	assert_int_equal(line_table_find(&location, 2), 11);
}

static void a_cut_table_gives_the_right_line_or_none(void **state)
{
	const struct line_table *tables[] = {&starts, &ranges, &locations};

	for (int i = 0; i < 3; i++) {
		struct line_table cut = *tables[i];

		cut.is_cut = true;
		while (cut.size--)
			for (int offset = 0; offset < 48; offset++) {
				int line = line_table_find(&cut, offset);

				assert_true(!line || line == line_table_find(tables[i], offset));
			}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_instruction_has_its_line),
		cmocka_unit_test(an_instruction_may_have_no_line),
		cmocka_unit_test(a_cut_table_gives_the_right_line_or_none),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

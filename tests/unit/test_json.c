#include <math.h>

#include "report/json.h"
#include "reports.h"

#define assert_writes(expected, ...)                                                               \
	do {                                                                                       \
		g_autofree char *actual =                                                          \
			WRITTEN(struct json *json = &(struct json){.out = out}; __VA_ARGS__);      \
                                                                                                   \
		assert_string_equal(actual, expected);                                             \
	} while (0)

static void put_nested(struct json *json)
{
	json_begin_object(json, nullptr);
	json_begin_array(json, "a");
	json_begin_object(json, nullptr);
	json_end_object(json);
	json_put_bool(json, nullptr, true);
	json_put_text(json, nullptr, nullptr);
	json_end_array(json);
	json_put_uint_if(json, "b", false, 0);
	json_put_literal(json, "c\"", "[]");
	json_end_object(json);
	json_end_line(json);
}

static void commas_separate_values_but_not_lines(void **state)
{
#define NESTED "{\"a\":[{},true,null],\"b\":null,\"c\\\"\":[]}\n"
	assert_writes(NESTED NESTED, put_nested(json); put_nested(json));
}

static void numbers_are_exact(void **state)
{
	assert_writes("18446744073709551615", json_put_uint(json, nullptr, UINT64_MAX));
	assert_writes("-9223372036854775808", json_put_int(json, nullptr, INT64_MIN));
	assert_writes("0", json_put_fixed(json, nullptr, 0, 6));
	assert_writes("0.00005", json_put_fixed(json, nullptr, 50, 6));
	assert_writes("120", json_put_fixed(json, nullptr, 120000000, 6));
	assert_writes("0.667", json_put_double(json, nullptr, 2.0 / 3, 3));
	assert_writes("null", json_put_double(json, nullptr, NAN, 3));
}

static void text_cannot_end_a_script_element(void **state)
{
	assert_writes("\"<module>\\u003C/script>\\u003C!--]]\\u003E\"",
		      json_put_text(json, nullptr, "<module></script><!--]]>"));
}

static void any_bytes_become_ascii_that_reads_back(void **state)
{
	static const char *const parts[] = {
		"a",	    "\"",	    "\\",	"\n",
		"\x1b",	    "\x7f",	    "<",	"/",
		"é",	    "\u2028",	    "😀",	"\xff",
		"\xe2\x82", "\xed\xa0\x80", "\xc0\xaf", "\xf4\x90\x80\x80",
	};
	const size_t count = G_N_ELEMENTS(parts);

	for (size_t i = 0; i < count * count; i++) {
		g_autofree char *text = g_strconcat(parts[i / count], parts[i % count], nullptr);
		g_autofree char *valid = g_utf8_make_valid(text, -1);
		g_autofree char *output =
			WRITTEN(json_put_text(&(struct json){.out = out}, nullptr, text));
		json_auto_t *value = json_loads(output, JSON_DECODE_ANY, nullptr);

		for (const char *byte = output; *byte; byte++)
			assert_true(g_ascii_isprint(*byte));
		assert_non_null(value);
		assert_string_equal(json_string_value(value), valid);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(commas_separate_values_but_not_lines),
		cmocka_unit_test(numbers_are_exact),
		cmocka_unit_test(text_cannot_end_a_script_element),
		cmocka_unit_test(any_bytes_become_ascii_that_reads_back),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

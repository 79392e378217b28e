/*
 * The streaming JSON writer, through which all JSON is written:
 *
 *	struct json json = {.out = stdout};
 *
 *	json_begin_object(&json, nullptr);
 *	json_put_text(&json, "name", name);
 *	json_end_object(&json);
 *	json_end_line(&json);
 *
 * `key` names a member of an object, and is nullptr in an array or at the top. The output is plain
 * ASCII, which no terminal acts on, and never holds "</", "<!" or "]]>", so it can stand in an HTML
 * script element or an XML CDATA section. A failed write shows in ferror(out).
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

struct json {
	FILE *out;
	bool needs_comma;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* Ends a top-level value. Another may follow, as in JSON Lines. */
void json_end_line(struct json *json);

/* Null for nullptr. Bytes that are not UTF-8 become U+FFFD. */
void json_put_text(struct json *json, const char *key, const char *text);

void json_put_null(struct json *json, const char *key);
void json_put_bool(struct json *json, const char *key, bool value);
void json_put_int(struct json *json, const char *key, int64_t value);
void json_put_uint(struct json *json, const char *key, uint64_t value);

/* The number, or null if it is not `known`. What was not measured must not be written as 0. */
void json_put_uint_if(struct json *json, const char *key, bool known, uint64_t value);

/* Exactly value / 10^decimals, with no trailing zeros: (ns, 6) gives milliseconds. At most 19. */
void json_put_fixed(struct json *json, const char *key, uint64_t value, int decimals);

/* Rounded to `digits` significant digits. Null for NAN and the infinities, which JSON lacks. */
void json_put_double(struct json *json, const char *key, double value, int digits);

/* A constant that is already JSON, such as "[]". Never pass text that came from a target. */
void json_put_literal(struct json *json, const char *key, const char *literal);

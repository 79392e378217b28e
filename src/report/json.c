#include "report/json.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#define REPLACEMENT_CHARACTER 0xfffd
#define MAX_DOUBLE_DIGITS 17

/* A timeline has tens of millions of values, so the stream's lock and printf() are avoided. */
static void put_char(struct json *json, char character)
{
	putc_unlocked(character, json->out);
}

static void put_bytes(struct json *json, const char *bytes, size_t size)
{
	fwrite_unlocked(bytes, 1, size, json->out);
}

static bool is_plain(const char *text, const char *at)
{
	switch (*at) {
	case '"':
	case '\\':
		return false;
	case '<':
		return at[1] != '/' && at[1] != '!';
	case '>':
		return at == text || at[-1] != ']';
	default:
		return *at >= ' ' && *at <= '~';
	}
}

/* Returns where the next character starts. */
static const char *put_escaped(struct json *json, const char *at)
{
	static const char characters[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
	const char *short_form = strchr(characters, *at);
	gunichar character = g_utf8_get_char_validated(at, -1);
	bool valid = g_unichar_validate(character);

	if (short_form)
		fprintf(json->out, "\\%c", letters[short_form - characters]);
	else if (valid && character > 0xffff) /* as a UTF-16 surrogate pair */
		fprintf(json->out, "\\u%04X\\u%04X", 0xd800 + ((character - 0x10000) >> 10),
			0xdc00 + (character & 0x3ff));
	else
		fprintf(json->out, "\\u%04X", valid ? character : REPLACEMENT_CHARACTER);
	return valid ? g_utf8_next_char(at) : at + 1;
}

static void put_string(struct json *json, const char *text)
{
	put_char(json, '"');
	for (const char *at = text; *at;) {
		if (is_plain(text, at))
			put_char(json, *at++);
		else
			at = put_escaped(json, at);
	}
	put_char(json, '"');
}

static void begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		put_char(json, ',');
	json->needs_comma = true;
	if (key) {
		put_string(json, key);
		put_char(json, ':');
	}
}

static void put_mark(struct json *json, char mark, bool ends_value)
{
	put_char(json, mark);
	json->needs_comma = ends_value;
}

void json_begin_object(struct json *json, const char *key)
{
	begin_value(json, key);
	put_mark(json, '{', false);
}

void json_end_object(struct json *json)
{
	put_mark(json, '}', true);
}

void json_begin_array(struct json *json, const char *key)
{
	begin_value(json, key);
	put_mark(json, '[', false);
}

void json_end_array(struct json *json)
{
	put_mark(json, ']', true);
}

void json_end_line(struct json *json)
{
	put_mark(json, '\n', false);
}

void json_put_literal(struct json *json, const char *key, const char *literal)
{
	begin_value(json, key);
	put_bytes(json, literal, strlen(literal));
}

void json_put_null(struct json *json, const char *key)
{
	json_put_literal(json, key, "null");
}

void json_put_bool(struct json *json, const char *key, bool value)
{
	json_put_literal(json, key, value ? "true" : "false");
}

void json_put_text(struct json *json, const char *key, const char *text)
{
	if (!text) {
		json_put_null(json, key);
		return;
	}
	begin_value(json, key);
	put_string(json, text);
}

static void put_decimal(struct json *json, uint64_t value, int decimals)
{
	char text[32], *end = text + sizeof(text), *at = end;

	for (; decimals && value % 10 == 0; decimals--)
		value /= 10;
	do {
		*--at = (char)('0' + value % 10);
		value /= 10;
		if (--decimals == 0)
			*--at = '.';
	} while (value || decimals >= 0);
	while (at < end)
		put_char(json, *at++);
}

void json_put_fixed(struct json *json, const char *key, uint64_t value, int decimals)
{
	begin_value(json, key);
	put_decimal(json, value, decimals);
}

void json_put_uint(struct json *json, const char *key, uint64_t value)
{
	json_put_fixed(json, key, value, 0);
}

void json_put_int(struct json *json, const char *key, int64_t value)
{
	begin_value(json, key);
	if (value < 0)
		put_char(json, '-');
	put_decimal(json, value < 0 ? -(uint64_t)value : (uint64_t)value, 0);
}

void json_put_uint_if(struct json *json, const char *key, bool known, uint64_t value)
{
	if (known)
		json_put_uint(json, key, value);
	else
		json_put_null(json, key);
}

void json_put_double(struct json *json, const char *key, double value, int digits)
{
	char format[8], text[G_ASCII_DTOSTR_BUF_SIZE];

	snprintf(format, sizeof(format), "%%.%dg", CLAMP(digits, 1, MAX_DOUBLE_DIGITS));
	/* glib's function ignores the locale, which may have a decimal comma. */
	json_put_literal(json, key,
			 isfinite(value) ? g_ascii_formatd(text, sizeof(text), format, value)
					 : "null");
}

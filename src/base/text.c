#include "base/text.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

char *text_printable(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	GString *printable = g_string_new(nullptr);

	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		switch (g_unichar_type(character)) {
		case G_UNICODE_CONTROL:
			g_string_append_printf(printable, "\\x%02x", character);
			break;
		case G_UNICODE_FORMAT:
		case G_UNICODE_LINE_SEPARATOR:
		case G_UNICODE_PARAGRAPH_SEPARATOR:
			g_string_append_printf(printable, "\\u%04x", character);
			break;
		default:
			g_string_append_unichar(printable, character);
		}
	}
	return g_string_free(printable, FALSE);
}

static int character_width(const char *at)
{
	gunichar character = g_utf8_get_char(at);

	return g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

int text_width(const char *printable)
{
	int width = 0;

	for (const char *at = printable; *at; at = g_utf8_next_char(at))
		width += character_width(at);
	return width;
}

/* Removes at least `excess` columns, plus room for a mark, after the first `keep`. */
static void cut_middle(GString *text, int keep, int excess)
{
	const char *from = text->str, *to;

	for (; *from && character_width(from) <= keep; from = g_utf8_next_char(from))
		keep -= character_width(from);
	for (to = from; *to && (excess >= 0 || !character_width(to)); to = g_utf8_next_char(to))
		excess -= character_width(to);
	gssize position = from - text->str;

	g_string_erase(text, position, to - from);
	g_string_insert_c(text, position, '~');
}

char *text_fit(const char *text, int columns)
{
	g_autofree char *printable = text_printable(text);
	GString *fitted = g_string_new(columns > 0 ? printable : "");
	int width = text_width(fitted->str);

	if (columns > 0 && width > columns)
		cut_middle(fitted, (columns - 1) / 2, width - columns);
	for (width = text_width(fitted->str); width < columns; width++)
		g_string_append_c(fitted, ' ');
	return g_string_free(fitted, FALSE);
}

char *text_command(const char *cmdline, int characters)
{
	g_autofree char *printable = text_printable(cmdline), *whole = nullptr, *start = nullptr;
	g_auto(GStrv) words = g_strsplit(printable, " ", -1);

	for (char **word = words; *word; word++) {
		const char *slash = strrchr(*word, '/');

		if (**word == '/' && slash[1])
			memmove(*word, slash + 1, strlen(slash));
	}
	whole = g_strjoinv(" ", words);
	if (g_utf8_strlen(whole, -1) <= characters)
		return g_steal_pointer(&whole);
	start = g_utf8_substring(whole, 0, characters);
	return g_strconcat(start, "...", nullptr);
}

/* Three significant digits, in the first of units a thousand apart that needs no more. */
static struct figure scale(double value, const char *const *units)
{
	struct figure figure;

	for (; value >= 999.5 && units[1]; units++)
		value /= 1000;
	snprintf(figure.text, sizeof(figure.text), "%.*f%s", (value < 9.995) + (value < 99.95),
		 value, *units);
	return figure;
}

static struct figure exact(uint64_t value, const char *unit)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%" PRIu64 "%s", value, unit);
	return figure;
}

struct figure text_duration(uint64_t ns)
{
	static const char *const units[] = {"ns", "us", "ms", "s", nullptr};

	return ns < 1000 ? exact(ns, ns ? "ns" : "s") : scale((double)ns, units);
}

struct figure text_count(uint64_t count)
{
	static const char *const units[] = {"", "k", "M", "G", "T", nullptr};

	return count < 1000000 ? exact(count, "") : scale((double)count, units);
}

struct figure text_share(uint64_t part, uint64_t whole)
{
	struct figure figure = {"-"};

	if (whole)
		snprintf(figure.text, sizeof(figure.text), "%.1f%%",
			 100.0 * (double)part / (double)whole);
	return figure;
}

const char *text_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

#include "screen/canvas.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <langinfo.h>
#include <wchar.h>

#include "base/text.h"

static const struct {
	short colour; /* 0 for the terminal's own */
	attr_t attributes;
} styles[] = {
	[STYLE_ON_CPU] = {COLOR_GREEN, A_NORMAL},
	[STYLE_GIL_WAIT] = {COLOR_RED, A_NORMAL},
	[STYLE_RUN_QUEUE] = {COLOR_YELLOW, A_NORMAL},
	[STYLE_SLEEP] = {0, A_DIM},
	[STYLE_PLAIN] = {0, A_NORMAL},
	[STYLE_FAINT] = {0, A_DIM},
	[STYLE_STRONG] = {0, A_BOLD},
	[STYLE_HEADING] = {0, A_REVERSE},
	[STYLE_WARNING] = {COLOR_YELLOW, A_BOLD},
};

void canvas_start(void)
{
	if (*(g_getenv("NO_COLOR") ?: "") || !has_colors())
		return;
	start_color();
	use_default_colors();
	for (short style = 0; style < (short)G_N_ELEMENTS(styles); style++)
		if (styles[style].colour)
			init_pair(styles[style].colour, styles[style].colour, -1);
}

int canvas_width(void)
{
	return COLS;
}

bool canvas_is_unicode(void)
{
	return g_str_equal(nl_langinfo(CODESET), "UTF-8");
}

/* A character that the locale lacks, or gives another width, would shift the rest of the line. */
static void put_character(struct pen *pen, const char *at)
{
	char alone[8] = {};
	wchar_t character = (wchar_t)g_utf8_get_char(at);
	int width = text_width(g_utf8_strncpy(alone, at, 1));

	if (pen->x + MAX(width, 1) <= COLS && move(pen->y, pen->x) == OK) {
		if (wcwidth(character) == width)
			addnwstr(&character, 1);
		else
			addnstr("??", width);
	}
	pen->x += width;
}

static void put_printable(struct pen *pen, enum style style, const char *printable)
{
	attr_set(styles[style].attributes, COLOR_PAIRS > 0 ? styles[style].colour : 0, nullptr);
	for (const char *at = printable; *at && pen->x < COLS; at = g_utf8_next_char(at))
		put_character(pen, at);
}

void pen_print(struct pen *pen, enum style style, const char *format, ...)
{
	g_autofree char *text = nullptr, *printable = nullptr;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	printable = text_printable(text);
	put_printable(pen, style, printable);
}

void pen_fit(struct pen *pen, enum style style, int width, const char *text)
{
	g_autofree char *fitted = text_fit(text, width);

	put_printable(pen, style, fitted);
}

void pen_pad(struct pen *pen, enum style style, int x)
{
	pen_fit(pen, style, x - pen->x, "");
}

void pen_finish(struct pen *pen, enum style style, const char *text)
{
	int start = COLS - text_width(text);

	if (start > pen->x) {
		pen_pad(pen, style, start);
		pen_print(pen, style, "%s", text);
	}
	pen_pad(pen, style, COLS);
}

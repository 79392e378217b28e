/* Writes on the curses screen. All text passes through here, and none of it can escape its line. */
#pragma once

#include <glib.h>

#include "abi/states.h"

enum style {
	STYLE_ON_CPU = STATE_ON_CPU,
	STYLE_GIL_WAIT = STATE_GIL_WAIT,
	STYLE_RUN_QUEUE = STATE_RUN_QUEUE,
	STYLE_SLEEP = STATE_SLEEP,
	STYLE_PLAIN = STATE_COUNT,
	STYLE_FAINT,
	STYLE_STRONG,
	STYLE_HEADING,
	STYLE_WARNING,
};

/* Where the next text goes. What passes the right edge is dropped. */
struct pen {
	int y;
	int x;
};

/* A band of whole lines. */
struct area {
	int top;
	int height;
};

/* Chooses the colours, once curses has started. */
void canvas_start(void);

int canvas_width(void);
bool canvas_is_unicode(void);

void pen_print(struct pen *pen, enum style style, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Pads or cuts to exactly this width. */
void pen_fit(struct pen *pen, enum style style, int width, const char *text);

/* Pads up to a column. */
void pen_pad(struct pen *pen, enum style style, int x);

/* Ends the line with `text`, if there is room for all of it. */
void pen_finish(struct pen *pen, enum style style, const char *text);

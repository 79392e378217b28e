/* The data that src/web/flame.js draws, and what the SVG's plain picture shares with it. */
#pragma once

#include <stdio.h>

#include "analysis/flame_owners.h"

/* `set` must be built from the stacks of `origins`. `owners` may be nullptr. */
void flame_json_write(FILE *out, const GPtrArray *set, const struct origins *origins,
		      const struct flame_owners *owners);

/* The CSS class of a frame's box, such as "own" or "library". */
const char *flame_json_style(const struct origins *origins, const struct frame *frame);

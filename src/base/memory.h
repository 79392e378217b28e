/* The cap on gilscope's own memory, for work that needs a great deal of it for a moment. */
#pragma once

#include <stddef.h>

#define MEMORY_CAP_BYTES (128 << 20)

/* There is no cap until this is called, as a sanitizer's own memory would count against it. */
void memory_enforce_cap(void);

/* Whether the resident size would stay under the cap with this much more. */
bool memory_has_room(size_t bytes);

/* Checks on gilscope's own resident size, for work whose need of memory its input decides. */
#pragma once

#include <stddef.h>

#define MEMORY_CAP_BYTES (128 << 20)

/* Until this is called every check passes, as a sanitizer's own memory would fail them. */
void memory_enforce_cap(void);

/* Whether the resident size would stay under the cap with this much more. */
bool memory_has_room(size_t bytes);

/* Whether the resident size is over another limit than the cap. */
bool memory_exceeds(size_t bytes);

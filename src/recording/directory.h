/* The flight recorder's directory: how its files are named, and which of them may be removed. */
#pragma once

#include <stdint.h>

/* Opens it for listing, and makes it if only the last name is missing. Reports its own failures. */
[[nodiscard]] int directory_open(const char *path);

/* False if directory_open() is sure to fail. Logs nothing. */
bool directory_may_open(const char *path);

/* A name for a file that is made now. Names sort by age. Free it. */
char *directory_new_name(void);

/*
 * Removes the oldest files that a flight recorder wrote, but never `spared`, until they total at
 * most `size`. Returns 0, or a negative errno that is not logged.
 */
[[nodiscard]] int directory_trim(int directory, uint64_t size, const char *spared);

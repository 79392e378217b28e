/* Status lines on stderr. Control characters are escaped, so a target's text is safe to pass. */
#pragma once

#include <glib.h>

void log_set_verbose(bool verbose);
bool log_is_verbose(void);

/* One line that names the cause and the remedy. Returns `error`, a negative errno. */
int log_error(int error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/*
 * Logs "WHAT: strerror; REMEDY", and returns `error`. An error that has one cause whatever failed,
 * such as a resource limit, gets the remedy for that cause in place of `remedy`.
 */
int log_failure(int error, const char *remedy, const char *format, ...) G_GNUC_PRINTF(3, 4);

void log_status(const char *format, ...) G_GNUC_PRINTF(1, 2);
void log_debug(const char *format, ...) G_GNUC_PRINTF(1, 2);

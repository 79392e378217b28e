#pragma once

#include <stdio.h>

#include "report/hist_format.h"
#include "report/json.h"

/* One object on one line. Threads are listed whatever `format->table` says. */
void hist_json_write(FILE *out, const struct report *report, const struct hist_format *format);

/* The report's losses, as an object of counts. */
void hist_json_put_losses(struct json *json, const char *key, const struct report *report);

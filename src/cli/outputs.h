/* The files that `record`, `why` and `report` write: their options, and the writing. */
#pragma once

#include <argp.h>

#include "account/timeline.h"
#include "cli/options.h"
#include "live/options.h"
#include "report/formats.h"

struct outputs {
	enum view view;
	const char *format_name;
	GPtrArray *apps; /* ends in nullptr; nullptr without --app */
	struct timeline_options timeline_options;
	GArray *files;
	unsigned needs; /* enum format_need bits, of all the files */
	struct timeline *timeline;
	struct recording_writer *recording;
};

/* Parses -o, --format, --view and --app as a child whose input is a zeroed struct outputs. */
extern const struct argp_child outputs_argp_children[];

/* These hold once the options are parsed. The first is nullptr unless a file goes to stdout. */
const struct format *outputs_stdout_format(const struct outputs *outputs);
bool outputs_overwrite(const struct outputs *outputs, const char *path);

/* Opens the files, so that a bad path fails before any work. Reports its own failures. */
[[nodiscard]] int outputs_open(struct outputs *outputs);

/* Adds what the open files need to what a session is asked for. */
void outputs_ask_session(struct outputs *outputs, struct session_options *options);

/* Asks a session for all that a recording holds. */
void outputs_ask_for_events(struct session_options *options, trace_event_fn *on_event,
			    void *context);

/* What a session does by itself once it is asked. Their context is the struct outputs. */
trace_event_fn outputs_add_event;
void outputs_add_span(void *outputs, const struct span *span);

/* Whether every file has failed, as a recording does once its disk is full or its reader gone. */
bool outputs_have_all_failed(const struct outputs *outputs);

/* Makes the diagnosis if a file needs one and `diagnosis` is nullptr. Reports its own failures. */
[[nodiscard]] int outputs_write(struct outputs *outputs, const struct profile *profile,
				const struct diagnosis *diagnosis);

void outputs_clear(struct outputs *outputs);

static inline const char *const *outputs_apps(const struct outputs *outputs)
{
	return options_apps(outputs->apps);
}

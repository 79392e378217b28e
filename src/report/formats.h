/* The formats of output files, and what a run must collect for each. */
#pragma once

#include "report/results.h"

enum format_need {
	NEEDS_EVERY_VIEW = 1 << 0, /* and not only the chosen one */
	NEEDS_TIMELINE = 1 << 1,
	NEEDS_DIAGNOSIS = 1 << 2,
	NEEDS_EVENTS = 1 << 3, /* it is written from the event stream, and has no `write` */
	NEEDS_CHARTS = 1 << 4, /* the histograms, and the states over time */
};

struct format {
	const char *name;
	const char *suffixes[4];
	unsigned needs;
	bool compresses; /* by itself; any other format is gzipped if the name ends in .gz */
	results_write_fn *write;
	const char *how_to_open;
};

/* Ends with an entry that has no name. */
extern const struct format formats[];

/* Each returns nullptr if there is no such format. "-" is folded stacks. */
const struct format *format_named(const char *name);
const struct format *format_of_path(const char *path);

/* What to do instead, if the name is of a format that gilscope does not write; else nullptr. */
const char *format_substitute(const char *path);

/* For messages: "folded, gecko or pprof", and ".folded, .json or .pb.gz". The caller frees them. */
char *formats_list_names(void);
char *formats_list_suffixes(void);

/* Calls the format's writer, through gzip if `path` asks for it. */
[[nodiscard]] int format_write(const struct format *format, const char *path, FILE *out,
			       const struct results *results);

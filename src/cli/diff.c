/* gilscope diff: what changed between two recordings, with no root and no target. */
#include <errno.h>

#include "base/log.h"
#include "base/output.h"
#include "base/streams.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/replay.h"
#include "report/diff_html.h"
#include "report/diff_json.h"
#include "report/diff_text.h"

enum {
	OPTION_JSON = 256,
	OPTION_APP
};

struct request {
	const char *recordings[RUN_COUNT];
	const char *page;
	GPtrArray *apps;
	bool json;
};

static const struct argp_option options[] = {
	{"json", OPTION_JSON, nullptr, 0, "every change, in one JSON object", 0},
	{"output", 'o', "FILE", 0,
	 "also write FILE, whose name ends in .html: a page with differential flame graphs", 0},
	{"app", OPTION_APP, "NAME", 0, APP_HELP, 0},
	{0},
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;

	switch (key) {
	case OPTION_JSON:
		request->json = true;
		return 0;
	case OPTION_APP:
		options_add_app(state, &request->apps, argument);
		return 0;
	case 'o':
		if (format_of_path(argument) != format_named("html"))
			options_refuse(state, "cannot write '%s': end the name in .html", argument);
		if (request->page)
			options_refuse(state, "diff writes one file: give -o once");
		request->page = argument;
		return 0;
	case ARGP_KEY_ARG:
		if (state->arg_num >= RUN_COUNT)
			options_refuse(state, "unexpected argument '%s': diff reads two recordings",
				       argument);
		request->recordings[state->arg_num] = argument;
		return 0;
	case ARGP_KEY_SUCCESS:
		if (!request->recordings[AFTER])
			options_refuse(state, "diff needs two recordings: name files that "
					      "-o FILE.gilscope made, the earlier first");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse,
	.args_doc = "BEFORE AFTER",
	.doc = "Says which findings went, came or changed between two recordings, and whose time "
	       "moved most. It needs neither root nor the target.\v"
	       "Examples:\n"
	       "  gilscope diff before.gilscope after.gilscope\n"
	       "  gilscope diff before.gilscope after.gilscope -o change.html",
};

static int read_run(const char *path, struct window *window)
{
	int error = replay_file(path, nullptr, window);

	if (!error && window->report->end_ns <= window->report->start_ns)
		return log_error(-EINVAL, "%s covers no time: record the run again", path);
	return error;
}

static int compare(const struct request *request, const struct window *windows, struct output *page)
{
	const char *const *apps = options_apps(request->apps);
	struct diagnosis *before = diagnosis_new(windows[BEFORE].profile, apps);
	struct diagnosis *after = diagnosis_new(windows[AFTER].profile, apps);
	struct diff *diff = diff_new(before, after, apps);
	int error = 0;

	/* The page comes first, so that a reader that closes stdout early does not cost it. */
	if (page) {
		diff_html_write(output_stream(page), diff);
		error = output_commit(page);
	}
	(request->json ? diff_json_write : diff_text_write)(stdout, diff);
	error = streams_flush() ?: error;
	if (page && !error)
		log_status("Wrote %s. %s", request->page, format_named("html")->how_to_open);
	diff_free(diff);
	diagnosis_free(after);
	diagnosis_free(before);
	return error;
}

int diff_main(int argc, char **argv)
{
	struct request request = {};
	struct window windows[RUN_COUNT] = {};
	struct output *page = nullptr;
	int error = 0;

	options_parse(&argp, argc, argv, &request, nullptr);
	if (request.page)
		error = output_open(request.page, &page);
	for (int run = 0; run < RUN_COUNT && !error; run++)
		error = read_run(request.recordings[run], &windows[run]);
	if (!error)
		error = compare(&request, windows, page);
	g_clear_pointer(&page, output_free);
	g_clear_pointer(&request.apps, g_ptr_array_unref);
	window_clear(&windows[BEFORE]);
	window_clear(&windows[AFTER]);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

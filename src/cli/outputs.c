#include "cli/outputs.h"

#include <sys/stat.h>
#include <unistd.h>

#include "analysis/diagnosis.h"
#include "base/log.h"
#include "base/output.h"
#include "cli/options.h"
#include "recording/writer.h"
#include "report/caveats.h"
#include "report/hist_format.h"

#define MAX_MARKERS 2000000
/* The most that a cut file loses, and the step in which the flight recorder forgets. */
#define RECORDED_SEGMENT_NS NS_PER_SECOND
#define RECORDED_HISTOGRAMS ((1 << HISTOGRAM_COUNT) - 1)

enum {
	OPTION_VIEW = 512,
	OPTION_FORMAT,
	OPTION_APP,
	OPTION_CPU_DELTA,
	OPTION_MAX_MARKERS
};

struct file {
	const char *path;
	const struct format *format;
	struct output *output;
	bool begun; /* of a recording */
};

static const struct argp_option options[] = {
	{.doc = "Output:", .group = 2},
	{"output", 'o', "FILE", 0,
	 "write FILE, in the format that its name ends in: .html (a report), .svg (a flame graph), "
	 ".gilscope (a recording, for `gilscope "
	 "report`), .folded, .json or .json.gz (Firefox "
	 "Profiler), .pb.gz (pprof), .pstats. Repeat it for several; - is folded stacks on stdout",
	 0},
	{"format", OPTION_FORMAT, "FORMAT", 0,
	 "recording, html, svg, folded, gecko, pprof or pstats, whatever the name", 0},
	{"view", OPTION_VIEW, "VIEW", 0,
	 "wall (default), cpu, offcpu, gil-wait, gil-blame (whose code made others wait), gil-held "
	 "or lock-blame (whose code kept the locks)",
	 0},
	{"app", OPTION_APP, "NAME", 0, APP_HELP, 0},
	{"cpu-delta", OPTION_CPU_DELTA, nullptr, 0,
	 "draw the timeline's tracks by CPU use, which leaves waits blank", 0},
	{"max-markers", OPTION_MAX_MARKERS, "N", 0,
	 "keep the N longest intervals on the timeline (" G_STRINGIFY(TIMELINE_DEFAULT_BUDGET) ")",
	 0},
	{0},
};

static struct file *file_at(const struct outputs *outputs, unsigned index)
{
	return &g_array_index(outputs->files, struct file, index);
}

static enum view parse_view(const struct argp_state *state, char *name)
{
	for (int view = 0; view < VIEW_COUNT; view++)
		if (!g_ascii_strcasecmp(g_strdelimit(name, "_", '-'), view_name(view)))
			return view;
	options_refuse(state,
		       "unknown view '%s': use wall, cpu, offcpu, gil-wait, gil-blame, gil-held or "
		       "lock-blame",
		       name);
}

static void add_file(struct outputs *outputs, const char *path)
{
	struct file file = {.path = strcmp(path, "/dev/stdout") ? path : "-"};

	for (unsigned i = 0; i < outputs->files->len; i++)
		if (!strcmp(file_at(outputs, i)->path, file.path))
			return;
	g_array_append_val(outputs->files, file);
}

static const struct format *choose_format(const struct argp_state *state, const char *name,
					  const char *path)
{
	const struct format *format =
		name ? format_named(name)
		     : format_of_path(output_descriptor(path) < 0 ? path : "-");

	if (format)
		return format;
	if (name)
		options_refuse(state, "unknown format '%s': use %s", name, formats_list_names());
	if (format_substitute(path))
		options_refuse(state, "cannot write '%s': %s", path, format_substitute(path));
	options_refuse(state, "cannot tell the format of '%s': end the name in %s, or add --format",
		       path, formats_list_suffixes());
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct outputs *outputs = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		outputs->files = g_array_new(FALSE, FALSE, sizeof(struct file));
		return 0;
	case 'o':
		add_file(outputs, argument);
		return 0;
	case OPTION_VIEW:
		outputs->view = parse_view(state, argument);
		return 0;
	case OPTION_FORMAT:
		outputs->format_name = argument;
		return 0;
	case OPTION_APP:
		options_add_app(state, &outputs->apps, argument);
		return 0;
	case OPTION_CPU_DELTA:
		outputs->timeline_options.cpu_delta = true;
		return 0;
	case OPTION_MAX_MARKERS:
		outputs->timeline_options.marker_budget =
			options_number(state, "marker budget", argument, MAX_MARKERS);
		return 0;
	case ARGP_KEY_SUCCESS:
		for (unsigned i = 0; i < outputs->files->len; i++) {
			struct file *file = file_at(outputs, i);

			file->format = choose_format(state, outputs->format_name, file->path);
			outputs->needs |= file->format->needs;
		}
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {.options = options, .parser = parse};
const struct argp_child outputs_argp_children[] = {{.argp = &argp}, {0}};

const struct format *outputs_stdout_format(const struct outputs *outputs)
{
	for (unsigned i = 0; i < outputs->files->len; i++)
		if (output_descriptor(file_at(outputs, i)->path) == STDOUT_FILENO)
			return file_at(outputs, i)->format;
	return nullptr;
}

bool outputs_overwrite(const struct outputs *outputs, const char *path)
{
	struct stat old, new;

	for (unsigned i = 0; i < outputs->files->len && !stat(path, &old); i++)
		if (!stat(file_at(outputs, i)->path, &new) && S_ISREG(new.st_mode) &&
		    new.st_dev == old.st_dev && new.st_ino == old.st_ino)
			return true;
	return false;
}

static void write_block(void *context, const void *block, size_t size, bool ends_segment)
{
	struct outputs *outputs = context;

	for (unsigned i = 0; i < outputs->files->len; i++) {
		struct file *file = file_at(outputs, i);

		if (!(file->format->needs & NEEDS_EVENTS))
			continue;
		if (!file->begun) /* not sooner, or a run that cannot start would write to a pipe */
			recording_write_start(output_stream(file->output));
		file->begun = true;
		recording_write_block(output_stream(file->output), block, size, ends_segment);
	}
}

int outputs_open(struct outputs *outputs)
{
	int error = 0;

	for (unsigned i = 0; i < outputs->files->len && !error; i++)
		error = output_open(file_at(outputs, i)->path, &file_at(outputs, i)->output);
	if (!error && outputs->needs & NEEDS_TIMELINE)
		outputs->timeline = timeline_new(&outputs->timeline_options);
	if (!error && outputs->needs & NEEDS_EVENTS)
		outputs->recording = recording_writer_new(write_block, outputs);
	return error;
}

void outputs_add_event(void *context, const struct trace_event *event)
{
	const struct outputs *outputs = context;

	if (outputs->recording)
		recording_writer_add(outputs->recording, event);
}

void outputs_add_span(void *context, const struct span *span)
{
	const struct outputs *outputs = context;

	timeline_add(outputs->timeline, span);
}

void outputs_ask_for_events(struct session_options *session, trace_event_fn *on_event,
			    void *context)
{
	session->on_event = on_event;
	session->event_context = context;
	session->segment_ns = RECORDED_SEGMENT_NS;
	session->histograms = RECORDED_HISTOGRAMS;
	session->timeline = session->timeline ?: SPANS_LONG;
}

void outputs_ask_session(struct outputs *outputs, struct session_options *session)
{
	static const unsigned unwalked_stops[VIEW_COUNT] = {
		[VIEW_CPU] = STOP_ANY,
		[VIEW_GIL_WAIT] = STOP_ANY & ~STOP_WAITING,
		[VIEW_GIL_BLAME] = STOP_ANY & ~STOP_HOLDING,
		[VIEW_GIL_HELD] = STOP_ANY & ~STOP_HOLDING,
	};

	if (!(outputs->needs & (NEEDS_EVERY_VIEW | NEEDS_DIAGNOSIS)))
		session->unwalked_stops = unwalked_stops[outputs->view];
	if (outputs->timeline) {
		session->timeline = SPANS_ALL;
		session->on_span = outputs_add_span;
		session->context = outputs;
	}
	if (outputs->needs & NEEDS_CHARTS) {
		session->histograms = RECORDED_HISTOGRAMS;
		session->fine_history = true;
	}
	if (outputs->recording)
		outputs_ask_for_events(session, outputs_add_event, outputs);
	if (session->gc_spans && !session->timeline)
		log_status("--gc adds only to a timeline (-o FILE.json.gz) or a recording. Stacks "
			   "show [gc] without it.");
	session->gc_spans &= session->timeline != SPANS_NONE;
	/* Folded stacks are lines, and their readers skip those of a command. */
	if (outputs_stdout_format(outputs) &&
	    outputs_stdout_format(outputs) != format_named("folded"))
		session->targets.command_stdout_to_stderr = true;
}

bool outputs_have_all_failed(const struct outputs *outputs)
{
	for (unsigned i = 0; i < outputs->files->len; i++)
		if (!output_has_failed(file_at(outputs, i)->output))
			return false;
	return true;
}

static void print_caveats(const struct results *results)
{
	const struct profile *profile = results->profile;
	enum view view = results->view;
	g_autofree char *sampled = caveats_sampled_stops(profile->report);
	const uint64_t *losses = profile->report->losses;
	bool of_gil = view == VIEW_GIL_WAIT || view == VIEW_GIL_BLAME || view == VIEW_GIL_HELD;

	for (int loss = 0; loss < LOSS_COUNT; loss++)
		if (losses[loss])
			log_status("Lost: %s %" G_GUINT64_FORMAT, loss_name(loss), losses[loss]);
	if (sampled)
		log_status("%s", sampled);
	if (results->timeline && results->timeline->left_out)
		log_status("%s", results->timeline->left_out);
	if (!profile->rows[view]->len)
		log_status("The %s view is empty: %s.", view_name(view),
			   !of_gil || hist_format_is_measured(profile->report, HISTOGRAM_GIL_WAIT)
				   ? "no thread spent any time that way"
				   : "no GIL was measured");
}

static int write_file(const struct file *file, const struct results *results)
{
	FILE *stream = output_stream(file->output);
	int error = 0;

	/* The copy of a recording that was cut short gets no end, or it would pass for whole. */
	if (!(file->format->needs & NEEDS_EVENTS))
		error = format_write(file->format, file->path, stream, results);
	else if (!results->profile->report->losses[LOSS_CUT_RECORDING])
		recording_write_end(stream);
	if (!error)
		error = output_commit(file->output);
	if (!error && output_descriptor(file->path) < 0)
		log_status("Wrote %s. %s", file->path, file->format->how_to_open);
	return error;
}

/* One file's failure does not cost the others. */
int outputs_write(struct outputs *outputs, const struct profile *profile,
		  const struct diagnosis *diagnosis)
{
	struct diagnosis *own = nullptr;
	struct results results = {profile, outputs->view, diagnosis, .apps = outputs_apps(outputs)};
	int result = 0;

	if (!outputs->files->len)
		return 0;
	if (!diagnosis && outputs->needs & NEEDS_DIAGNOSIS)
		results.diagnosis = own = diagnosis_new(profile, results.apps);
	if (outputs->timeline)
		results.timeline = timeline_finish(outputs->timeline, profile);
	print_caveats(&results);
	for (unsigned i = 0; i < outputs->files->len; i++) {
		int error = write_file(file_at(outputs, i), &results);

		result = result ?: error;
	}
	g_clear_pointer(&own, diagnosis_free);
	return result;
}

void outputs_clear(struct outputs *outputs)
{
	for (unsigned i = 0; i < outputs->files->len; i++)
		g_clear_pointer(&file_at(outputs, i)->output, output_free);
	g_array_unref(outputs->files);
	g_clear_pointer(&outputs->apps, g_ptr_array_unref);
	g_clear_pointer(&outputs->timeline, timeline_free);
	g_clear_pointer(&outputs->recording, recording_writer_free);
}

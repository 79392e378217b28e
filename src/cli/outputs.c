#include "cli/outputs.h"

#include <errno.h>

#include "base/log.h"
#include "base/output.h"
#include "report/folded.h"
#include "report/gzip.h"
#include "report/hist_format.h"
#include "report/pprof.h"
#include "report/pstats.h"

struct format {
	const char *name;
	const char *suffixes[4];
	int (*write)(FILE *stream, const struct profile *profile,
		     enum view view); /* NULL: a timeline */
	const char *how_to_open;
};

static const struct format formats[] = {
	{"folded",
	 {".folded", ".folded.gz", ".collapsed"},
	 folded_write,
	 "Draw it with flamegraph.pl --countname us, or load it in speedscope."},
	{"gecko",
	 {".json", ".json.gz"},
	 NULL,
	 "Open it at https://profiler.firefox.com with \"Load a profile from file\"; nothing is "
	 "uploaded."},
	{"pprof",
	 {".pb.gz", ".pprof"},
	 pprof_write,
	 "Open it with go tool pprof -http=localhost:8080."},
	{"pstats", {".pstats", ".prof"}, pstats_write, "Open it with python3 -m pstats."},
};

struct file {
	const char *path;
	const struct format *format;
	struct output *output;
};

static bool ends_in(const char *path, const char *suffix)
{
	g_autofree char *lower = g_ascii_strdown(path, -1);

	return g_str_has_suffix(lower, suffix);
}

const struct format *outputs_format_named(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (!g_ascii_strcasecmp(name, formats[i].name))
			return &formats[i];
	return NULL;
}

const struct format *outputs_format_of(const char *path)
{
	if (!strcmp(path, "-"))
		return outputs_format_named("folded");
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		for (const char *const *suffix = formats[i].suffixes; *suffix; suffix++)
			if (ends_in(path, *suffix))
				return &formats[i];
	return NULL;
}

void outputs_add_file(struct outputs *outputs, const char *path, const struct format *format)
{
	struct file file = {path, format, NULL};

	if (!outputs->files)
		outputs->files = g_array_new(FALSE, FALSE, sizeof(file));
	g_array_append_val(outputs->files, file);
}

static void add_span(void *timeline, const struct span *span)
{
	timeline_add(timeline, span);
}

static bool has_every_view(const struct format *format)
{
	return !format->write || format->write == pprof_write;
}

int outputs_open(struct outputs *outputs, struct session_options *options)
{
	static const unsigned unwalked_stops[VIEW_COUNT] = {
		[VIEW_CPU] = STOP_ANY,
		[VIEW_GIL_WAIT] = STOP_ANY & ~STOP_WAITING,
		[VIEW_GIL_BLAME] = STOP_ANY & ~STOP_HOLDING,
		[VIEW_GIL_HELD] = STOP_ANY & ~STOP_HOLDING,
	};
	int error = 0;

	options->unwalked_stops = unwalked_stops[outputs->view];
	for (unsigned i = 0; i < outputs->files->len && !error; i++) {
		struct file *file = &g_array_index(outputs->files, struct file, i);

		if (has_every_view(file->format))
			options->unwalked_stops = 0;
		error = output_open(file->path, &file->output);
		if (!error && !file->format->write && !outputs->timeline)
			error = timeline_new(&outputs->timeline_options, &outputs->timeline);
	}
	options->on_span = outputs->timeline ? add_span : NULL;
	options->context = outputs->timeline;
	if (options->gc_spans && !outputs->timeline)
		log_status("--gc adds only to a timeline (-o FILE.json.gz). Stacks show [gc] "
			   "without it.");
	options->gc_spans &= outputs->timeline != NULL;
	return error;
}

static int write_view(const struct file *file, const struct profile *profile, enum view view)
{
	FILE *stream = output_stream(file->output), *gzip;
	int error;

	if (!ends_in(file->path, ".gz") ||
	    file->format->write == pprof_write) /* always compressed */
		return file->format->write(stream, profile, view);
	gzip = gzip_open(stream);
	if (!gzip)
		return -ENOMEM;
	error = file->format->write(gzip, profile, view);
	fclose(gzip);
	return error;
}

static int write_file(struct outputs *outputs, const struct file *file,
		      const struct profile *profile, struct stack_table *stacks)
{
	int error = file->format->write
			    ? write_view(file, profile, outputs->view)
			    : gecko_write(output_stream(file->output), ends_in(file->path, ".gz"),
					  outputs->timeline, profile->report, stacks);

	if (!error)
		error = output_commit(file->output);
	if (!error && strcmp(file->path, "-") != 0)
		log_status("Wrote %s. %s", file->path, file->format->how_to_open);
	return error;
}

/* One file's failure does not cost the others. */
int outputs_write(struct outputs *outputs, const struct profile *profile,
		  struct stack_table *stacks)
{
	const uint64_t *losses = profile->report->losses;
	int result = 0;

	for (int loss = 0; loss < LOSS_COUNT; loss++)
		if (losses[loss])
			log_status("Lost: %s %" G_GUINT64_FORMAT, loss_name(loss), losses[loss]);
	if (!profile->rows[outputs->view]->len)
		log_status(
			"The %s view is empty: %s.", view_name(outputs->view),
			outputs->view < VIEW_GIL_WAIT ||
					hist_format_is_measured(profile->report, HISTOGRAM_GIL_WAIT)
				? "no thread spent any time that way"
				: "no GIL was measured");
	for (unsigned i = 0; i < outputs->files->len; i++) {
		int error = write_file(outputs, &g_array_index(outputs->files, struct file, i),
				       profile, stacks);

		result = result ? result : error;
	}
	return result;
}

void outputs_clear(struct outputs *outputs)
{
	for (unsigned i = 0; i < outputs->files->len; i++)
		g_clear_pointer(&g_array_index(outputs->files, struct file, i).output, output_free);
	g_array_unref(outputs->files);
	g_clear_pointer(&outputs->timeline, timeline_free);
}

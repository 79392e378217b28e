#include "report/gecko.h"

#include "base/compare.h"
#include "base/text.h"
#include "report/caveats.h"
#include "report/gecko_writer.h"
#include "report/hist_text.h"
#include "report/names.h"

enum {
	PROCESSED_VERSION = 60,
	GECKO_VERSION = 32,
	MAX_VISIBLE = 15,
	VISIBLE_SLICES = 100000, /* shared by the threads that are visible at first */
	HIDDEN_SLICES = 50000,
};

struct row {
	const struct process_report *process;
	const struct thread_report *thread;
	bool visible;
};

struct rows {
	GArray *all;	   /* struct row, in the report's order */
	double wall_ns[2]; /* by whether they are visible */
};

static int busiest_first(const void *left, const void *right)
{
	const struct thread_report *a = (*(struct row *const *)left)->thread;
	const struct thread_report *b = (*(struct row *const *)right)->thread;

	return COMPARE(!!a->folded, !!b->folded)
		       ?: COMPARE(b->wall_ns - b->state_ns[STATE_SLEEP],
				  a->wall_ns - a->state_ns[STATE_SLEEP]);
}

static void choose_visible(struct rows *rows)
{
	g_autoptr(GPtrArray) ranking = g_ptr_array_new();

	for (guint i = 0; i < rows->all->len; i++)
		g_ptr_array_add(ranking, &g_array_index(rows->all, struct row, i));
	g_ptr_array_sort(ranking, busiest_first);
	for (guint i = 0; i < ranking->len; i++) {
		struct row *row = ranking->pdata[i];

		row->visible = i < MAX_VISIBLE;
		if (!row->thread->folded)
			rows->wall_ns[row->visible] += (double)row->thread->wall_ns;
	}
}

static struct rows list_rows(struct gecko_writer *writer)
{
	/* The importer refuses a profile without threads. */
	static const struct process_report no_process = {.comm = "[no process]"};
	static const struct thread_report no_thread = {.name = "[no threads]"};
	struct rows rows = {.all = g_array_new(FALSE, FALSE, sizeof(struct row))};

	for (guint i = 0; i < writer->report->processes->len; i++) {
		const struct process_report *process = writer->report->processes->pdata[i];

		for (guint j = 0; j < process->threads->len; j++) {
			struct thread_report *thread = process->threads->pdata[j];

			g_array_append_vals(rows.all, &(struct row){process, thread, false}, 1);
			if (!thread->folded)
				g_hash_table_insert(writer->threads, GSIZE_TO_POINTER(thread->key),
						    thread);
		}
	}
	if (!rows.all->len)
		g_array_append_vals(rows.all, &(struct row){&no_process, &no_thread, false}, 1);
	choose_visible(&rows);
	return rows;
}

static void write_categories(struct gecko_writer *writer)
{
	static const char *const categories[][2] = {
		[CATEGORY_OTHER] = {"Other", "grey"},
		[CATEGORY_PYTHON] = {"Python", "yellow"},
		[CATEGORY_NATIVE] = {"Native", "blue"},
		[CATEGORY_KERNEL] = {"Kernel", "brown"},
		[CATEGORY_GIL] = {"GIL", "green"},
		[CATEGORY_CPU] = {"CPU", "purple"},
		[CATEGORY_CODE_TYPE] = {"Code Type", "magenta"},
		[CATEGORY_GC] = {"GC", "orange"},
		[CATEGORY_FIRST_STATE + STATE_ON_CPU] = {"Running", "green"},
		[CATEGORY_FIRST_STATE + STATE_GIL_WAIT] = {"GIL wait", "red"},
		[CATEGORY_FIRST_STATE + STATE_RUN_QUEUE] = {"Run queue", "orange"},
		[CATEGORY_FIRST_STATE + STATE_SLEEP] = {"Sleep", "lightblue"},
		[CATEGORY_FIRST_STATE + STATE_UNKNOWN] = {"Lost", "transparent"},
	};
	struct json *json = writer->json;

	json_begin_array(json, "categories");
	for (size_t i = 0; i < G_N_ELEMENTS(categories); i++) {
		json_begin_object(json, nullptr);
		json_put_text(json, "name", categories[i][0]);
		json_put_text(json, "color", categories[i][1]);
		json_put_literal(json, "subcategories", "[\"Other\"]");
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_note(struct json *json, const char *label, const char *text)
{
	json_begin_object(json, nullptr);
	json_put_text(json, "label", label);
	json_put_text(json, "format", "string");
	json_put_text(json, "value", text);
	json_end_object(json);
}

static const char *describe_holds(const struct report *report,
				  const struct timeline_result *timeline)
{
	if (!report->settings.uprobes)
		return "Has GIL covers only the part of a hold that made another thread wait. "
		       "Record with --uprobes to see every hold.";
	if (!timeline->holds_complete)
		return "Some holds were missed, so No GIL and Native Code are not drawn.";
	return "Has GIL covers every hold, from take to drop, once a process has its uprobe.";
}

static void write_notes(struct gecko_writer *writer)
{
	g_autofree char *losses = hist_text_losses(writer->report);
	g_autofree char *sampled = caveats_sampled_stops(writer->report);
	g_autofree char *start = g_strdup_printf("%" G_GUINT64_FORMAT, writer->report->start_ns);
	struct json *json = writer->json;

	json_begin_array(json, "extra");
	json_begin_object(json, nullptr);
	json_put_text(json, "label", "gilscope");
	json_begin_array(json, "entries");
	write_note(json, "GIL holds", describe_holds(writer->report, writer->timeline));
	write_note(json, "Stops", sampled ?: "Each has its own stack.");
	write_note(json, "Left out", writer->timeline->left_out ?: "nothing");
	write_note(json, "Lost", losses ?: "nothing");
	write_note(json, "Start (CLOCK_MONOTONIC ns)", start);
	json_end_array(json);
	json_end_object(json);
	json_end_array(json);
}

static void write_meta(struct gecko_writer *writer, const struct rows *rows)
{
	const struct report *report = writer->report;
	struct json *json = writer->json;

	json_begin_object(json, "meta");
	json_put_uint(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	json_put_uint(json, "version", GECKO_VERSION);
	json_put_uint(json, "interval", 1);
	json_put_text(json, "product", "gilscope");
	json_put_bool(json, "symbolicated", true); /* or the page would ask a server for symbols */
	json_put_uint(json, "processType", 0);
	json_put_bool(json, "usesOnlyOneStackType", false);
	json_put_bool(json, "sourceCodeIsNotOnSearchfox", true);
	json_put_text(json, "importedFrom", "gilscope " GILSCOPE_VERSION);
	json_put_uint(json, "profilingStartTime", 0);
	gecko_put_ms(writer, "startTime", report->start_unix_ns);
	/* The range excludes its end. */
	gecko_put_ms(writer, "profilingEndTime", report->end_ns - report->start_ns + NS_PER_US);
	if (writer->timeline->options.cpu_delta)
		json_put_literal(
			json, "sampleUnits",
			"{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"}");
	json_begin_array(json, "initialVisibleThreads");
	for (guint i = 0; i < rows->all->len; i++)
		if (g_array_index(rows->all, struct row, i).visible)
			json_put_uint(json, nullptr, i);
	json_end_array(json);
	write_categories(writer);
	gecko_write_marker_schemas(writer);
	write_notes(writer);
	json_end_object(json);
}

static void write_identity(struct json *json, const struct row *row)
{
	g_autofree char *name = names_thread(row->thread);
	g_autofree char *comm = text_printable(row->process->comm ?: "");
	g_autofree char *pid = g_strdup_printf("%d", row->process->pid);

	json_put_text(json, "name", name);
	json_put_text(json, "processName", comm);
	json_put_text(json, "pid", pid);
	json_put_int(json, "tid", row->thread->tid);
	json_put_bool(json, "isMainThread", row->thread->tid == row->process->pid);
	json_put_text(json, "processType", "default");
	json_put_uint(json, "processStartupTime", 0);
	json_put_null(json, "processShutdownTime");
	json_put_literal(json, "pausedRanges", "[]");
	json_put_bool(json, "showMarkersInTimeline", true);
}

static uint64_t choose_slice_ns(const struct rows *rows, const struct row *row,
				const GArray *pieces)
{
	double slice_ns =
		rows->wall_ns[row->visible] / (row->visible ? VISIBLE_SLICES : HIDDEN_SLICES);
	uint64_t length_ns = 0;

	for (guint i = 0; i < pieces->len; i++)
		length_ns += piece_at(pieces, i)->end_ns - piece_at(pieces, i)->start_ns;
	/* The second case bounds the output when a recording's spans far exceed its totals. */
	if (row->thread->folded || length_ns / 2 > row->thread->wall_ns)
		return UINT64_MAX;
	return (uint64_t)CLAMP(slice_ns, NS_PER_MS, (double)INT64_MAX);
}

static void write_thread(struct gecko_writer *writer, const struct rows *rows,
			 const struct row *row)
{
	const struct thread_report *thread = row->thread;
	struct track track = track_of_thread(&writer->timeline->all, thread->key);
	g_autoptr(GArray) pieces = track_pieces(&track, writer->report, thread);

	if (thread->folded)
		track.marker_count = 0;
	json_begin_object(writer->json, nullptr);
	write_identity(writer->json, row);
	gecko_put_time(writer, "registerTime", pieces->len ? piece_at(pieces, 0)->start_ns : 0);
	if (thread->exited && pieces->len)
		gecko_put_time(writer, "unregisterTime", piece_at(pieces, pieces->len - 1)->end_ns);
	else
		json_put_null(writer->json, "unregisterTime");
	gecko_write_samples(writer, pieces, choose_slice_ns(rows, row, pieces));
	gecko_write_markers(writer, &track);
	json_end_object(writer->json);
}

static void write_profile(struct gecko_writer *writer)
{
	struct rows rows = list_rows(writer);

	json_begin_object(writer->json, nullptr);
	write_meta(writer, &rows);
	json_put_literal(writer->json, "libs", "[]");
	GECKO_COLUMN(writer, "threads", rows.all->len,
		     write_thread(writer, &rows, &g_array_index(rows.all, struct row, i)));
	gecko_write_shared(writer);
	json_end_object(writer->json);
	json_end_line(writer->json);
	g_array_unref(rows.all);
}

int gecko_write(FILE *out, const struct results *results)
{
	const struct stack_table *source = results->profile->stacks;
	g_autofree uint32_t *copies = g_new0(uint32_t, stack_table_stack_count(source));
	struct gecko_writer writer = {
		.json = &(struct json){.out = out},
		.report = results->profile->report,
		.timeline = results->timeline,
		.source = source,
		.copies = copies,
		.stacks = stack_table_new(),
		.threads = g_hash_table_new(nullptr, nullptr),
		.memos = g_hash_table_new(nullptr, nullptr),
	};

	catalog_init(&writer.catalog);
	write_profile(&writer);
	catalog_clear(&writer.catalog);
	g_hash_table_unref(writer.memos);
	g_hash_table_unref(writer.threads);
	stack_table_free(writer.stacks);
	return 0;
}

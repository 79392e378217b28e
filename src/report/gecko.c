#include "report/gecko.h"

#include "base/compare.h"
#include "report/gecko_writer.h"
#include "report/hist_text.h"
#include "report/json_text.h"
#include "report/names.h"

enum {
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
	GArray *all;	     /* struct row, in the report's order */
	uint64_t wall_ns[2]; /* by whether they are visible */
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
			rows->wall_ns[row->visible] += row->thread->wall_ns;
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

	GECKO_COLUMN(writer, "categories", G_N_ELEMENTS(categories),
		     fprintf(writer->out,
			     "{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
			     categories[i][0], categories[i][1]));
}

static void write_note(struct gecko_writer *writer, const char *separator, const char *label,
		       const char *text)
{
	fprintf(writer->out, "%s{\"label\":\"%s\",\"format\":\"string\",\"value\":", separator,
		label);
	json_text_write(writer->out, text);
	gecko_put(writer, "}");
}

static void write_notes(struct gecko_writer *writer)
{
	const struct timeline_result *timeline = writer->timeline;
	g_autofree char *losses = hist_text_losses(writer->report);
	const char *holds = "Has GIL covers only the part of a hold that made another thread wait. "
			    "Record with --uprobes to see every hold.";

	if (timeline->options.uprobes)
		holds = timeline->holds_complete ? "Has GIL covers every hold, from take to drop, "
						   "once a process has its uprobe."
						 : "Some holds were missed, so No GIL and Native "
						   "Code are not drawn.";
	gecko_put(writer, ",\"extra\":[{\"label\":\"gilscope\",\"entries\":[");
	write_note(writer, "", "GIL holds", holds);
	write_note(writer, ",", "Left out", timeline->left_out ?: "nothing");
	write_note(writer, ",", "Lost", losses ?: "nothing");
	write_note(writer, ",", "Start (CLOCK_MONOTONIC ns)",
		   json_text_number(true, writer->report->start_ns).text);
	gecko_put(writer, "]}]");
}

static void write_meta(struct gecko_writer *writer, const struct rows *rows)
{
	const struct report *report = writer->report;
	const char *separator = "";

	/* Anything but "symbolicated" would make the page ask a server for symbols. */
	gecko_put(writer,
		  "\"meta\":{\"preprocessedProfileVersion\":60,\"version\":32,\"interval\":1,"
		  "\"product\":\"gilscope\",\"symbolicated\":true,\"processType\":0,"
		  "\"usesOnlyOneStackType\":false,\"sourceCodeIsNotOnSearchfox\":true,"
		  "\"importedFrom\":\"gilscope " GILSCOPE_VERSION "\",\"profilingStartTime\":0");
	gecko_put_ms(writer, ",\"startTime\":", report->start_unix_ns);
	/* The range excludes its end. */
	gecko_put_ms(writer,
		     ",\"profilingEndTime\":", report->end_ns - report->start_ns + NS_PER_US);
	if (writer->timeline->options.cpu_delta)
		gecko_put(writer, ",\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\","
				  "\"threadCPUDelta\":\"ns\"}");
	gecko_put(writer, ",\"initialVisibleThreads\":[");
	for (guint i = 0; i < rows->all->len; i++) {
		if (g_array_index(rows->all, struct row, i).visible) {
			gecko_put_integer(writer, separator, i);
			separator = ",";
		}
	}
	gecko_put(writer, "]");
	write_categories(writer);
	gecko_write_marker_schemas(writer);
	write_notes(writer);
	gecko_put(writer, "}");
}

static void write_identity(struct gecko_writer *writer, const struct row *row)
{
	g_autofree char *name = names_thread(row->thread);
	g_autofree char *comm = text_printable(row->process->comm ?: "");

	gecko_put(writer, "\"name\":");
	json_text_write(writer->out, name);
	gecko_put(writer, ",\"processName\":");
	json_text_write(writer->out, comm);
	fprintf(writer->out,
		",\"pid\":\"%d\",\"tid\":%d,\"isMainThread\":%s,\"processType\":\"default\","
		"\"processStartupTime\":0,\"processShutdownTime\":null,\"pausedRanges\":[],"
		"\"showMarkersInTimeline\":true",
		row->process->pid, row->thread->tid,
		row->thread->tid == row->process->pid ? "true" : "false");
}

static void write_thread(struct gecko_writer *writer, const struct rows *rows,
			 const struct row *row)
{
	const struct thread_report *thread = row->thread;
	struct track track = track_of_thread(&writer->timeline->all, thread->key);
	g_autoptr(GArray) pieces = track_pieces(&track, writer->report, thread);
	const struct piece *first = (const struct piece *)pieces->data;
	uint64_t slice_ns =
		rows->wall_ns[row->visible] / (row->visible ? VISIBLE_SLICES : HIDDEN_SLICES);

	if (thread->folded) {
		track.marker_count = 0;
		slice_ns = UINT64_MAX;
	}
	gecko_put(writer, "{");
	write_identity(writer, row);
	gecko_put_time(writer, ",\"registerTime\":", pieces->len ? first->start_ns : 0);
	if (thread->exited && pieces->len)
		gecko_put_time(writer, ",\"unregisterTime\":", first[pieces->len - 1].end_ns);
	else
		gecko_put(writer, ",\"unregisterTime\":null");
	gecko_write_samples(writer, pieces, MAX(slice_ns, NS_PER_MS));
	gecko_write_markers(writer, &track);
	gecko_put(writer, "}");
}

static void write_profile(struct gecko_writer *writer)
{
	struct rows rows = list_rows(writer);

	gecko_put(writer, "{");
	write_meta(writer, &rows);
	gecko_put(writer, ",\"libs\":[]");
	GECKO_COLUMN(writer, "threads", rows.all->len,
		     write_thread(writer, &rows, &g_array_index(rows.all, struct row, i)));
	gecko_write_shared(writer);
	gecko_put(writer, "}\n");
	g_array_unref(rows.all);
}

int gecko_write(FILE *out, const struct results *results)
{
	const struct stack_table *source = results->profile->stacks;
	g_autofree uint32_t *copies = g_new0(uint32_t, stack_table_stack_count(source));
	struct gecko_writer writer = {
		.out = out,
		.report = results->profile->report,
		.timeline = results->timeline,
		.source = source,
		.copies = copies,
		.stacks = stack_table_new(),
		.threads = g_hash_table_new(NULL, NULL),
		.memos = g_hash_table_new(NULL, NULL),
	};

	catalog_init(&writer.catalog);
	write_profile(&writer);
	catalog_clear(&writer.catalog);
	g_hash_table_unref(writer.memos);
	g_hash_table_unref(writer.threads);
	stack_table_free(writer.stacks);
	return 0;
}

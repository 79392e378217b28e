/* A list of functions by cost: blocked loops, waits, CPU time or GIL blame. */
#include "analysis/modules.h"
#include "base/text.h"
#include "report/names.h"
#include "report/why_phrases.h"
#include "screen/panes.h"

#define PID_WIDTH 8
#define MIN_WIDTH_FOR_THREADS 60
#define MIN_WIDTH_FOR_WAITERS 110 /* a wait's text is longer, since it has a cause too */

static const struct {
	const char *title;
	const char *none;
	enum style style;
} kinds[RANKING_COUNT] = {
	[RANKING_LOOPS] = {"CODE THAT BLOCKED AN EVENT LOOP", "No event loop was blocked.",
			   STYLE_WARNING},
	[RANKING_WAITS] = {"WAITS BY CAUSE", "Threads slept only while they had no work.",
			   STYLE_PLAIN},
	[RANKING_HOT] = {"HOT FUNCTIONS", "No thread ran.", STYLE_ON_CPU},
	[RANKING_GIL] = {"CODE THAT MADE THREADS WAIT FOR THE GIL", "No thread waited for the GIL.",
			 STYLE_GIL_WAIT},
};

/* What is left out, in this order, until a line fits. */
enum cut {
	CUT_NOTHING,
	CUT_DIRECTORY,
	CUT_INSIDE,
	CUT_RELEASER,
	CUT_COUNT,
};

static const char *tag_note(uint32_t tags)
{
	if (tags & IN_GC)
		return " [gc]";
	if (tags & IN_PAGE_FAULT)
		return " [page faults]";
	if (tags & IN_BLOCKED_HOLD)
		return " [blocked]";
	return tags & IN_PREEMPTED_HOLD ? " [no CPU]" : "";
}

static void append_place(GString *text, const struct frame *frame, enum cut cut)
{
	g_autofree char *file = cut >= CUT_DIRECTORY ? g_path_get_basename(frame->file)
						     : modules_short_path(frame->file);
	g_autofree char *name = nullptr;
	struct frame brief = *frame;

	brief.file = file;
	name = names_frame(&brief);
	g_string_append(text, name);
}

static void describe(GString *text, enum ranking ranking, const struct ranked *entry, enum cut cut)
{
	const struct culprit *culprit = &entry->spending.culprit;
	g_autofree char *cause =
		ranking == RANKING_WAITS ? why_words_spending(&entry->spending) : nullptr;

	g_string_printf(text, "%s%s", cause ?: "", cause ? ": " : "");
	if (culprit->frame)
		append_place(text, culprit->frame, cut);
	else
		g_string_append(text, label_text(entry->label));
	if (culprit->inside && cut < CUT_INSIDE)
		g_string_append_printf(text, " in %s", culprit->inside->function);
	g_string_append(text, tag_note(entry->tags));
	if (entry->releaser && cut < CUT_RELEASER &&
	    !culprits_same_function(entry->releaser, culprit->frame))
		g_string_append_printf(text, ", held in %s", entry->releaser->function);
	if (ranking == RANKING_LOOPS)
		g_string_append_printf(text, ", %s step%s", text_count(entry->steps).text,
				       text_plural(entry->steps));
}

static char *describe_threads(const struct culprit *culprit)
{
	if (culprit->threads > 1)
		return g_strdup_printf("%s threads", text_count(culprit->threads).text);
	return culprit->thread ? names_thread(culprit->thread) : g_strdup("");
}

static void draw_entry(struct pen pen, enum ranking ranking, const struct ranked *entry,
		       uint64_t total_ns, bool with_pid)
{
	const struct culprit *culprit = &entry->spending.culprit;
	g_autofree char *threads = describe_threads(culprit);
	g_autoptr(GString) text = g_string_new(nullptr);
	int min_width = ranking == RANKING_WAITS ? MIN_WIDTH_FOR_WAITERS : MIN_WIDTH_FOR_THREADS;
	int threads_width = canvas_width() >= min_width ? canvas_width() / 6 : 0, width;

	pen_print(&pen, kinds[ranking].style, "%7s", text_share(culprit->ns, total_ns).text);
	pen_print(&pen, STYLE_PLAIN, "%7s ", text_duration(culprit->ns).text);
	if (with_pid && entry->processes > 1)
		pen_print(&pen, STYLE_FAINT, "%*u pids ", PID_WIDTH - 6, entry->processes);
	else if (with_pid)
		pen_print(&pen, STYLE_FAINT, "%*d ", PID_WIDTH - 1, entry->spending.process->pid);
	width = canvas_width() - pen.x - threads_width - 1;
	for (int cut = 0; cut < CUT_COUNT && (!cut || text_width(text->str) > width); cut++)
		describe(text, ranking, entry, cut);
	pen_fit(&pen, STYLE_PLAIN, width, text->str);
	pen.x++;
	pen_fit(&pen, STYLE_FAINT, threads_width, threads);
}

int pane_ranking(struct area area, const struct report *report, enum ranking ranking,
		 const GArray *list, const struct process_report *only, int first)
{
	struct pen pen = pane_heading(area, kinds[ranking].title, report, only);
	int count = (int)list->len, shown = MIN(count, area.height - 1);
	g_autoptr(GString) note = g_string_new(nullptr);
	uint64_t total_ns = 0;

	first = MIN(first, count - shown);
	for (int i = 0; i < count; i++)
		total_ns += g_array_index(list, struct ranked, i).spending.culprit.ns;
	if (report->exact_stop_ns && ranking == RANKING_WAITS)
		g_string_printf(note, "sampled under %s  ",
				text_duration(report->exact_stop_ns).text);
	if (shown < count)
		g_string_append_printf(note, "%d-%d of %d ", first + 1, first + shown, count);
	pen_finish(&pen, STYLE_HEADING, note->str);
	if (ranking == RANKING_GIL && pane_explain_no_gil(area, report, only))
		return 0;
	if (!count && ranking == RANKING_GIL && report->losses[LOSS_GIL_GAP_NS])
		pen_print(&(struct pen){area.top + 1, 1}, STYLE_FAINT,
			  "Not known: the GIL was not watched for part of the interval.");
	else if (!count)
		pen_print(&(struct pen){area.top + 1, 1}, STYLE_FAINT, "%s", kinds[ranking].none);
	for (int i = 0; i < shown; i++)
		draw_entry((struct pen){area.top + 1 + i, 0}, ranking,
			   &g_array_index(list, struct ranked, first + i), total_ns,
			   !only && report->processes->len > 1);
	return first;
}

/* The functions that caused the most GIL wait. */
#include "analysis/modules.h"
#include "base/text.h"
#include "report/names.h"
#include "screen/panes.h"

#define PID_WIDTH 8

static const char *tag_note(uint32_t tags)
{
	if (tags & IN_GC)
		return " [gc]";
	if (tags & IN_BLOCKED_HOLD)
		return " [blocked]";
	return tags & IN_PREEMPTED_HOLD ? " [no CPU]" : "";
}

/* What does not fit loses its directory first, and then the library code that it was in. */
static char *describe(const struct blocker *blocker, int width)
{
	g_autofree char *base = g_path_get_basename(blocker->name->file);
	const struct frame *inside = blocker->culprit.inside;
	struct frame frame = *blocker->name;
	char *text = NULL;

	for (int cuts = 0; cuts < 3 && (!text || text_width(text) > width); cuts++) {
		g_autofree char *name = NULL;
		bool with_inside = inside && cuts < 2;

		frame.file = cuts ? base : modules_path(frame.file);
		name = names_frame(&frame);
		g_free(text);
		text = g_strconcat(name, with_inside ? " in " : "",
				   with_inside ? inside->function : "", tag_note(blocker->tags),
				   NULL);
	}
	return text;
}

static char *describe_threads(const struct culprit *culprit)
{
	if (culprit->threads > 1)
		return g_strdup_printf("%s threads", text_count(culprit->threads).text);
	return culprit->thread ? names_thread(culprit->thread) : g_strdup("");
}

static void draw_blocker(struct pen pen, const struct blocker *blocker, uint64_t total_ns,
			 bool with_pid)
{
	g_autofree char *holder = describe_threads(&blocker->culprit), *function = NULL;
	int holder_width = canvas_width() >= 60 ? canvas_width() / 5 : 0, width;

	pen_print(&pen, STYLE_GIL_WAIT, "%7s", text_share(blocker->culprit.ns, total_ns).text);
	pen_print(&pen, STYLE_PLAIN, "%7s ", text_duration(blocker->culprit.ns).text);
	if (with_pid)
		pen_print(&pen, STYLE_FAINT, "%*d ", PID_WIDTH - 1, blocker->process->pid);
	width = canvas_width() - pen.x - holder_width - 1;
	function = describe(blocker, width);
	pen_fit(&pen, STYLE_PLAIN, width, function);
	pen.x++;
	pen_fit(&pen, STYLE_FAINT, holder_width, holder);
}

void pane_blockers(struct area area, const struct report *report, const GArray *blockers,
		   const struct process_report *only)
{
	struct pen pen = pane_heading(area, "CODE THAT MADE THREADS WAIT", report, only);
	g_autoptr(GPtrArray) chosen = g_ptr_array_new();
	g_autofree char *more = NULL;
	uint64_t total_ns = 0;
	int shown;

	for (guint i = 0; i < blockers->len; i++) {
		struct blocker *blocker = &g_array_index(blockers, struct blocker, i);

		if (!only || blocker->process == only) {
			g_ptr_array_add(chosen, blocker);
			total_ns += blocker->culprit.ns;
		}
	}
	shown = MIN((int)chosen->len, area.height - 1);
	more = g_strdup_printf("top %d of %u ", shown, chosen->len);
	pen_finish(&pen, STYLE_HEADING, shown < (int)chosen->len ? more : "");
	if (pane_explain_no_gil(area, report, only))
		return;
	if (!shown)
		pen_print(&(struct pen){area.top + 1, 1}, STYLE_FAINT,
			  "No thread waited for the GIL.");
	for (int i = 0; i < shown; i++)
		draw_blocker((struct pen){area.top + 1 + i, 0}, chosen->pdata[i], total_ns,
			     !only && report->processes->len > 1);
}

/* Text that scrolls, and the headings and notes that panes share. */
#include "report/hist_format.h"
#include "report/thread_table.h"
#include "screen/panes.h"

int pane_text(struct area area, const char *heading, char *const *text, int first)
{
	int count = (int)g_strv_length((char **)text), room = area.height - 1;
	g_autofree char *position = nullptr;
	struct pen pen = {area.top, 0};

	first = MAX(MIN(first, count - room), 0);
	position = g_strdup_printf("%d-%d of %d ", first + 1, MIN(first + room, count), count);
	pen_print(&pen, STYLE_HEADING, " %s", heading);
	pen_finish(&pen, STYLE_HEADING, count > room ? position : "");
	for (int i = 0; i < MIN(room, count - first); i++)
		pen_fit(&(struct pen){area.top + 1 + i, 1}, STYLE_PLAIN, canvas_width() - 1,
			text[first + i]);
	return first;
}

struct pen pane_heading(struct area area, const char *title, const struct report *report,
			const struct process_report *only)
{
	struct pen pen = {area.top, 0};

	pen_print(&pen, STYLE_HEADING, " %s", title);
	if (report->processes->len > 1 && only)
		pen_print(&pen, STYLE_HEADING, " in pid %d", only->pid);
	else if (report->processes->len > 1)
		pen_print(&pen, STYLE_HEADING, " in all processes");
	return pen;
}

bool pane_explain_no_gil(struct area area, const struct report *report,
			 const struct process_report *only)
{
	const char *reason = nullptr;

	if (report->processes->len == 1)
		only = report->processes->pdata[0];
	if (only)
		reason = thread_table_gil_absence(only);
	else if (!hist_format_is_measured(report, HISTOGRAM_GIL_WAIT))
		reason = "no traced process has a GIL that gilscope can read";
	if (reason)
		pen_print(&(struct pen){area.top + 1, 1}, STYLE_FAINT, "Not measured: %s.", reason);
	return reason;
}

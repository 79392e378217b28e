#include "report/html_threads.h"

#include "base/text.h"
#include "report/flame_words.h"
#include "report/hist_format.h"
#include "report/html_page.h"
#include "report/markup.h"
#include "report/names.h"
#include "report/thread_table.h"

#define COMMAND_CHARACTERS 100

void html_threads_write_filters(FILE *out, const struct flame_owners *owners)
{
	fputs("<select id=\"process\" aria-label=\"Process\">"
	      "<option value=\"\">All processes</option>",
	      out);
	for (unsigned i = 0; i < owners->list->len; i++) {
		const struct flame_owner *owner = flame_owner(owners, i);
		g_autofree char *name = owner->process ? names_process(owner->process) : nullptr;

		if (owner->process_owner == i)
			markup_printf(out, "<option value=\"%u\">%s</option>", i,
				      name ?: "other processes");
	}
	fputs("</select>\n<select id=\"thread\" aria-label=\"Thread\">"
	      "<option value=\"\">All threads</option>",
	      out);
	for (unsigned i = 0; i < owners->list->len; i++) {
		g_autofree char *name = flame_words_owner(flame_owner(owners, i));

		if (flame_owner(owners, i)->kind != OWNER_NO_THREAD)
			markup_printf(out, "<option value=\"%u\">%s</option>", i, name);
	}
	fputs("</select>\n", out);
}

static void write_process(FILE *out, const struct process_report *process)
{
	g_autofree char *command =
		text_command(process->cmdline ?: process->comm ?: "", COMMAND_CHARACTERS);
	g_autofree char *python = text_printable(process->python ?: "");
	const char *absence = thread_table_gil_absence(process);

	markup_printf(out,
		      "<tr class=\"group\"><th class=\"wraps\" colspan=\"11\"><code>%s</code> "
		      "<span class=\"muted\">pid %d%s%s%s%s%s</span></th></tr>\n",
		      command, process->pid, *python ? ", Python " : "", python,
		      process->exited ? ", exited" : "", absence ? ". No GIL figures: " : "",
		      absence ?: "");
}

static void write_cell(FILE *out, bool known, struct figure figure)
{
	markup_printf(out, "<td>%s</td>", known ? figure.text : "-");
}

static void write_thread(FILE *out, const struct flame_owner *owner, unsigned index)
{
	const struct thread_report *thread = owner->thread ?: &owner->sum;
	bool gil = owner->process && gil_source_is_measured(owner->process->gil) &&
		   hist_gil_wait_is_known(thread);
	g_autofree char *name = flame_words_owner(owner);
	uint64_t tone_ns[TONE_COUNT];

	flame_tones_of(thread, owner->working_ns, tone_ns);
	markup_printf(out,
		      "<tr><td class=\"text\"><a href=\"#stacks\" data-graph=\"%s\" "
		      "data-thread=\"%u\" data-idle>%s</a>%s</td><td>",
		      view_name(VIEW_WALL), index, name,
		      owner->thread && thread->exited ? ", exited" : "");
	html_page_write_bar(out, tone_ns, thread->wall_ns);
	fputs("</td>", out);
	for (int tone = 0; tone < TONE_COUNT; tone++)
		write_cell(out, tone != STATE_GIL_WAIT || gil || tone_ns[tone],
			   text_share(tone_ns[tone], thread->wall_ns));
	write_cell(out, gil, text_count(thread->gil_waits));
	write_cell(out, thread->gil_wait_p50_ns, text_duration(thread->gil_wait_p50_ns));
	write_cell(out, thread->gil_wait_p99_ns, text_duration(thread->gil_wait_p99_ns));
	write_cell(out, thread->gil_wait_max_ns, text_duration(thread->gil_wait_max_ns));
	fputs("</tr>\n", out);
}

void html_threads_write_table(FILE *out, const struct flame_owners *owners)
{
	static const char *const columns[TONE_COUNT] = {
		"On CPU", "GIL wait", "Run queue", "Asleep", "Idle",
	};

	fputs("<section id=\"threads\"><h2>Threads</h2><div class=\"card scroll\" tabindex=\"0\">"
	      "<table>\n<thead><tr><th class=\"text\">Thread</th><th></th>",
	      out);
	for (int tone = 0; tone < TONE_COUNT; tone++)
		markup_printf(out, "<th class=\"key tone%d\">%s</th>", tone, columns[tone]);
	fputs("<th>GIL waits</th><th>p50</th><th>p99</th><th>Longest</th></tr></thead>\n<tbody>\n",
	      out);
	for (unsigned i = 0; i < owners->list->len; i++) {
		const struct flame_owner *owner = flame_owner(owners, i);

		if (owner->kind == OWNER_NO_THREAD)
			write_process(out, owner->process);
		else
			write_thread(out, owner, i);
	}
	fputs("</tbody></table></div></section>\n", out);
}

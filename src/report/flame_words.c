#include "report/flame_words.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/hist_format.h"
#include "report/names.h"
#include "report/paragraph.h"

#define COMMAND_CHARACTERS 100
#define NAME_COLUMNS 60

static const struct {
	const char *title;
	const char *about;
	bool needs_gil;
} views[VIEW_COUNT] = {
	[VIEW_WALL] = {"All time", "Where threads were, whether they ran or waited.", false},
	[VIEW_CPU] = {"On CPU", "The code that ran.", false},
	[VIEW_OFFCPU] = {"Off CPU", "Where threads slept, or waited for the GIL or a CPU.", false},
	[VIEW_GIL_WAIT] = {"GIL waits", "Where threads waited for the GIL.", true},
	[VIEW_GIL_BLAME] = {"GIL blame",
			    "The code that held the GIL, by how long it made others wait.", true},
	[VIEW_GIL_HELD] = {"GIL held", "The code that held the GIL, whether or not others waited.",
			   true},
	[VIEW_LOCK_BLAME] = {"Lock blame",
			     "The code that released a lock or returned a pooled "
			     "thing, by how long others had waited for it.",
			     false},
};

const char *flame_words_tone(unsigned tone)
{
	static const char *const tones[TONE_COUNT] = {
		"on CPU", "waiting for the GIL", "waiting for a CPU", "asleep", "waiting for work",
	};

	return tones[tone];
}

const char *flame_words_title(enum view view)
{
	return views[view].title;
}

const char *flame_words_about(const struct report *report, enum view view)
{
	if (views[view].needs_gil && !hist_format_is_measured(report, HISTOGRAM_GIL_WAIT))
		return "Not measured: no traced process has a GIL that could be watched.";
	return views[view].about;
}

char *flame_words_owner(const struct flame_owner *owner)
{
	uint64_t count = owner->sum.folded;
	g_autofree char *name = nullptr, *brief = nullptr;

	switch (owner->kind) {
	case OWNER_NO_THREAD:
		return g_strdup("no thread");
	case OWNER_THREAD:
		name = names_thread(owner->thread);
		brief = paragraph_shorten(name, NAME_COLUMNS);
		return owner->thread->tid ? g_strdup_printf("%s (%d)", brief, owner->thread->tid)
					  : g_steal_pointer(&brief);
	case OWNER_OTHER_THREADS:
		return g_strdup_printf("%" PRIu64 " other thread%s", count, text_plural(count));
	default:
		return g_strdup_printf("%" PRIu64 " thread%s of other processes", count,
				       text_plural(count));
	}
}

char *flame_words_subject(const struct report *report)
{
	unsigned count = report->processes->len;
	const struct process_report *first = count ? report->processes->pdata[0] : nullptr;
	g_autofree char *command = nullptr;

	if (!first)
		return g_strdup("no process");
	command = text_command(first->cmdline ?: first->comm ?: "", COMMAND_CHARACTERS);
	if (count == 1)
		return g_strdup_printf("%s (pid %d)", command, first->pid);
	return g_strdup_printf("%s (pid %d) and %u more", command, first->pid, count - 1);
}

char *flame_words_period(const struct report *report)
{
	g_autoptr(GDateTime) start =
		g_date_time_new_from_unix_utc((gint64)(report->start_unix_ns / NS_PER_SECOND));
	g_autofree char *date = g_date_time_format(start, "%F %T UTC");

	return g_strdup_printf("%s from %s", text_duration(report->end_ns - report->start_ns).text,
			       date);
}

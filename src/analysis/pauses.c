#include "analysis/pauses.h"

#define FULL_WINDOW_PERCENT 95

struct pauses {
	uint64_t min_ns;
	GHashTable *open; /* struct pause, by process key */
};

static void pause_free(void *pause)
{
	g_free(((struct pause *)pause)->comm);
	g_free(pause);
}

static GHashTable *table_new(void)
{
	return g_hash_table_new_full(nullptr, nullptr, nullptr, pause_free);
}

struct pauses *pauses_new(uint64_t min_ns)
{
	struct pauses *pauses = g_new(struct pauses, 1);

	*pauses = (struct pauses){min_ns, table_new()};
	return pauses;
}

void pauses_free(struct pauses *pauses)
{
	g_hash_table_unref(pauses->open);
	g_free(pauses);
}

uint64_t pauses_stopped_ns(const struct process_report *process)
{
	uint64_t longest_ns = 0;

	for (unsigned i = 0; i < process->threads->len; i++) {
		const struct thread_report *thread = process->threads->pdata[i];

		longest_ns = MAX(longest_ns, thread->counters[sleep_counter(SLEEP_STOPPED)] /
						     MAX(thread->folded, 1));
	}
	return longest_ns;
}

/* Takes the pause out of the open ones, or else starts one. */
static struct pause *take_pause(struct pauses *pauses, const struct report *report,
				const struct process_report *process)
{
	void *pause;

	if (g_hash_table_steal_extended(pauses->open, GSIZE_TO_POINTER(process->key), nullptr,
					&pause))
		return pause;
	return g_memdup2(&(struct pause){.pid = process->pid,
					 .comm = g_strdup(process->comm),
					 .start_ns = report->start_ns,
					 .start_unix_ns = report->start_unix_ns},
			 sizeof(struct pause));
}

static void end_open_pauses(struct pauses *pauses, pause_fn *report_pause, void *context)
{
	GHashTableIter each;
	struct pause *pause;

	g_hash_table_iter_init(&each, pauses->open);
	while (g_hash_table_iter_next(&each, nullptr, (void **)&pause)) {
		pause->ongoing = false;
		if (pause->stopped_ns >= pauses->min_ns)
			report_pause(pause, context);
		g_hash_table_iter_remove(&each);
	}
}

void pauses_add(struct pauses *pauses, const struct report *report, bool last,
		pause_fn *report_pause, void *context)
{
	uint64_t full_ns = (report->end_ns - report->start_ns) / 100 * FULL_WINDOW_PERCENT;
	GHashTable *continued = table_new();

	for (unsigned i = 0; i < report->processes->len; i++) {
		const struct process_report *process = report->processes->pdata[i];
		uint64_t stopped_ns = pauses_stopped_ns(process);
		struct pause *pause;

		if (!stopped_ns)
			continue;
		pause = take_pause(pauses, report, process);
		pause->stopped_ns += stopped_ns;
		g_hash_table_insert(continued, GSIZE_TO_POINTER(process->key), pause);
		if (!last && !pause->ongoing && stopped_ns >= full_ns &&
		    pause->stopped_ns >= pauses->min_ns) {
			pause->ongoing = true;
			report_pause(pause, context);
		}
	}
	end_open_pauses(pauses, report_pause, context);
	g_hash_table_unref(pauses->open);
	pauses->open = continued;
	if (last)
		end_open_pauses(pauses, report_pause, context);
}

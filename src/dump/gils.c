#include "dump/gils.h"

struct gil {
	uint64_t address;
	struct gil_head head;
};

void gils_init(struct gils *gils)
{
	*gils = (struct gils){.list = g_array_new(FALSE, FALSE, sizeof(struct gil)),
			      .queued_futexes = g_hash_table_new(nullptr, nullptr)};
}

void gils_clear(struct gils *gils)
{
	g_array_unref(gils->list);
	g_hash_table_unref(gils->queued_futexes);
}

static uint64_t read_word(const struct gils *gils, uint64_t address)
{
	uint64_t word;

	return process_read(python_process(gils->python), address, &word, sizeof(word)) ? 0 : word;
}

static void add_gil(struct gils *gils, uint64_t address)
{
	struct gil gil = {.address = address};

	for (unsigned i = gils->list->len; i--;)
		if (g_array_index(gils->list, struct gil, i).address == address)
			return;
	if (address)
		g_array_append_val(gils->list, gil);
}

bool gils_find(struct gils *gils, const struct python *python, const GArray *pythons)
{
	bool enabled = true;

	gils->python = python;
	python_gil_enabled(python, &enabled);
	if (!enabled)
		return false;
	add_gil(gils, python_runtime(python)->gil);
	for (unsigned i = 0; i < pythons->len; i++)
		add_gil(gils, g_array_index(pythons, struct python_thread, i).gil);
	return true;
}

static void read_queue(struct gils *gils, uint64_t condvar, unsigned index, unsigned max_waiters)
{
	uint64_t waiter = read_word(gils, condvar + MUSL_COND_HEAD);

	for (unsigned i = 0; waiter && i < max_waiters; i++) {
		g_hash_table_insert(gils->queued_futexes,
				    GSIZE_TO_POINTER(waiter + MUSL_WAITER_FUTEX),
				    GUINT_TO_POINTER(index));
		waiter = read_word(gils, waiter + MUSL_WAITER_NEXT);
	}
}

bool gils_read(struct gils *gils, unsigned thread_count)
{
	bool same = true;

	for (unsigned i = 0; i < gils->list->len; i++) {
		const struct python_runtime *runtime = python_runtime(gils->python);
		struct gil *gil = &g_array_index(gils->list, struct gil, i);
		struct gil_head head;

		if (process_read(python_process(gils->python), gil->address, &head, sizeof(head)))
			head = (struct gil_head){};
		same &= head.locked == gil->head.locked &&
			head.switch_number == gil->head.switch_number;
		gil->head = head;
		if (runtime->condvar_waits_on_stack) {
			read_queue(gils, gil->address + runtime->layout.gil_cond, i, thread_count);
			read_queue(gils, gil->address + runtime->layout.gil_switch_cond, i,
				   thread_count);
		}
	}
	return same;
}

bool gils_is_collecting(const struct gils *gils, uint64_t tstate)
{
	const struct python_runtime *runtime = python_runtime(gils->python);
	uint64_t interp = read_word(gils, tstate + runtime->layout.tstate_interp);

	return (uint32_t)read_word(gils, python_gc_flag(runtime, interp));
}

void gils_find_role(const struct gils *gils, const struct thread_sample *sample,
		    struct dump_thread *thread)
{
	void *index;

	thread->role = DUMP_NO_ROLE;
	thread->gil = 0;
	for (unsigned i = 0; i < gils->list->len; i++) {
		const struct gil *gil = &g_array_index(gils->list, struct gil, i);

		if (sample->status.futex - gil->address <
		    python_runtime(gils->python)->layout.gil_size)
			thread->role = DUMP_WAITS_FOR_GIL;
		else if (sample->python && gil_is_held_by(&gil->head, sample->python->tstate))
			thread->role = DUMP_HOLDS_GIL;
		else
			continue;
		thread->gil = i;
		break;
	}
	if (g_hash_table_lookup_extended(gils->queued_futexes,
					 GSIZE_TO_POINTER(sample->status.futex), nullptr, &index)) {
		thread->role = DUMP_WAITS_FOR_GIL;
		thread->gil = GPOINTER_TO_UINT(index);
	}
	if (thread->role == DUMP_WAITS_FOR_GIL && thread->state == DUMP_SLEEP)
		thread->state = DUMP_GIL_WAIT;
}

void gils_sum_up(const struct gils *gils, struct dump_process *process)
{
	g_array_set_size(process->gils, 0);
	for (unsigned i = 0; i < gils->list->len; i++) {
		struct dump_gil gil = {g_array_index(gils->list, struct gil, i).head.locked == 1,
				       NO_THREAD, 0};

		g_array_append_val(process->gils, gil);
	}
	for (unsigned i = 0; i < process->threads->len; i++) {
		const struct dump_thread *thread = dump_thread_at(process, i);
		struct dump_gil *gil;

		if (thread->role == DUMP_NO_ROLE)
			continue;
		gil = &g_array_index(process->gils, struct dump_gil, thread->gil);
		gil->waiters += thread->role == DUMP_WAITS_FOR_GIL;
		if (thread->role == DUMP_HOLDS_GIL)
			*gil = (struct dump_gil){true, (int)i, gil->waiters};
	}
}

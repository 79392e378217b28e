/* Code that keeps an event loop from its other tasks, by blocking or by computing for long. */
#include "analysis/modules.h"
#include "analysis/rules.h"
#include "analysis/wait_sites.h"

/* Of the process's life: with steps that are long, and with blocking calls that are each short. */
#define LONG_STEPS_PERCENT 1
#define SHORT_CALLS_PERCENT 5

struct steps {
	uint64_t count;
	uint64_t ns;
	uint64_t longest_ns;
};

static bool is_in_step(const struct inquiry *inquiry, const struct profile_row *row)
{
	return row->tags & IN_LOOP_STEP &&
	       !wait_sites_read(inquiry->context->origins, row->stack).forked_from_coroutine;
}

static bool blocks_loop(const struct inquiry *inquiry, const struct profile_row *row)
{
	if (row->state != STATE_SLEEP || row->activity == SLEEP_STOPPED ||
	    row->tags & IN_STOP_THE_WORLD || inquiry_is_claimed(inquiry, row))
		return false;
	return is_in_step(inquiry, row) ||
	       wait_sites_read(inquiry->context->origins, row->stack).in_coroutine;
}

/* The sleeps that block a loop, and the running of every thread that had a long step. */
static GPtrArray *find_suspects(const struct inquiry *inquiry)
{
	const GPtrArray *rows = inquiry->rows[VIEW_WALL];
	g_autoptr(GHashTable) loops = g_hash_table_new(nullptr, nullptr);
	GPtrArray *suspects = g_ptr_array_new();

	for (unsigned i = 0; i < rows->len; i++) {
		const struct profile_row *row = rows->pdata[i];

		if (is_in_step(inquiry, row))
			g_hash_table_add(loops, (void *)row->thread);
	}
	for (unsigned i = 0; i < rows->len; i++) {
		struct profile_row *row = rows->pdata[i];
		bool runs = row->state == STATE_ON_CPU || row->state == STATE_RUN_QUEUE;

		if (blocks_loop(inquiry, row) ||
		    (runs && !(row->tags & IN_GC) && g_hash_table_contains(loops, row->thread)))
			g_ptr_array_add(suspects, row);
	}
	return suspects;
}

static GHashTable *steps_by_function(const struct inquiry *inquiry)
{
	GHashTable *table = culprits_function_table(g_free);

	for (unsigned i = 0; i < inquiry->loop_stalls->len; i++) {
		const struct loop_stall_row *row = inquiry->loop_stalls->pdata[i];
		const struct frame *frame =
			culprits_of_stack(inquiry->context->origins, row->stack).frame;
		struct steps *steps = g_hash_table_lookup(table, frame);

		if (!steps)
			g_hash_table_insert(table, (void *)frame, steps = g_new0(struct steps, 1));
		steps->count += row->count;
		steps->ns += row->ns;
		steps->longest_ns = MAX(steps->longest_ns, row->longest_ns);
	}
	return table;
}

/* A greenlet's stack has no frame of its loop, and a hub that is never idle may not be sampled. */
static bool runs_gevent(const struct inquiry *inquiry, const struct thread_report *thread)
{
	const GPtrArray *rows = inquiry_rows_of(inquiry, thread);
	bool other_loop = false;

	for (unsigned i = 0; i < rows->len; i++) {
		const struct profile_row *row = rows->pdata[i];
		const struct frame *frame =
			stack_culprit(inquiry->context->profile->stacks, row->stack);

		if (frame && modules_match(frame->file, "gevent/"))
			return true;
		other_loop |= wait_sites_read(inquiry->context->origins, row->stack).in_loop;
	}
	return !other_loop;
}

static void judge(const struct inquiry *inquiry, const struct culprit_group *group,
		  struct steps steps)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	g_autoptr(GPtrArray) nobody = g_ptr_array_new();
	uint64_t state_ns[STATE_COUNT] = {}, tagged_ns[STATE_COUNT] = {};
	uint64_t runnable_ns, ran_ns = 0, own_ns;
	struct finding *finding;

	for (unsigned i = 0; i < group->rows->len; i++) {
		const struct profile_row *row = group->rows->pdata[i];

		state_ns[row->state] += row->ns;
		tagged_ns[row->state] += row->tags & IN_LOOP_STEP ? row->ns : 0;
	}
	/* Samples are tagged only once a step is long. The steps' lengths include their starts. */
	runnable_ns = state_ns[STATE_ON_CPU] + state_ns[STATE_RUN_QUEUE];
	if (tagged_ns[STATE_ON_CPU])
		ran_ns = CLAMP(steps.ns - MIN(steps.ns, state_ns[STATE_SLEEP]),
			       tagged_ns[STATE_ON_CPU] + tagged_ns[STATE_RUN_QUEUE], runnable_ns);
	own_ns = state_ns[STATE_SLEEP] + portion(ran_ns, state_ns[STATE_ON_CPU], runnable_ns);
	if (!own_ns || !reaches(own_ns, steps.count ? LONG_STEPS_PERCENT : SHORT_CALLS_PERCENT,
				inquiry->summary->life_ns))
		return;

	for (unsigned i = 0; i < group->rows->len; i++) {
		struct profile_row *row = group->rows->pdata[i];

		if (row->state == STATE_SLEEP || row->tags & IN_LOOP_STEP ||
		    ran_ns > runnable_ns / 2)
			g_ptr_array_add(rows, row);
	}
	inquiry_claim(inquiry, rows);
	finding = inquiry_report(inquiry, FINDING_LOOP_BLOCKED, state_ns[STATE_SLEEP] + ran_ns,
				 rows, nobody);
	finding->greenlets = runs_gevent(inquiry, group->culprit.thread);
	finding->count = steps.count;
	finding->longest_ns = steps.longest_ns;
	finding->meanwhile = inquiry_meanwhile(inquiry, rows);
}

void rules_loop(struct inquiry *inquiry)
{
	g_autoptr(GPtrArray) suspects = find_suspects(inquiry);
	g_autoptr(GArray) groups = culprits_group(inquiry->context->origins, suspects);
	g_autoptr(GHashTable) table = steps_by_function(inquiry);

	for (unsigned i = 0; i < groups->len; i++) {
		const struct culprit_group *group = &g_array_index(groups, struct culprit_group, i);
		const struct steps *steps = g_hash_table_lookup(table, group->culprit.frame);

		judge(inquiry, group, steps ? *steps : (struct steps){});
	}
}

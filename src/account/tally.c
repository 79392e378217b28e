#include "account/tally.h"

#include "account/wait_lengths.h"

#define MAX_RESOURCES 10000
#define STACK_TABLE_BYTES (20 << 20)

void tally_init(struct tally *tally)
{
	*tally = (struct tally){
		.report = report_new(),
		.stacks = stack_table_new(),
		.processes = g_ptr_array_new(),
		.processes_by_key = g_hash_table_new(nullptr, nullptr),
		.threads_by_key = g_hash_table_new(nullptr, nullptr),
		.resources = g_hash_table_new(g_str_hash, g_str_equal),
	};
	stack_table_set_limit(tally->stacks, STACK_TABLE_BYTES);
}

static void thread_free(const struct tally *tally, struct thread_tally *thread)
{
	if (!tally->finished || !thread->process)
		thread_report_free(thread->row);
	g_clear_pointer(&thread->wait_lengths, g_array_unref);
	g_clear_pointer(&thread->weight_index, g_hash_table_unref);
	g_clear_pointer(&thread->weights, g_ptr_array_unref);
	g_free(thread->open_stop);
	g_free(thread);
}

static void process_free(const struct tally *tally, struct process_tally *process)
{
	for (unsigned i = 0; i < process->threads->len; i++)
		thread_free(tally, process->threads->pdata[i]);
	if (!tally->finished || !process->threads->len)
		process_report_free(process->row);
	g_ptr_array_unref(process->threads);
	g_free(process);
}

void tally_clear(struct tally *tally)
{
	GHashTableIter iterator;
	struct thread_tally *thread;

	g_hash_table_iter_init(&iterator, tally->threads_by_key);
	while (g_hash_table_iter_next(&iterator, nullptr, (void **)&thread))
		if (!thread->process)
			thread_free(tally, thread);
	for (unsigned i = 0; i < tally->processes->len; i++)
		process_free(tally, tally->processes->pdata[i]);
	g_ptr_array_unref(tally->processes);
	g_hash_table_unref(tally->processes_by_key);
	g_hash_table_unref(tally->threads_by_key);
	g_hash_table_unref(tally->resources);
}

struct process_tally *tally_process(struct tally *tally, uint64_t key)
{
	struct process_tally *process =
		g_hash_table_lookup(tally->processes_by_key, GSIZE_TO_POINTER(key));

	if (!process) {
		process = g_new0(struct process_tally, 1);
		process->row = process_report_new();
		process->row->key = key;
		process->row->comm = g_strdup("");
		process->row->gil = GIL_UNREADABLE;
		process->threads = g_ptr_array_new();
		g_ptr_array_add(tally->processes, process);
		g_hash_table_insert(tally->processes_by_key, GSIZE_TO_POINTER(key), process);
	}
	return process;
}

static struct thread_tally *thread_new(void)
{
	struct thread_tally *thread = g_new0(struct thread_tally, 1);

	thread->row = g_new0(struct thread_report, 1);
	return thread;
}

struct thread_tally *tally_thread(struct tally *tally, uint64_t key)
{
	struct thread_tally *thread =
		g_hash_table_lookup(tally->threads_by_key, GSIZE_TO_POINTER(key));

	if (!thread) {
		thread = thread_new();
		thread->row->key = key;
		g_hash_table_insert(tally->threads_by_key, GSIZE_TO_POINTER(key), thread);
	}
	return thread;
}

const struct thread_tally *tally_find_thread(const struct tally *tally, uint64_t key)
{
	const struct thread_tally *thread =
		key ? g_hash_table_lookup(tally->threads_by_key, GSIZE_TO_POINTER(key)) : nullptr;

	return thread && thread->process ? thread : nullptr;
}

struct thread_tally *tally_folded_thread(struct process_tally *process)
{
	if (!process->folded) {
		process->folded = thread_new();
		process->folded->process = process;
		process->folded->row->exited = true;
		g_ptr_array_add(process->threads, process->folded);
	}
	return process->folded;
}

void tally_drop_thread(struct tally *tally, struct thread_tally *thread)
{
	if (thread == thread->process->folded)
		thread->process->folded = nullptr;
	else
		g_hash_table_remove(tally->threads_by_key, GSIZE_TO_POINTER(thread->row->key));
	tally->weight_count -= thread->weights ? thread->weights->len : 0;
	thread_free(tally, thread);
}

void tally_drop_process(struct tally *tally, struct process_tally *process)
{
	g_hash_table_remove(tally->processes_by_key, GSIZE_TO_POINTER(process->row->key));
	process_free(tally, process);
}

const char *tally_resource(struct tally *tally, const char *text)
{
	const char *known = text ? g_hash_table_lookup(tally->resources, text) : nullptr;

	if (known || !text)
		return known;
	if (g_hash_table_size(tally->resources) >= MAX_RESOURCES) {
		tally->report->losses[LOSS_STACKS_PAST_LIMIT]++;
		return nullptr;
	}
	known = stack_table_intern(tally->stacks, text);
	g_hash_table_add(tally->resources, (char *)known);
	return known;
}

static guint weight_hash(const void *pointer)
{
	const struct stack_weight *weight = pointer;

	return ((weight->stack * 31 + weight->waker_stack) * 31 + g_int64_hash(&weight->waker)) *
		       31 +
	       g_direct_hash(weight->resource) + weight->tags;
}

static gboolean weight_equal(const void *left, const void *right)
{
	const struct stack_weight *a = left, *b = right;

	return a->stack == b->stack && a->waker_stack == b->waker_stack && a->waker == b->waker &&
	       a->resource == b->resource && a->tags == b->tags && a->activity == b->activity &&
	       a->sampled == b->sampled && a->loop_stall == b->loop_stall;
}

static void add_amounts(struct stack_weight *sum, const struct stack_weight *part)
{
	sum->count += part->count;
	for (int state = 0; state < STATE_COUNT; state++)
		sum->state_ns[state] += part->state_ns[state];
	sum->blame += part->blame;
	sum->longest_ns = MAX(sum->longest_ns, part->longest_ns);
}

static void add_to_sum(struct tally *tally, struct thread_tally *thread,
		       const struct stack_weight *weight)
{
	struct stack_weight *sum;

	if (!thread->weights) {
		thread->weights = g_ptr_array_new_with_free_func(g_free);
		thread->weight_index = g_hash_table_new(weight_hash, weight_equal);
	}
	sum = g_hash_table_lookup(thread->weight_index, weight);
	if (sum) {
		add_amounts(sum, weight);
		return;
	}
	sum = g_memdup2(weight, sizeof(*weight));
	g_ptr_array_add(thread->weights, sum);
	g_hash_table_add(thread->weight_index, sum);
	tally->weight_count++;
}

static void merge_weight(struct tally *tally, struct thread_tally *thread,
			 struct stack_weight weight)
{
	if (tally->weight_count >= MAX_WEIGHTS &&
	    !(thread->weights && g_hash_table_contains(thread->weight_index, &weight))) {
		tally->report->losses[LOSS_STACKS_PAST_LIMIT]++;
		weight.stack = stack_push_label(tally->stacks, EMPTY_STACK, LABEL_PAST_LIMIT);
		/* That a thread ended the sleep is kept, so that lock-blame keeps the time. */
		weight.waker_stack = weight.waker ? weight.stack : EMPTY_STACK;
		weight.waker = weight.waker ? WAKER_FOLDED : 0;
		weight.resource = nullptr;
	}
	add_to_sum(tally, thread, &weight);
}

static void fold_wakers_of(struct tally *tally, struct thread_tally *thread, GHashTable *keys)
{
	g_autoptr(GPtrArray) weights = g_steal_pointer(&thread->weights);

	if (!weights)
		return;
	g_clear_pointer(&thread->weight_index, g_hash_table_unref);
	for (unsigned i = 0; i < weights->len; i++) {
		struct stack_weight *weight = weights->pdata[i];

		if (weight->waker && g_hash_table_contains(keys, GSIZE_TO_POINTER(weight->waker)))
			weight->waker = WAKER_FOLDED;
		tally->weight_count--;
		add_to_sum(tally, thread, weight);
	}
}

void tally_fold_wakers(struct tally *tally, GHashTable *keys)
{
	for (unsigned i = 0; i < tally->processes->len; i++) {
		const struct process_tally *process = tally->processes->pdata[i];

		for (unsigned j = 0; j < process->threads->len; j++)
			fold_wakers_of(tally, process->threads->pdata[j], keys);
	}
}

void tally_close_stop(struct tally *tally, struct thread_tally *thread)
{
	if (thread->open_stop)
		merge_weight(tally, thread, *thread->open_stop);
	g_clear_pointer(&thread->open_stop, g_free);
}

/* All parts of a stop that spans segments count under the key of its last, which has the waker. */
void tally_add_weight(struct tally *tally, struct thread_tally *thread, enum weight_kind kind,
		      const struct stack_weight *weight)
{
	struct stack_weight whole = *weight;

	if (kind != WEIGHT_OPEN_STOP && kind != WEIGHT_CLOSED_STOP) {
		merge_weight(tally, thread, whole);
		return;
	}
	/* Another stack means another stop: the end of the one before was lost. */
	if (kind == WEIGHT_OPEN_STOP && thread->open_stop &&
	    thread->open_stop->stack != weight->stack)
		tally_close_stop(tally, thread);
	if (thread->open_stop)
		add_amounts(&whole, thread->open_stop);
	whole.count = 1;
	g_free(thread->open_stop);
	thread->open_stop = g_memdup2(&whole, sizeof(whole));
	if (kind == WEIGHT_CLOSED_STOP)
		tally_close_stop(tally, thread);
}

static void finish_thread(struct tally *tally, struct thread_tally *thread)
{
	struct thread_report *row = thread->row;
	enum gil_source gil = thread->process->row->gil;
	struct wait_summary waits =
		wait_lengths_summarize(thread->wait_lengths, row->gil_wait_max_ns);

	tally_close_stop(tally, thread);
	row->gil_wait_p50_ns = waits.p50_ns;
	row->gil_wait_p99_ns = waits.p99_ns;
	row->gil_wait_max_ns = waits.max_ns;
	if (row->folded) {
		row->name = g_strdup_printf("(%" G_GUINT64_FORMAT " exited threads)", row->folded);
		row->holds_measured = gil == GIL_UPROBES;
	}
	/* The kernel counts a gap before anyone knows whether the process has a GIL. */
	if (!gil_source_is_measured(gil) && gil != GIL_UNREADABLE)
		row->counters[COUNTER_GIL_GAP_NS] = 0;
	tally->report->losses[LOSS_GIL_GAP_NS] += row->counters[COUNTER_GIL_GAP_NS];
	g_ptr_array_add(thread->process->row->threads, row);
}

void tally_finish(struct tally *tally)
{
	for (unsigned i = 0; i < tally->processes->len; i++) {
		const struct process_tally *process = tally->processes->pdata[i];

		for (unsigned j = 0; j < process->threads->len; j++)
			finish_thread(tally, process->threads->pdata[j]);
		if (process->threads->len)
			g_ptr_array_add(tally->report->processes, process->row);
	}
	tally->finished = true;
	tally->report->losses[LOSS_STACKS_PAST_LIMIT] += stack_table_refusals(tally->stacks);
	stack_table_set_limit(tally->stacks, SIZE_MAX); /* the views add only labels */
}

void tally_append_weight(struct thread_tally *thread, const struct stack_weight *weight)
{
	if (!thread->weights)
		thread->weights = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(thread->weights, g_memdup2(weight, sizeof(*weight)));
}

#include "model/sums.h"

void sums_add_losses(uint64_t sum[LOSS_COUNT], const uint64_t part[LOSS_COUNT])
{
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		sum[loss] += part[loss];
}

void sums_add_figures(struct thread_report *sum, const struct thread_report *thread)
{
	sum->wall_ns += thread->wall_ns;
	for (int state = 0; state < STATE_COUNT; state++)
		sum->state_ns[state] += thread->state_ns[state];
	for (int counter = 0; counter < COUNTER_COUNT; counter++)
		sum->counters[counter] += thread->counters[counter];
	sum->gil_waits += thread->gil_waits;
	sum->gil_wait_max_ns = MAX(sum->gil_wait_max_ns, thread->gil_wait_max_ns);
	sum->gil_takes += thread->gil_takes;
	sum->gil_hold_ns += thread->gil_hold_ns;
}

void sums_add_thread(struct thread_report *sum, const struct thread_report *thread)
{
	sum->holds_measured = thread->holds_measured && (sum->holds_measured || !sum->folded);
	sum->folded += MAX(thread->folded, 1);
	sums_add_figures(sum, thread);
}

void sums_add_threads(struct thread_report *sum, const GPtrArray *threads)
{
	for (guint i = 0; i < threads->len; i++)
		sums_add_thread(sum, threads->pdata[i]);
}

#include "account/account.h"

#include <string.h>

#include "account/definitions.h"
#include "account/folding.h"
#include "account/history.h"
#include "account/views.h"
#include "account/wait_lengths.h"
#include "base/saturating.h"
#include "model/sums.h"

/* Thousands of exited processes keep a row, so past this many their command lines are cut. */
#define MAX_WHOLE_COMMAND_LINES 500
#define CUT_COMMAND_LINE_BYTES 200

struct account {
	struct account_options options;
	struct definitions definitions;
	struct tally tally;
	struct trace_segment_begin segment;
	GArray *unfinished; /* struct span, of the latest segment */
	bool has_segment;   /* in the present window */
};

struct account *account_new(const struct account_options *options)
{
	struct account *account = g_new0(struct account, 1);

	account->options = *options;
	account->unfinished = g_array_new(FALSE, FALSE, sizeof(struct span));
	definitions_init(&account->definitions);
	tally_init(&account->tally);
	return account;
}

void account_free(struct account *account)
{
	if (!account)
		return;
	report_free(account->tally.report);
	stack_table_free(account->tally.stacks);
	tally_clear(&account->tally);
	definitions_clear(&account->definitions);
	g_array_unref(account->unfinished);
	g_free(account);
}

const struct stack_table *account_stacks(const struct account *account)
{
	return account->tally.stacks;
}

static const char *string_of(const struct account *account, uint32_t number)
{
	return definitions_string(&account->definitions, number);
}

static uint32_t stack_of(const struct account *account, uint32_t number)
{
	return definitions_stack(&account->definitions, number);
}

static void set_text(char **field, const char *text)
{
	g_free(*field);
	*field = g_strdup(text);
}

static void begin_segment(struct account *account, const struct trace_segment_begin *begin)
{
	struct report *report = account->tally.report;

	account->segment = *begin;
	g_array_set_size(account->unfinished, 0);
	report->settings = begin->settings;
	if (account->has_segment)
		return;
	account->has_segment = true;
	report->start_ns = report->end_ns = begin->start_ns;
	report->start_unix_ns = begin->start_unix_ns;
}

static void end_segment(struct account *account, const struct trace_segment_end *end)
{
	struct report *report = account->tally.report;

	report->end_ns = MAX(report->end_ns, end->end_ns);
	report->exact_stop_ns = MAX(report->exact_stop_ns, end->exact_stop_ns);
	history_end_segment(&account->tally, account->segment.start_ns, end->end_ns);
	folding_apply(&account->tally);
	definitions_reset(&account->definitions);
}

static void cut_command_line(struct process_report *row)
{
	g_autofree char *whole = nullptr;

	if (!row->cmdline || strlen(row->cmdline) <= CUT_COMMAND_LINE_BYTES)
		return;
	whole = row->cmdline;
	*g_utf8_prev_char(whole + CUT_COMMAND_LINE_BYTES + 1) = '\0';
	row->cmdline = g_strconcat(whole, "...", nullptr);
}

static void add_process(struct account *account, const struct trace_process *event)
{
	struct process_report *row = tally_process(&account->tally, event->key)->row;

	row->pid = event->pid;
	row->parent_pid = event->parent_pid;
	set_text(&row->comm, string_of(account, event->comm) ?: "");
	set_text(&row->cmdline, string_of(account, event->cmdline));
	set_text(&row->python, string_of(account, event->python));
	if (event->exited && account->tally.processes->len > MAX_WHOLE_COMMAND_LINES)
		cut_command_line(row);
	row->exited = event->exited;
	row->gil = event->gil;
	row->switch_interval_ns = event->switch_interval_ns;
	row->cpus = event->cpus;
	row->quota_millicpus = event->quota_millicpus;
	row->throttled_ns += event->throttled_ns;
}

static void add_thread(struct account *account, const struct trace_thread *event)
{
	struct thread_tally *thread = tally_thread(&account->tally, event->key);
	struct thread_report *row = thread->row;
	struct thread_report part = {
		.wall_ns = event->wall_ns,
		.gil_waits = event->gil_waits,
		.gil_wait_max_ns = event->gil_wait_max_ns,
		.gil_takes = event->gil_takes,
		.gil_hold_ns = event->gil_hold_ns,
	};

	if (!thread->process) {
		thread->process = tally_process(&account->tally, event->process);
		g_ptr_array_add(thread->process->threads, thread);
	}
	memcpy(part.state_ns, event->state_ns, sizeof(part.state_ns));
	memcpy(part.counters, event->counters, sizeof(part.counters));
	sums_add_figures(row, &part);
	row->tid = event->tid;
	set_text(&row->name, string_of(account, event->name) ?: "");
	row->exited = event->exited;
	row->holds_measured = event->holds_measured;
	if (!event->exited || !row->blocked.deadlock) /* Ctrl-C is how a deadlock usually ends */
		row->blocked = event->blocked;
	thread->creator_stack = stack_of(account, event->creator_stack);
	thread->running_blame_ns += event->running_blame_ns;
	thread->free_gil_ns += event->free_gil_ns;
	if (account->segment.settings.sample_hz)
		history_add(thread->process->row, account->segment.start_ns, event->state_ns);
}

static void add_histogram(struct account *account, const struct trace_histogram *event)
{
	const struct thread_tally *thread = tally_find_thread(&account->tally, event->thread);

	if (!event->thread)
		histogram_add(&account->tally.report->idle[event->kind], &event->histogram);
	if (!thread)
		return;
	histogram_add(&thread->process->row->histograms[event->kind], &event->histogram);
	if (account->options.per_thread_histograms)
		histogram_add(thread_report_histogram(thread->row, event->kind), &event->histogram);
}

static void add_weight(struct account *account, const struct trace_weight *event)
{
	struct tally *tally = &account->tally;
	struct stack_weight weight = {
		.stack = stack_of(account, event->stack),
		.waker_stack = stack_of(account, event->waker_stack),
		.waker = event->waker,
		.resource = tally_resource(tally, string_of(account, event->resource)),
		.tags = event->tags,
		.activity = event->activity,
		.sampled = event->kind == WEIGHT_SAMPLES,
		.count = event->count,
		.blame = event->blame,
	};

	memcpy(weight.state_ns, event->state_ns, sizeof(weight.state_ns));
	tally_add_weight(tally, tally_thread(tally, event->thread), event->kind, &weight);
}

/* A step that crosses the edge of a segment comes in parts, each starting where the last ended. */
static void add_loop_stall(struct tally *tally, const struct span *span)
{
	struct thread_tally *thread = tally_thread(tally, span->thread);
	struct span *step = &thread->loop_step;
	bool continues = step->end_ns == span->start_ns && step->stack == span->stack;

	if (!continues)
		*step = *span;
	step->end_ns = span->end_ns;
	tally_add_weight(
		tally, thread, WEIGHT_STOPS,
		&(struct stack_weight){.stack = span->stack,
				       .loop_stall = true,
				       .count = !continues,
				       .blame = sub_saturating(span->end_ns, span->start_ns),
				       .longest_ns = sub_saturating(step->end_ns, step->start_ns)});
}

static void add_span(struct account *account, struct span span)
{
	span.stack = stack_of(account, span.stack);
	span.peer_stack = stack_of(account, span.peer_stack);
	if (span.kind == SPAN_LOOP_STALL)
		add_loop_stall(&account->tally, &span);
	if (account->options.on_span && span.unfinished)
		g_array_append_val(account->unfinished, span);
	else if (account->options.on_span)
		account->options.on_span(account->options.context, &span);
}

static struct stall_party party_of(const struct account *account,
				   const struct trace_stall_party *party)
{
	return (struct stall_party){party->tid, string_of(account, party->name),
				    stack_of(account, party->stack)};
}

static void add_stall(struct account *account, const struct trace_stall *event)
{
	const struct trace_segment_begin *segment = &account->segment;

	if (!account->options.on_stall)
		return;
	account->options.on_stall(
		account->options.context,
		&(struct stall_report){
			.pid = event->pid,
			.comm = string_of(account, event->comm) ?: "",
			.start_ns = event->start_ns,
			.start_unix_ns =
				event->start_ns + segment->start_unix_ns - segment->start_ns,
			.duration_ns = event->duration_ns,
			.ongoing = event->ongoing,
			.clipped = event->clipped,
			.of_loop = event->of_loop,
			.switch_interval_ns = event->switch_interval_ns,
			.waiter = party_of(account, &event->waiter),
			.holder = party_of(account, &event->holder),
			.gil = event->gil,
			.hold_number = event->hold_number,
			.hold_ns = event->hold_ns,
			.holder_tags = event->holder_tags,
		});
}

void account_add(void *context, const struct trace_event *event)
{
	struct account *account = context;
	struct tally *tally = &account->tally;

	switch (event->type) {
	case TRACE_SEGMENT_BEGIN:
		begin_segment(account, &event->begin);
		break;
	case TRACE_STRING:
	case TRACE_FRAME:
	case TRACE_STACK:
		definitions_add(&account->definitions, event, tally->stacks);
		break;
	case TRACE_PROCESS:
		add_process(account, &event->process);
		break;
	case TRACE_THREAD:
		add_thread(account, &event->thread);
		break;
	case TRACE_HISTOGRAM:
		add_histogram(account, &event->histogram);
		break;
	case TRACE_WAIT_LENGTH:
		wait_lengths_add(&tally_thread(tally, event->wait_length.thread)->wait_lengths,
				 event->wait_length.bucket, event->wait_length.count);
		break;
	case TRACE_WEIGHT:
		add_weight(account, &event->weight);
		break;
	case TRACE_SPAN:
		add_span(account, event->span);
		break;
	case TRACE_STALL:
		add_stall(account, &event->stall);
		break;
	case TRACE_LOSS:
		tally->report->losses[event->loss.loss] += event->loss.count;
		break;
	case TRACE_SEGMENT_END:
		end_segment(account, &event->end);
		break;
	}
}

struct window account_take(struct account *account)
{
	struct tally *tally = &account->tally;
	struct window window = {.report = tally->report, .stacks = tally->stacks};

	for (unsigned i = 0; i < account->unfinished->len; i++)
		account->options.on_span(account->options.context,
					 &g_array_index(account->unfinished, struct span, i));
	tally_finish(tally);
	if (window.report->settings.sample_hz)
		window.profile = views_build(tally);
	tally_clear(tally);
	tally_init(tally);
	account->has_segment = false;
	return window;
}

void window_clear(struct window *window)
{
	g_clear_pointer(&window->profile, profile_free);
	g_clear_pointer(&window->report, report_free);
	g_clear_pointer(&window->stacks, stack_table_free);
}

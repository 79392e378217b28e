/*
 * A column is named after its member of struct trace_event, so renaming a member changes the
 * format. To record a new member, add its line here and its row to docs/recording.md.
 */
#include "recording/fields.h"

#include "abi/thread.h"

/* 146 years, so that no sum of two times overflows. */
#define MAX_TIME_NS (1ULL << 62)

/* 36 years of thread time in each state, so that no sum of all of them overflows. */
#define MAX_AMOUNT (1ULL << 60)

#define MEMBER(member) (((struct trace_event *)nullptr)->member)
#define TYPE_MAX(value) _Generic(value, bool: 1, uint64_t: UINT64_MAX, default: UINT32_MAX)

#define ENTRY(member, element, kind, max)                                                          \
	{{#member, 0, offsetof(struct trace_event, member), sizeof(element),                       \
	  _Generic(element, int32_t: true, default: false), kind, max},                            \
	 sizeof(MEMBER(member))}
#define NUMBER(member) ENTRY(member, MEMBER(member), FIELD_NUMBER, TYPE_MAX(MEMBER(member)))
#define AMOUNT(member) ENTRY(member, MEMBER(member), FIELD_AMOUNT, MAX_AMOUNT)
#define AMOUNTS(member) ENTRY(member, MEMBER(member)[0], FIELD_AMOUNT, MAX_AMOUNT)
#define BELOW(member, count) ENTRY(member, MEMBER(member), FIELD_NUMBER, (count) - 1)
#define TIME(member) ENTRY(member, MEMBER(member), FIELD_TIME, MAX_TIME_NS)
#define STRING(member) ENTRY(member, MEMBER(member), FIELD_STRING, 0)
#define FRAME(member) ENTRY(member, MEMBER(member), FIELD_FRAME, 0)
#define STACK(member) ENTRY(member, MEMBER(member), FIELD_STACK, 0)
#define LIST(...) ((const struct entry[]){__VA_ARGS__, {{0}, 0}})

struct entry {
	struct field first_element;
	size_t size; /* of all elements */
};

/* clang-format off */
static const struct entry *const entries[EVENT_TYPE_COUNT] = {
	[TRACE_SEGMENT_BEGIN] = LIST(
		TIME(begin.start_ns),
		BELOW(begin.start_unix_ns, MAX_TIME_NS),
		BELOW(begin.settings.histogram_unit_ns, 1ULL << (63 - HISTOGRAM_BUCKETS)),
		NUMBER(begin.settings.stall_ns),
		BELOW(begin.settings.sample_hz, NS_PER_SECOND),
		NUMBER(begin.settings.machine_cpus),
		NUMBER(begin.settings.timeline),
		NUMBER(begin.settings.uprobes),
		NUMBER(begin.settings.untraced_children)),
	[TRACE_FRAME] = LIST(
		BELOW(frame.kind, FRAME_LABEL + 1),
		STRING(frame.function),
		STRING(frame.file),
		NUMBER(frame.line),
		NUMBER(frame.first_line),
		NUMBER(frame.coroutine)),
	[TRACE_STACK] = LIST(
		STACK(stack.parent),
		FRAME(stack.frame)),
	[TRACE_PROCESS] = LIST(
		NUMBER(process.key),
		NUMBER(process.pid),
		NUMBER(process.parent_pid),
		STRING(process.comm),
		STRING(process.cmdline),
		STRING(process.python),
		NUMBER(process.exited),
		BELOW(process.gil, GIL_SOURCE_COUNT),
		NUMBER(process.switch_interval_ns),
		NUMBER(process.cpus),
		NUMBER(process.quota_millicpus),
		AMOUNT(process.throttled_ns)),
	[TRACE_THREAD] = LIST(
		NUMBER(thread.key),
		NUMBER(thread.process),
		NUMBER(thread.tid),
		STRING(thread.name),
		STACK(thread.creator_stack),
		NUMBER(thread.exited),
		NUMBER(thread.holds_measured),
		AMOUNT(thread.wall_ns),
		AMOUNTS(thread.state_ns),
		AMOUNTS(thread.counters),
		AMOUNT(thread.gil_waits),
		NUMBER(thread.gil_wait_max_ns),
		AMOUNT(thread.gil_takes),
		AMOUNT(thread.gil_hold_ns),
		AMOUNT(thread.running_blame_ns),
		AMOUNT(thread.free_gil_ns),
		NUMBER(thread.blocked.since_ns),
		NUMBER(thread.blocked.holder),
		NUMBER(thread.blocked.deadlock)),
	[TRACE_HISTOGRAM] = LIST(
		NUMBER(histogram.thread),
		BELOW(histogram.kind, HISTOGRAM_COUNT),
		AMOUNT(histogram.histogram.count),
		AMOUNT(histogram.histogram.total_ns),
		AMOUNTS(histogram.histogram.buckets)),
	[TRACE_WAIT_LENGTH] = LIST(
		NUMBER(wait_length.thread),
		BELOW(wait_length.bucket, FINE_BUCKETS),
		NUMBER(wait_length.count)),
	[TRACE_WEIGHT] = LIST(
		NUMBER(weight.thread),
		BELOW(weight.kind, WEIGHT_CLOSED_STOP + 1),
		STACK(weight.stack),
		NUMBER(weight.tags),
		BELOW(weight.activity, ACTIVITY_COUNT),
		STRING(weight.resource),
		STACK(weight.waker_stack),
		NUMBER(weight.waker),
		AMOUNT(weight.count),
		AMOUNTS(weight.state_ns),
		AMOUNT(weight.blame)),
	[TRACE_SPAN] = LIST(
		TIME(span.start_ns),
		TIME(span.end_ns),
		NUMBER(span.thread),
		NUMBER(span.gil),
		AMOUNTS(span.state_ns),
		NUMBER(span.probed_since_ns),
		STACK(span.stack),
		NUMBER(span.tags),
		NUMBER(span.syscall),
		NUMBER(span.peer_tid),
		BELOW(span.activity, ACTIVITY_COUNT),
		BELOW(span.kind, SPAN_KIND_COUNT),
		STACK(span.peer_stack),
		NUMBER(span.unfinished)),
	[TRACE_STALL] = LIST(
		NUMBER(stall.pid),
		STRING(stall.comm),
		TIME(stall.start_ns),
		NUMBER(stall.duration_ns),
		NUMBER(stall.ongoing),
		NUMBER(stall.clipped),
		NUMBER(stall.of_loop),
		NUMBER(stall.switch_interval_ns),
		NUMBER(stall.waiter.thread),
		NUMBER(stall.waiter.tid),
		STRING(stall.waiter.name),
		STACK(stall.waiter.stack),
		NUMBER(stall.holder.thread),
		NUMBER(stall.holder.tid),
		STRING(stall.holder.name),
		STACK(stall.holder.stack),
		NUMBER(stall.gil),
		NUMBER(stall.hold_number),
		NUMBER(stall.hold_ns),
		NUMBER(stall.holder_tags)),
	[TRACE_LOSS] = LIST(
		BELOW(loss.loss, LOSS_COUNT),
		AMOUNT(loss.count)),
	[TRACE_SEGMENT_END] = LIST(
		TIME(end.end_ns),
		NUMBER(end.exact_stop_ns)),
};
/* clang-format on */

const struct fields *fields_get(void)
{
	static struct fields fields;
	GArray *all;

	if (fields.all)
		return &fields;
	all = g_array_new(FALSE, FALSE, sizeof(struct field));
	for (int type = 0; type < EVENT_TYPE_COUNT; type++) {
		for (const struct entry *entry = entries[type]; entry && entry->size; entry++) {
			struct field field = entry->first_element;

			for (; field.index < entry->size / field.size; field.index++) {
				g_array_append_val(all, field);
				field.offset += field.size;
			}
		}
		fields.first[type + 1] = all->len;
	}
	fields.all = (const struct field *)g_array_free(all, FALSE);
	return &fields;
}

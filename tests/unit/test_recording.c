#include "reports.h"

#include <recording.pb-c.h>

#include "recording/fields.h"
#include "recording/layout.h"
#include "recording/reader.h"
#include "recording/writer.h"

/* A stream of events and the file that it was written to. */
struct tape {
	GArray *events;
	struct recording_writer *writer;
	FILE *out;
	char *bytes;
	size_t size;
	uint64_t now_ns;
	guint replayed;
};

static void tape_open(struct tape *tape)
{
	*tape = (struct tape){.events = g_array_new(FALSE, FALSE, sizeof(struct trace_event)),
			      .now_ns = START_NS};
	tape->out = open_memstream(&tape->bytes, &tape->size);
	tape->writer = recording_writer_new(recording_write_block, tape->out);
	recording_write_start(tape->out);
}

static void tape_close(struct tape *tape)
{
	recording_write_end(tape->out);
	fclose(tape->out);
	recording_writer_free(tape->writer);
}

static void tape_free(struct tape *tape)
{
	g_array_unref(tape->events);
	free(tape->bytes);
}

static void put(struct tape *tape, struct trace_event event)
{
	g_array_append_val(tape->events, event);
	recording_writer_add(tape->writer, &event);
}

/* Defines string 1, frame 1 and stack 1. */
static void begin_segment(struct tape *tape)
{
	put(tape,
	    (struct trace_event){TRACE_SEGMENT_BEGIN,
				 .begin = {.start_ns = tape->now_ns,
					   .settings = {.histogram_unit_ns = 1, .sample_hz = 99}}});
	put(tape, (struct trace_event){TRACE_STRING, .string = "zażółć"});
	put(tape, (struct trace_event){TRACE_FRAME, .frame = {.function = 1, .line = -1}});
	put(tape, (struct trace_event){TRACE_STACK, .stack = {.frame = 1}});
}

static void end_segment(struct tape *tape)
{
	tape->now_ns += NS_PER_SECOND;
	put(tape, (struct trace_event){TRACE_SEGMENT_END, .end = {.end_ns = tape->now_ns}});
}

static void put_spans(struct tape *tape, unsigned count)
{
	for (uint64_t i = 0; i < count; i++)
		put(tape, (struct trace_event){TRACE_SPAN,
					       .span = {.start_ns = tape->now_ns + i * i % 9973,
							.end_ns = tape->now_ns + 9973 + i,
							.thread = i % 7,
							.stack = i % 2,
							.syscall = -1}});
}

static void expect_next(void *context, const struct trace_event *event)
{
	const struct fields *fields = fields_get();
	struct tape *tape = context;
	const struct trace_event *written;

	assert_in_range(tape->replayed, 0, tape->events->len - 1);
	written = &g_array_index(tape->events, struct trace_event, tape->replayed++);
	assert_int_equal(event->type, written->type);
	if (event->type == TRACE_STRING)
		assert_string_equal(event->string, written->string);
	for (unsigned i = fields->first[event->type]; i < fields->first[event->type + 1]; i++)
		assert_int_equal(field_load(&fields->all[i], event),
				 field_load(&fields->all[i], written));
}

static void ignore(void *context, const struct trace_event *event)
{
}

static struct recording_outcome replay_with(struct tape *tape, size_t size,
					    trace_event_fn *on_event)
{
	FILE *in = fmemopen(tape->bytes, size, "r");
	struct recording_outcome outcome;

	tape->replayed = 0;
	outcome = recording_read(in, on_event, tape);
	fclose(in);
	return outcome;
}

static void assert_reads_whole(struct tape *tape)
{
	assert_int_equal(replay_with(tape, tape->size, expect_next).status, RECORDING_WHOLE);
	assert_int_equal(tape->replayed, tape->events->len);
}

/*
 * Padding is all that the table may leave out. If this fails after a change to model/events.h, add
 * the new member to recording/fields.c.
 */
static void test_every_member_of_an_event_has_a_column(void **state)
{
	static const size_t sizes[EVENT_TYPE_COUNT] = {
		[TRACE_SEGMENT_BEGIN] = sizeof(struct trace_segment_begin),
		[TRACE_FRAME] = sizeof(struct trace_frame),
		[TRACE_STACK] = sizeof(struct trace_stack),
		[TRACE_PROCESS] = sizeof(struct trace_process),
		[TRACE_THREAD] = sizeof(struct trace_thread),
		[TRACE_HISTOGRAM] = sizeof(struct trace_histogram),
		[TRACE_WAIT_LENGTH] = sizeof(struct trace_wait_length),
		[TRACE_WEIGHT] = sizeof(struct trace_weight),
		[TRACE_SPAN] = sizeof(struct span),
		[TRACE_STALL] = sizeof(struct trace_stall),
		[TRACE_LOSS] = sizeof(struct trace_loss),
		[TRACE_SEGMENT_END] = sizeof(struct trace_segment_end),
	};
	const struct fields *fields = fields_get();

	for (int type = 0; type < EVENT_TYPE_COUNT; type++) {
		size_t start = offsetof(struct trace_event, begin), end = start;

		for (unsigned i = fields->first[type]; i < fields->first[type + 1]; i++) {
			const struct field *field = &fields->all[i];

			/* A nested struct may end in padding, and starts on a word. */
			if (field->offset - end >= (field->offset % 8 ? field->size : 8))
				fail_msg("recording/fields.c lacks the member before %s",
					 field->name);
			end = field->offset + field->size;
		}
		if (start + sizes[type] - end >= 8)
			fail_msg("recording/fields.c lacks the last member of event type %d", type);
	}
}

static struct trace_event event_with(enum trace_event_type type, const struct field *field,
				     uint64_t value)
{
	struct trace_event event;

	memset(&event, 0, sizeof(event));
	event.type = type;
	field_store(field, &event, value);
	return event;
}

static uint64_t highest_valid(const struct field *field)
{
	if (field->is_signed)
		return (uint64_t)INT32_MIN;
	return field->kind < FIELD_STRING ? field->max : 1;
}

static void test_each_field_comes_back_and_is_refused_past_its_range(void **state)
{
	const struct fields *fields = fields_get();

	for (int type = TRACE_PROCESS; type < TRACE_SEGMENT_END; type++) {
		for (unsigned i = fields->first[type]; i < fields->first[type + 1]; i++) {
			const struct field *field = &fields->all[i];
			uint64_t most = highest_valid(field);
			bool has_invalid =
				!field->is_signed && most != UINT64_MAX && most != UINT32_MAX;

			for (int excess = 0; excess <= has_invalid; excess++) {
				struct tape tape;

				tape_open(&tape);
				begin_segment(&tape);
				put(&tape, event_with(type, field, 0));
				put(&tape, event_with(type, field, most + excess));
				end_segment(&tape);
				tape_close(&tape);
				if (excess)
					assert_string_equal(
						replay_with(&tape, tape.size, expect_next).fault,
						field->name);
				else
					assert_reads_whole(&tape);
				tape_free(&tape);
			}
		}
	}
}

static void test_a_segment_spans_blocks_and_is_given_only_whole(void **state)
{
	struct recording_outcome outcome;
	struct tape tape;
	guint first_events;
	size_t first_size;

	tape_open(&tape);
	begin_segment(&tape);
	end_segment(&tape);
	first_events = tape.events->len;
	first_size = tape.size;
	begin_segment(&tape);
	put_spans(&tape, 100000);
	end_segment(&tape);
	tape_close(&tape);
	assert_reads_whole(&tape);

	outcome = replay_with(&tape, tape.size - 100, expect_next);
	assert_int_equal(outcome.status, RECORDING_CUT);
	assert_int_equal(outcome.segments, 1);
	assert_int_equal(outcome.cut_bytes, tape.size - 100 - first_size);
	assert_int_equal(tape.replayed, first_events);
	tape_free(&tape);
}

static void record_two_segments(struct tape *tape)
{
	tape_open(tape);
	for (int i = 0; i < 2; i++) {
		begin_segment(tape);
		put_spans(tape, 5);
		end_segment(tape);
	}
	tape_close(tape);
}

static void test_a_cut_anywhere_is_noticed(void **state)
{
	struct tape tape;

	record_two_segments(&tape);
	for (size_t size = strlen(RECORDING_MAGIC); size < tape.size; size++) {
		struct recording_outcome outcome = replay_with(&tape, size, expect_next);

		assert_int_equal(outcome.status, RECORDING_CUT);
		assert_int_equal(tape.replayed, outcome.segments * tape.events->len / 2);
	}
	tape_free(&tape);
}

/* A few bits of a zlib stream are padding, so a file may also still be right. */
static void test_a_changed_byte_never_changes_an_event(void **state)
{
	struct tape tape;

	record_two_segments(&tape);
	for (size_t at = 0; at < tape.size; at++) {
		enum recording_status status;

		tape.bytes[at] ^= 0x10;
		status = replay_with(&tape, tape.size, expect_next).status;
		if (at < sizeof(struct file_header))
			assert_int_equal(status, at < strlen(RECORDING_MAGIC) ? RECORDING_FOREIGN
									      : RECORDING_NEWER);
		else if (status != RECORDING_DAMAGED)
			assert_reads_whole(&tape);
		tape.bytes[at] ^= 0x10;
	}
	tape_free(&tape);
}

static void test_inflation_is_refused_from_the_header_alone(void **state)
{
	const struct block_header headers[] = {
		block_header_make(BLOCK_ENDS_SEGMENT, 1000, 1000 * MAX_INFLATION + 1),
		block_header_make(BLOCK_ENDS_SEGMENT, MAX_BLOCK_SIZE, MAX_BLOCK_SIZE + 1),
		block_header_make(BLOCK_ENDS_SEGMENT, UINT32_MAX, 1),
	};

	for (size_t i = 0; i < G_N_ELEMENTS(headers); i++) {
		struct tape tape;

		tape_open(&tape);
		fwrite(&headers[i], sizeof(headers[i]), 1, tape.out);
		tape_close(&tape);
		assert_int_equal(replay_with(&tape, tape.size, ignore).status, RECORDING_OVERSIZED);
		tape_free(&tape);
	}
}

static void test_the_writer_keeps_within_the_readers_limits(void **state)
{
	g_autofree char *long_text = g_strnfill(MAX_STRING_SIZE, 'a');
	struct tape tape;

	tape_open(&tape);
	begin_segment(&tape);
	for (int i = 0; i < 100; i++)
		put(&tape, (struct trace_event){TRACE_STRING, .string = long_text});
	for (int i = 0; i < 2 * MAX_BLOCK_EVENTS; i++)
		put(&tape, (struct trace_event){TRACE_STRING, .string = ""});
	end_segment(&tape);
	tape_close(&tape);
	assert_reads_whole(&tape);
	tape_free(&tape);
}

static void test_definitions_end_with_their_segment_and_depth_is_bounded(void **state)
{
	struct tape tape;

	tape_open(&tape);
	begin_segment(&tape);
	for (uint32_t parent = 1; parent < MAX_STACK_DEPTH; parent++)
		put(&tape, (struct trace_event){TRACE_STACK, .stack = {parent, 1}});
	end_segment(&tape);
	begin_segment(&tape);
	put(&tape, (struct trace_event){TRACE_STACK, .stack = {2, 1}});
	end_segment(&tape);
	tape_close(&tape);
	assert_string_equal(replay_with(&tape, tape.size, expect_next).fault, "stack.parent");
	tape_free(&tape);

	tape_open(&tape);
	begin_segment(&tape);
	for (uint32_t parent = 1; parent <= MAX_STACK_DEPTH; parent++)
		put(&tape, (struct trace_event){TRACE_STACK, .stack = {parent, 1}});
	end_segment(&tape);
	tape_close(&tape);
	assert_string_equal(replay_with(&tape, tape.size, expect_next).fault, "stack");
	tape_free(&tape);
}

static void test_a_column_of_a_later_version_is_skipped_and_counted(void **state)
{
	Recording__Column column = RECORDING__COLUMN__INIT, *columns[3];
	Recording__Column known[] = {column, column};
	Recording__Block block = RECORDING__BLOCK__INIT;
	const char *names[] = {"begin.settings.sample_hz", "begin.settings.histogram_unit_ns",
			       "begin.phase_of_moon"};
	uint8_t types[] = {TRACE_SEGMENT_BEGIN, TRACE_SEGMENT_END}, message[256];
	struct recording_outcome outcome;
	int64_t one = 1;
	struct tape tape;

	for (int i = 0; i < 3; i++) {
		columns[i] = i < 2 ? &known[i] : &column;
		columns[i]->field = (char *)names[i];
		columns[i]->n_values = 1;
		columns[i]->values = &one;
	}
	block.types = (ProtobufCBinaryData){sizeof(types), types};
	block.n_columns = 3;
	block.columns = columns;
	tape_open(&tape);
	recording_frame_block(message, recording__block__pack(&block, message), true,
			      recording_write_block, tape.out);
	tape_close(&tape);
	outcome = replay_with(&tape, tape.size, ignore);
	assert_int_equal(outcome.status, RECORDING_WHOLE);
	assert_int_equal(outcome.unknown_columns, 1);
	tape_free(&tape);
}

struct census {
	uint32_t types;
	uint32_t span_kinds;
};

static void count_kinds(void *context, const struct trace_event *event)
{
	struct census *census = context;

	census->types |= 1 << event->type;
	if (event->type == TRACE_SPAN)
		census->span_kinds |= 1 << event->span.kind;
}

/* Never record these again: they stand for the files that users have kept. */
static void test_recordings_of_version_1_are_read_whole(void **state)
{
	static const char *const paths[] = {"tests/replay/recordings/busy.gilscope",
					    "tests/replay/recordings/record.gilscope",
					    "tests/replay/recordings/stalls.gilscope"};
	struct census census = {};

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		FILE *in = fopen(paths[i], "re");
		struct recording_outcome outcome;

		g_assert_nonnull(in);
		outcome = recording_read(in, count_kinds, &census);
		fclose(in);
		assert_int_equal(outcome.status, RECORDING_WHOLE);
		assert_int_equal(outcome.unknown_columns, 0);
	}
	assert_int_equal(census.types, (2 << TRACE_SEGMENT_END) - 1);
	assert_int_equal(census.span_kinds, (2 << SPAN_SUMMED) - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_recordings_of_version_1_are_read_whole),
		cmocka_unit_test(test_every_member_of_an_event_has_a_column),
		cmocka_unit_test(test_each_field_comes_back_and_is_refused_past_its_range),
		cmocka_unit_test(test_a_segment_spans_blocks_and_is_given_only_whole),
		cmocka_unit_test(test_a_cut_anywhere_is_noticed),
		cmocka_unit_test(test_a_changed_byte_never_changes_an_event),
		cmocka_unit_test(test_inflation_is_refused_from_the_header_alone),
		cmocka_unit_test(test_the_writer_keeps_within_the_readers_limits),
		cmocka_unit_test(test_definitions_end_with_their_segment_and_depth_is_bounded),
		cmocka_unit_test(test_a_column_of_a_later_version_is_skipped_and_counted),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

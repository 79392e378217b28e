/*
 * Runs all that `report` does. No mutation gets past zlib's checksum, so an input that does not
 * start like a file is taken as inflated Block messages, a segment each, and is packed here.
 */
#include <recording.pb-c.h>
#include <string.h>

#include "account/account.h"
#include "account/timeline.h"
#include "analysis/diagnosis.h"
#include "recording/layout.h"
#include "recording/reader.h"
#include "recording/writer.h"
#include "report/diff_html.h"
#include "report/diff_json.h"
#include "report/diff_text.h"
#include "report/formats.h"
#include "report/why_json.h"
#include "report/why_text.h"

#define SEPARATOR "\nBLOCK\n"
#define MARKER_BUDGET 40

static void pack(FILE *out, const uint8_t *data, size_t size)
{
	const uint8_t *end = data + size;

	recording_write_start(out);
	while (data < end) {
		const uint8_t *next = memmem(data, end - data, SEPARATOR, strlen(SEPARATOR)) ?: end;

		recording_frame_block(data, next - data, true, recording_write_block, out);
		data = next < end ? next + strlen(SEPARATOR) : end;
	}
	recording_write_end(out);
}

static void add_span(void *timeline, const struct span *span)
{
	timeline_add(timeline, span);
}

static void write_diff(FILE *out, const struct diagnosis *diagnosis)
{
	struct diff *diff = diff_new(diagnosis, diagnosis, nullptr);

	diff_text_write(out, diff);
	diff_json_write(out, diff);
	diff_html_write(out, diff);
	diff_free(diff);
}

static void write_everything(const struct profile *profile, struct timeline *timeline,
			     enum view view)
{
	struct diagnosis *diagnosis = diagnosis_new(profile, nullptr);
	struct results results = {profile, view, diagnosis,
				  .timeline = timeline_finish(timeline, profile)};
	FILE *out = fopen("/dev/null", "we");

	g_assert_nonnull(out);
	why_text_write(out, diagnosis);
	why_json_write(out, diagnosis);
	for (const struct format *format = formats; format->name; format++)
		if (format->write)
			format->write(out, &results);
	if (profile->report->end_ns > profile->report->start_ns)
		write_diff(out, diagnosis);
	fclose(out);
	diagnosis_free(diagnosis);
}

static void report_on(FILE *in, enum view view)
{
	struct timeline *timeline = timeline_new(
		&(struct timeline_options){.marker_budget = MARKER_BUDGET, .cpu_delta = view % 2});
	struct account *account =
		account_new(&(struct account_options){.on_span = add_span, .context = timeline});
	struct recording_outcome outcome = recording_read(in, account_add, account);

	if (outcome.segments &&
	    (outcome.status == RECORDING_WHOLE || outcome.status == RECORDING_CUT)) {
		struct window window = account_take(account);

		write_everything(window.profile, timeline, view);
		window_clear(&window);
	}
	account_free(account);
	timeline_free(timeline);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *file;
	size_t file_size;
	FILE *stream = open_memstream(&file, &file_size);

	if (size && data[0] == (uint8_t)RECORDING_MAGIC[0])
		fwrite(data, 1, size, stream);
	else
		pack(stream, data, size);
	fclose(stream);
	stream = fmemopen(file, file_size, "r");
	report_on(stream, size % VIEW_COUNT);
	fclose(stream);
	free(file);
	return 0;
}

static int64_t choose_value(GRand *random, const Recording__Column *column)
{
	uint64_t power = 1ULL << g_rand_int_range(random, 0, 64);
	const uint64_t choices[] = {0,
				    power,
				    power - 1,
				    -power,
				    g_rand_int_range(random, 0, 16),
				    column->values[g_rand_int(random) % column->n_values]};

	return (int64_t)choices[g_rand_int(random) % G_N_ELEMENTS(choices)];
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/* A change of bytes seldom leaves a valid message with an extreme value, so most change one value.
 */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	uint8_t *last = data;
	Recording__Block *block;

	for (uint8_t *next;
	     (next = memmem(last, data + size - last, SEPARATOR, strlen(SEPARATOR)));)
		last = next + strlen(SEPARATOR);
	block = seed % 4 ? recording__block__unpack(nullptr, data + size - last, last) : nullptr;
	if (!block)
		return LLVMFuzzerMutate(data, size, max_size);
	if (block->n_columns) {
		const Recording__Column *column =
			block->columns[g_rand_int(random) % block->n_columns];

		if (column->n_values)
			column->values[g_rand_int(random) % column->n_values] =
				choose_value(random, column);
	}
	if (last - data + recording__block__get_packed_size(block) <= max_size)
		size = last - data + recording__block__pack(block, last);
	recording__block__free_unpacked(block, nullptr);
	return size;
}

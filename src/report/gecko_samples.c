/* A thread's pieces as weighted samples. */
#include "report/gecko_writer.h"

#include "model/profile.h"

#define STATE_BITS 3
#define STACK_BITS 32

/* Below this fraction of a slice, a piece is too thin for its edge to be worth a sample. */
#define EDGE_FRACTION 8

struct sample {
	uint64_t time_ns;
	uint64_t weight_ns;
	uint32_t stack;
	bool on_cpu;
};

static uint32_t make_leaf(struct gecko_writer *writer, uint64_t key)
{
	uint32_t stack = (uint32_t)key, state = key >> STACK_BITS & ((1 << STATE_BITS) - 1);

	if (state == STATE_UNKNOWN)
		return stack_push_label(writer->stacks, EMPTY_STACK, LABEL_LOST);
	if (stack == EMPTY_STACK || stack == STACK_NOT_SAMPLED || stack == STACK_LEFT_OUT)
		stack = stack_push_label(writer->stacks, EMPTY_STACK,
					 stack == EMPTY_STACK	   ? LABEL_NO_FRAMES
					 : stack == STACK_LEFT_OUT ? LABEL_LEFT_OUT
								   : LABEL_NOT_SAMPLED);
	else
		stack = gecko_copy_stack(writer, stack);
	stack = stack_push_tags(writer->stacks, stack, key >> (STACK_BITS + STATE_BITS));
	return stack_push_label(writer->stacks, stack, state_label(state));
}

static void add_piece(struct gecko_writer *writer, GArray *samples, struct piece piece,
		      uint64_t slice_ns, bool state_ends)
{
	uint64_t key = ((uint64_t)piece.tags << STATE_BITS | piece.state) << STACK_BITS;
	uint64_t length = piece.end_ns - piece.start_ns;
	struct sample sample = {.stack =
					gecko_memo(writer, MEMO_LEAF, key | piece.stack, make_leaf),
				.on_cpu = piece.state == STATE_ON_CPU};

	/* A zoomed range counts a sample wholly or not at all. */
	while (piece.ns) {
		struct piece slice = piece_cut(&piece, slice_ns, piece.end_ns - piece.start_ns);

		sample.time_ns = slice.start_ns;
		sample.weight_ns = slice.ns;
		g_array_append_val(samples, sample);
	}
	/* The track changes colour halfway between samples, so a weightless one marks the edge. */
	if (state_ends && length >= slice_ns / EDGE_FRACTION) {
		sample.time_ns = piece.end_ns - 1;
		sample.weight_ns = 0;
		g_array_append_val(samples, sample);
	}
}

static uint64_t cpu_since_previous(const struct sample *samples, size_t index)
{
	return index && samples[index - 1].on_cpu ? samples[index - 1].weight_ns : 0;
}

void gecko_write_samples(struct gecko_writer *writer, const GArray *pieces, uint64_t slice_ns)
{
	g_autoptr(GArray) array =
		g_array_sized_new(FALSE, FALSE, sizeof(struct sample), pieces->len + 1);
	const struct sample *samples;

	for (guint i = 0; i < pieces->len; i++) {
		const struct piece *piece = &g_array_index(pieces, struct piece, i);

		add_piece(writer, array, *piece, slice_ns,
			  i + 1 == pieces->len || piece[1].state != piece->state);
	}
	samples = (const struct sample *)array->data;
	/* The last slice's CPU time needs a sample after it. */
	if (cpu_since_previous(samples, array->len)) {
		struct sample last = samples[array->len - 1];

		last.weight_ns = 0;
		samples = (const struct sample *)g_array_append_val(array, last)->data;
	}
	gecko_begin_table(writer, "samples", array->len);
	GECKO_COLUMN(writer, "stack", array->len,
		     gecko_put_stack(writer, nullptr, samples[i].stack));
	GECKO_COLUMN(writer, "time", array->len,
		     gecko_put_time(writer, nullptr, samples[i].time_ns));
	GECKO_COLUMN(writer, "weight", array->len,
		     gecko_put_ms(writer, nullptr, samples[i].weight_ns));
	if (writer->timeline->options.cpu_delta)
		GECKO_COLUMN(writer, "threadCPUDelta", array->len,
			     json_put_uint(writer->json, nullptr, cpu_since_previous(samples, i)));
	json_put_text(writer->json, "weightType", "tracing-ms");
	json_end_object(writer->json);
}

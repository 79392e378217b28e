#include "account/markers.h"

#include "account/holders.h"
#include "base/compare.h"

static int compare_markers(const void *left, const void *right)
{
	const struct marker *a = left, *b = right;

	return COMPARE(a->thread, b->thread) ?: COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->kind, b->kind);
}

void markers_sort(GArray *markers)
{
	g_array_sort(markers, compare_markers);
}

void markers_name_holders(GArray *markers)
{
	struct holders *holders = holders_new();

	for (guint i = 0; i < markers->len; i++)
		if (marker_at(markers, i)->kind == MARKER_BLOCKER)
			holders_add(holders, marker_at(markers, i));
	for (guint i = 0; i < markers->len; i++) {
		struct marker *marker = marker_at(markers, i);

		if (marker->kind == MARKER_GIL_WAIT &&
		    marker->holder.ns < marker_length(marker) / 2)
			holders_name(holders, marker);
	}
	holders_free(holders);
}

void markers_join_loop_steps(GArray *markers)
{
	struct marker *step = nullptr;
	guint kept = 0;

	for (guint i = 0; i < markers->len; i++) {
		struct marker marker = *marker_at(markers, i);
		bool is_step = marker.kind == MARKER_LOOP_STALL;

		if (is_step && step && step->thread == marker.thread &&
		    step->stack == marker.stack && step->end_ns == marker.start_ns) {
			step->end_ns = marker.end_ns;
			continue;
		}
		step = is_step ? marker_at(markers, kept) : step;
		*marker_at(markers, kept++) = marker;
	}
	g_array_set_size(markers, kept);
}

void markers_add_code_types(GArray *markers)
{
	uint64_t thread = 0, on_cpu_until = 0, no_gil_until = 0;
	guint count = markers->len;

	for (guint i = 0; i < count; i++) {
		struct marker marker = *marker_at(markers, i);

		if (marker.thread != thread)
			on_cpu_until = no_gil_until = 0;
		thread = marker.thread;
		if (marker.kind == MARKER_HOLD) {
			marker.kind = MARKER_PYTHON_CODE;
			g_array_append_val(markers, marker);
		} else if (marker.kind == MARKER_ON_CPU || marker.kind == MARKER_NO_GIL) {
			*(marker.kind == MARKER_ON_CPU ? &on_cpu_until : &no_gil_until) =
				marker.end_ns;
			marker.kind = MARKER_NATIVE_CODE;
			marker.end_ns = MIN(on_cpu_until, no_gil_until);
			if (marker.start_ns < marker.end_ns)
				g_array_append_val(markers, marker);
		}
	}
	if (markers->len > count)
		markers_sort(markers);
}

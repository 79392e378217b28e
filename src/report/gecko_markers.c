/* Markers and their schemas, under the names that Python 3.15's sampler uses. */
#include "report/gecko_writer.h"

#include "report/names.h"
#include "report/syscall_names.h"

#define TEXT "unique-string" /* an index into the file's strings */

struct marker_field {
	const char *key;
	const char *label;
	const char *format;
};

static const struct marker_type {
	const char *name;
	const char *schema;
	const char *description;
	const char *label;
	enum gecko_category category;
	bool in_overview; /* drawn in the thread's track as well */
	struct marker_field fields[7];
} types[MARKER_KIND_COUNT] = {
	[MARKER_ON_CPU] = {"On CPU", "OnCPU", "From switch-in to switch-out.",
			   .category = CATEGORY_CPU},
	[MARKER_OFF_CPU] = {"Off CPU", "OffCPU", "From switch-out to switch-in.",
			    "{marker.data.state} {marker.data.reason} {marker.data.syscall}",
			    CATEGORY_CPU,
			    .fields =
				    {
					    {"state", "State", TEXT},
					    {"reason", "Asleep on", TEXT},
					    {"syscall", "System call", TEXT},
					    {"waker", "Woken by", "tid"},
					    {"wakerFunction", "Waker's function", TEXT},
					    {"runQueue", "Waiting for a CPU", "duration"},
				    }},
	[MARKER_GAP] = {"Events Lost", "EventsLost",
			"The records of this time were lost, so the thread's state is unknown.",
			.category = CATEGORY_OTHER},
	[MARKER_GIL_WAIT] = {"Waiting for GIL", "WaitingforGIL",
			     "The holder is the thread that had the GIL for most of this wait.",
			     "held by {marker.data.holderName} {marker.data.holderFunction}",
			     CATEGORY_GIL, .in_overview = true,
			     .fields =
				     {
					     {"holder", "Holder", "tid"},
					     {"holderName", "Holder's name", TEXT},
					     {"holderFunction", "Holder's function", TEXT},
					     {"heldFor", "Held for", "duration"},
				     }},
	[MARKER_BLOCKER] = {"Has GIL", "HasGILContended",
			    "Only the part of a hold that made another thread wait. --uprobes "
			    "shows whole holds.",
			    "while others waited", .category = CATEGORY_GIL},
	[MARKER_HOLD] = {"Has GIL", "HasGIL", "From a take to its drop.", .category = CATEGORY_GIL},
	[MARKER_NO_GIL] = {"No GIL", "NoGIL", "From a drop to the next take.",
			   .category = CATEGORY_GIL},
	[MARKER_PYTHON_CODE] = {"Python Code", "PythonCode", "Holding the GIL.",
				.category = CATEGORY_CODE_TYPE},
	[MARKER_NATIVE_CODE] = {"Native Code", "NativeCode", "On CPU without the GIL.",
				.category = CATEGORY_CODE_TYPE},
	[MARKER_GC] = {"GC Collecting", "GCCollecting", "One garbage collection.",
		       .category = CATEGORY_GC},
	[MARKER_CREATED] = {"Thread Created", "ThreadCreated", "The stack is the creator's.",
			    .category = CATEGORY_OTHER,
			    .fields = {{"creator", "Created by", "tid"}}},
	[MARKER_LOOP_STALL] = {"Event Loop Blocked", "EventLoopBlocked",
			       "One step of an event loop that blocked or ran for long, while no "
			       "other task could run.",
			       "in {marker.data.function}", CATEGORY_PYTHON, .in_overview = true,
			       .fields = {{"function", "Function", TEXT}}},
};

static void write_schema(struct json *json, const struct marker_type *type)
{
	json_begin_object(json, nullptr);
	json_put_text(json, "name", type->schema);
	json_put_text(json, "description", type->description);
	json_put_text(json, "chartLabel", type->label ?: "");
	json_put_text(json, "tableLabel", type->label ?: "");
	json_begin_array(json, "display");
	json_put_text(json, nullptr, "marker-chart");
	json_put_text(json, nullptr, "marker-table");
	if (type->in_overview)
		json_put_text(json, nullptr, "timeline-overview");
	json_end_array(json);
	json_begin_array(json, "fields");
	for (const struct marker_field *field = type->fields; field->key; field++) {
		json_begin_object(json, nullptr);
		json_put_text(json, "key", field->key);
		json_put_text(json, "label", field->label);
		json_put_text(json, "format", field->format);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

void gecko_write_marker_schemas(struct gecko_writer *writer)
{
	GECKO_COLUMN(writer, "markerSchema", MARKER_KIND_COUNT,
		     write_schema(writer->json, &types[i]));
}

/* Takes `text`. */
static uint32_t index_of(struct gecko_writer *writer, char *text)
{
	uint32_t index = catalog_string(&writer->catalog, text);

	g_free(text);
	return index;
}

static uint32_t constant_text(struct gecko_writer *writer, uint64_t address)
{
	return catalog_string(&writer->catalog, GSIZE_TO_POINTER(address));
}

static uint32_t syscall_text(struct gecko_writer *writer, uint64_t number)
{
	return index_of(writer, syscall_name((int)number));
}

static uint32_t holder_text(struct gecko_writer *writer, uint64_t address)
{
	const struct thread_report *thread = GSIZE_TO_POINTER(address);

	return index_of(writer, thread ? names_thread(thread) : g_strdup("[unknown]"));
}

static uint32_t function_text(struct gecko_writer *writer, uint64_t stack)
{
	const struct frame *culprit = stack_culprit(writer->source, stack);

	return index_of(writer, culprit ? names_frame(culprit) : g_strdup("[unknown]"));
}

static void put_constant(struct gecko_writer *writer, const char *key, const char *text)
{
	json_put_uint(writer->json, key,
		      gecko_memo(writer, MEMO_CONSTANT, GPOINTER_TO_SIZE(text), constant_text));
}

static void put_function(struct gecko_writer *writer, const char *key, uint32_t stack)
{
	json_put_uint(writer->json, key, gecko_memo(writer, MEMO_FUNCTION, stack, function_text));
}

static void put_off_cpu(struct gecko_writer *writer, const struct marker *marker)
{
	static const char *const state_names[STATE_COUNT] = {[STATE_GIL_WAIT] = "GIL wait",
							     [STATE_RUN_QUEUE] = "run queue",
							     [STATE_SLEEP] = "sleep"};
	const uint64_t *ns = marker->state_ns;
	enum thread_state state = ns[STATE_GIL_WAIT] > ns[STATE_SLEEP] ? STATE_GIL_WAIT
				  : ns[STATE_SLEEP]		       ? STATE_SLEEP
								       : STATE_RUN_QUEUE;

	/* The CPU clock can take in all of a short interval, whose state is then unknown. */
	if (ns[state])
		put_constant(writer, "state", state_names[state]);
	if (state == STATE_SLEEP && activity_name(marker->activity))
		put_constant(writer, "reason", activity_name(marker->activity));
	if (marker->syscall >= 0)
		json_put_uint(writer->json, "syscall",
			      gecko_memo(writer, MEMO_SYSCALL, marker->syscall, syscall_text));
	if (marker->peer_tid > 0)
		json_put_int(writer->json, "waker", marker->peer_tid);
	if (marker->peer_stack != EMPTY_STACK)
		put_function(writer, "wakerFunction", marker->peer_stack);
	if (ns[STATE_RUN_QUEUE])
		gecko_put_ms(writer, "runQueue", ns[STATE_RUN_QUEUE]);
}

static void put_holder(struct gecko_writer *writer, const struct marker_holder *holder)
{
	const struct thread_report *thread =
		holder->ns ? g_hash_table_lookup(writer->threads, GSIZE_TO_POINTER(holder->thread))
			   : nullptr;

	if (thread)
		json_put_int(writer->json, "holder", thread->tid);
	json_put_uint(writer->json, "holderName",
		      gecko_memo(writer, MEMO_THREAD_NAME, GPOINTER_TO_SIZE(thread), holder_text));
	if (!holder->ns)
		return;
	put_function(writer, "holderFunction", holder->stack);
	gecko_put_ms(writer, "heldFor", holder->ns);
}

static void put_data(struct gecko_writer *writer, const struct marker *marker)
{
	struct json *json = writer->json;

	json_begin_object(json, nullptr);
	json_put_text(json, "type", types[marker->kind].schema);
	if (marker->kind == MARKER_OFF_CPU)
		put_off_cpu(writer, marker);
	else if (marker->kind == MARKER_GIL_WAIT)
		put_holder(writer, &marker->holder);
	else if (marker->kind == MARKER_LOOP_STALL)
		put_function(writer, "function", marker->stack);
	else if (marker->kind == MARKER_CREATED && marker->peer_tid > 0)
		json_put_int(json, "creator", marker->peer_tid);
	if (marker->stack != EMPTY_STACK) {
		json_begin_object(json, "cause");
		gecko_put_stack(writer, "stack", gecko_copy_stack(writer, marker->stack));
		json_end_object(json);
	}
	json_end_object(json);
}

static bool is_instant(const struct marker *marker)
{
	return marker->kind == MARKER_CREATED;
}

static void put_end(struct gecko_writer *writer, const struct marker *marker)
{
	if (is_instant(marker))
		json_put_null(writer->json, nullptr);
	else
		gecko_put_time(writer, nullptr, marker->end_ns);
}

void gecko_write_markers(struct gecko_writer *writer, const struct track *track)
{
	const struct marker *markers = track->markers;
	struct json *json = writer->json;
	size_t count = track->marker_count;

	gecko_begin_table(writer, "markers", count);
	GECKO_COLUMN(writer, "name", count,
		     put_constant(writer, nullptr, types[markers[i].kind].name));
	GECKO_COLUMN(writer, "startTime", count,
		     gecko_put_time(writer, nullptr, markers[i].start_ns));
	GECKO_COLUMN(writer, "endTime", count, put_end(writer, &markers[i]));
	GECKO_COLUMN(writer, "phase", count,
		     json_put_uint(json, nullptr, !is_instant(&markers[i])));
	GECKO_COLUMN(writer, "category", count,
		     json_put_uint(json, nullptr, types[markers[i].kind].category));
	GECKO_COLUMN(writer, "data", count, put_data(writer, &markers[i]));
	json_end_object(json);
}

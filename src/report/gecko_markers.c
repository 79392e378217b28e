/* Markers and their schemas, under the names that Python 3.15's sampler uses. */
#include "report/gecko_writer.h"

#include "report/names.h"
#include "report/syscall_names.h"

#define FIELD(key, label, format)                                                                  \
	"{\"key\":\"" key "\",\"label\":\"" label "\",\"format\":\"" format "\"}"
#define TEXT_FIELD(key, label) FIELD(key, label, "unique-string")

static const struct marker_type {
	const char *name;
	const char *schema;
	enum gecko_category category;
	const char *description;
	const char *label;
	const char *fields;
} types[MARKER_KIND_COUNT] = {
	[MARKER_ON_CPU] = {"On CPU", "OnCPU", CATEGORY_CPU, "From switch-in to switch-out.", "",
			   ""},
	[MARKER_OFF_CPU] =
		{"Off CPU", "OffCPU", CATEGORY_CPU, "From switch-out to switch-in.",
		 "{marker.data.state} {marker.data.syscall}",
		 TEXT_FIELD("state", "State") "," TEXT_FIELD("syscall", "System call") "," FIELD(
			 "waker", "Woken by", "tid") "," FIELD("runQueue", "Waiting for a CPU",
							       "duration")},
	[MARKER_GAP] = {"Events Lost", "EventsLost", CATEGORY_OTHER,
			"The records of this time were lost, so the thread's state is unknown.", "",
			""},
	[MARKER_GIL_WAIT] =
		{"Waiting for GIL", "WaitingforGIL", CATEGORY_GIL,
		 "The holder is the thread that had the GIL for most of this wait.",
		 "held by {marker.data.holderName} {marker.data.holderFunction}",
		 FIELD("holder", "Holder", "tid") "," TEXT_FIELD(
			 "holderName",
			 "Holder's name") "," TEXT_FIELD("holderFunction",
							 "Holder's function") "," FIELD("heldFor",
											"Held for",
											"duratio"
											"n")},
	[MARKER_BLOCKER] = {"Has GIL", "HasGILContended", CATEGORY_GIL,
			    "Only the part of a hold that made another thread wait. --uprobes "
			    "shows whole holds.",
			    "while others waited", ""},
	[MARKER_HOLD] = {"Has GIL", "HasGIL", CATEGORY_GIL, "From a take to its drop.", "", ""},
	[MARKER_NO_GIL] = {"No GIL", "NoGIL", CATEGORY_GIL, "From a drop to the next take.", "",
			   ""},
	[MARKER_PYTHON_CODE] = {"Python Code", "PythonCode", CATEGORY_CODE_TYPE, "Holding the GIL.",
				"", ""},
	[MARKER_NATIVE_CODE] = {"Native Code", "NativeCode", CATEGORY_CODE_TYPE,
				"On CPU without the GIL.", "", ""},
	[MARKER_GC] = {"GC Collecting", "GCCollecting", CATEGORY_GC, "One garbage collection.", "",
		       ""},
	[MARKER_CREATED] = {"Thread Created", "ThreadCreated", CATEGORY_OTHER,
			    "The stack is the creator's.", "",
			    FIELD("creator", "Created by", "tid")},
};

void gecko_write_marker_schemas(struct gecko_writer *writer)
{
	GECKO_COLUMN(
		writer, "markerSchema", MARKER_KIND_COUNT,
		fprintf(writer->out,
			"{\"name\":\"%s\",\"description\":\"%s\",\"chartLabel\":\"%s\","
			"\"tableLabel\":\"%s\",\"display\":[\"marker-chart\",\"marker-table\"%s],"
			"\"fields\":[%s]}",
			types[i].schema, types[i].description, types[i].label, types[i].label,
			i == MARKER_GIL_WAIT ? ",\"timeline-overview\"" : "", types[i].fields));
}

/* Takes `text`. */
static uint32_t index_of(struct gecko_writer *writer, char *text)
{
	uint32_t index = catalog_string(&writer->catalog, text);

	g_free(text);
	return index;
}

static uint32_t state_text(struct gecko_writer *writer, uint64_t state)
{
	return catalog_string(&writer->catalog, state == STATE_SLEEP	  ? "sleep"
						: state == STATE_GIL_WAIT ? "GIL wait"
									  : "run queue");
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

static void put_off_cpu(struct gecko_writer *writer, const struct marker *marker)
{
	const uint64_t *ns = marker->state_ns;
	enum thread_state state = ns[STATE_GIL_WAIT] > ns[STATE_SLEEP] ? STATE_GIL_WAIT
				  : ns[STATE_SLEEP]		       ? STATE_SLEEP
								       : STATE_RUN_QUEUE;

	/* The CPU clock can swallow the whole of a short interval, and then its state is unknown.
	 */
	if (ns[state])
		gecko_put_integer(writer,
				  ",\"state\":", gecko_memo(writer, MEMO_STATE, state, state_text));
	if (marker->syscall >= 0)
		gecko_put_integer(writer, ",\"syscall\":",
				  gecko_memo(writer, MEMO_SYSCALL, marker->syscall, syscall_text));
	if (marker->peer_tid > 0)
		gecko_put_integer(writer, ",\"waker\":", marker->peer_tid);
	if (ns[STATE_RUN_QUEUE])
		gecko_put_ms(writer, ",\"runQueue\":", ns[STATE_RUN_QUEUE]);
}

static void put_holder(struct gecko_writer *writer, const struct marker_holder *holder)
{
	const struct thread_report *thread =
		holder->ns ? g_hash_table_lookup(writer->threads, GSIZE_TO_POINTER(holder->thread))
			   : NULL;

	if (thread)
		gecko_put_integer(writer, ",\"holder\":", thread->tid);
	gecko_put_integer(
		writer, ",\"holderName\":",
		gecko_memo(writer, MEMO_THREAD_NAME, GPOINTER_TO_SIZE(thread), holder_text));
	if (!holder->ns)
		return;
	gecko_put_integer(writer, ",\"holderFunction\":",
			  gecko_memo(writer, MEMO_FUNCTION, holder->stack, function_text));
	gecko_put_ms(writer, ",\"heldFor\":", holder->ns);
}

static void put_data(struct gecko_writer *writer, const struct marker *marker)
{
	gecko_put(writer, "{\"type\":\"");
	gecko_put(writer, types[marker->kind].schema);
	gecko_put(writer, "\"");
	if (marker->kind == MARKER_OFF_CPU)
		put_off_cpu(writer, marker);
	else if (marker->kind == MARKER_GIL_WAIT)
		put_holder(writer, &marker->holder);
	else if (marker->kind == MARKER_CREATED && marker->peer_tid > 0)
		gecko_put_integer(writer, ",\"creator\":", marker->peer_tid);
	if (marker->stack != EMPTY_STACK) {
		gecko_put_stack(writer,
				",\"cause\":{\"stack\":", gecko_copy_stack(writer, marker->stack));
		gecko_put(writer, "}");
	}
	gecko_put(writer, "}");
}

static bool is_instant(const struct marker *marker)
{
	return marker->kind == MARKER_CREATED;
}

static void put_end(struct gecko_writer *writer, const struct marker *marker)
{
	if (is_instant(marker))
		gecko_put(writer, "null");
	else
		gecko_put_time(writer, "", marker->end_ns);
}

static uint32_t name_text(struct gecko_writer *writer, uint64_t kind)
{
	return catalog_string(&writer->catalog, types[kind].name);
}

void gecko_write_markers(struct gecko_writer *writer, const struct track *track)
{
	const struct marker *markers = track->markers;
	size_t count = track->marker_count;

	GECKO_TABLE(writer, ",\"markers\":", count);
	GECKO_COLUMN(writer, "name", count,
		     gecko_put_integer(
			     writer, "",
			     gecko_memo(writer, MEMO_MARKER_NAME, markers[i].kind, name_text)));
	GECKO_COLUMN(writer, "startTime", count, gecko_put_time(writer, "", markers[i].start_ns));
	GECKO_COLUMN(writer, "endTime", count, put_end(writer, &markers[i]));
	GECKO_COLUMN(writer, "phase", count,
		     gecko_put(writer, is_instant(&markers[i]) ? "0" : "1"));
	GECKO_COLUMN(writer, "category", count,
		     gecko_put_integer(writer, "", types[markers[i].kind].category));
	GECKO_COLUMN(writer, "data", count, put_data(writer, &markers[i]));
	gecko_put(writer, "}");
}

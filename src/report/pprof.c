/* Concatenated protobuf messages read as one, so each entry goes out as a Profile of its own. */
#include "report/pprof.h"

#include <errno.h>
#include <pprof.pb-c.h>

#include "report/catalog.h"
#include "report/caveats.h"
#include "report/gzip.h"
#include "report/hist_text.h"
#include "report/names.h"

#define MAPPING_ID 1

struct writer {
	ProtobufCBuffer buffer; /* first, so that append() can find the rest */
	FILE *out;
	const struct profile *profile;
	struct catalog catalog;
	bool *frame_written;
};

#define WRITE_ENTRY(writer, field, entry)                                                          \
	do {                                                                                       \
		Pprof__Profile piece = PPROF__PROFILE__INIT;                                       \
		typeof(entry) entries[] = {entry};                                                 \
                                                                                                   \
		piece.n_##field = 1;                                                               \
		piece.field = entries;                                                             \
		pprof__profile__pack_to_buffer(&piece, &(writer)->buffer);                         \
	} while (0)

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data)
{
	fwrite(data, 1, size, ((struct writer *)buffer)->out);
}

/* Pyroscope refuses a dash in a sample type. */
static int64_t sample_type_name(struct writer *writer, enum view view)
{
	g_autofree char *name = g_strdelimit(g_strdup(view_name(view)), "-", '_');

	return catalog_string(&writer->catalog, name);
}

/* Writes nothing if `text` is nullptr. */
static void write_comment(struct writer *writer, const char *prefix, const char *text)
{
	g_autofree char *comment = g_strconcat(prefix, text, nullptr);
	int64_t index;

	if (!text)
		return;
	index = catalog_string(&writer->catalog, comment);
	WRITE_ENTRY(writer, comments, index);
}

static void write_header(struct writer *writer, enum view default_view)
{
	const struct report *report = writer->profile->report;
	g_autofree char *losses = hist_text_losses(report);
	g_autofree char *sampled = caveats_sampled_stops(report);
	Pprof__Profile header = PPROF__PROFILE__INIT;
	Pprof__ValueType period = PPROF__VALUE_TYPE__INIT;
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	header.start_unix_ns = (int64_t)report->start_unix_ns;
	header.duration_ns = (int64_t)(report->end_ns - report->start_ns);
	header.default_sample_type = sample_type_name(writer, default_view);
	period.name = sample_type_name(writer, VIEW_WALL);
	period.unit = catalog_string(&writer->catalog, "nanoseconds");
	header.period_type = &period;
	pprof__profile__pack_to_buffer(&header, &writer->buffer);
	for (int view = 0; view < VIEW_COUNT; view++) {
		Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

		type.name = sample_type_name(writer, view);
		type.unit = period.unit;
		WRITE_ENTRY(writer, sample_types, &type);
	}
	/* Tells pprof that there is nothing left to symbolize. */
	mapping.id = MAPPING_ID;
	mapping.has_functions = mapping.has_filenames = mapping.has_line_numbers = true;
	WRITE_ENTRY(writer, mappings, &mapping);
	write_comment(writer, "Lost: ", losses);
	write_comment(writer, "", sampled);
}

static uint64_t location_id(struct writer *writer, uint32_t frame_id)
{
	const struct frame *frame = stack_table_frame(writer->profile->stacks, frame_id);
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Line line = PPROF__LINE__INIT, *lines[] = {&line};

	location.id = frame_id + 1;
	if (!writer->frame_written[frame_id]) {
		writer->frame_written[frame_id] = true;
		line.function_id = catalog_function(&writer->catalog, frame) + 1;
		line.line = frame->line;
		location.mapping_id = MAPPING_ID;
		location.n_lines = 1;
		location.lines = lines;
		WRITE_ENTRY(writer, locations, &location);
	}
	return location.id;
}

/* Takes `text`. Ids are text too, since pprof would scale and bucket a number. */
static void add_label(struct writer *writer, GPtrArray *labels, const char *key, char *text)
{
	Pprof__Label *label = g_new(Pprof__Label, 1);

	pprof__label__init(label);
	label->key = catalog_string(&writer->catalog, key);
	label->text = catalog_string(&writer->catalog, text);
	g_ptr_array_add(labels, label);
	g_free(text);
}

static void write_sample(struct writer *writer, const struct profile_row *row, enum view view)
{
	const struct stack_table *stacks = writer->profile->stacks;
	g_autoptr(GArray) locations = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	int64_t values[VIEW_COUNT] = {};

	for (uint32_t stack = row->stack; stack != EMPTY_STACK;
	     stack = stack_parent(stacks, stack)) {
		uint64_t id = location_id(writer, stack_frame_id(stacks, stack));

		g_array_append_val(locations, id);
	}
	if (row->process) {
		add_label(writer, labels, "pid", g_strdup_printf("%d", row->process->pid));
		add_label(writer, labels, "process", names_process(row->process));
	}
	if (row->thread)
		add_label(writer, labels, "thread", names_thread(row->thread));
	if (row->thread && row->thread->tid)
		add_label(writer, labels, "tid", g_strdup_printf("%d", row->thread->tid));
	if (view != VIEW_LOCK_BLAME && activity_name(row->activity))
		add_label(writer, labels, "reason", g_strdup(activity_name(row->activity)));
	if (row->resource)
		add_label(writer, labels, "resource", g_strdup(row->resource));
	if (row->peer)
		add_label(writer, labels, view == VIEW_LOCK_BLAME ? "waiter" : "waker",
			  names_thread(row->peer));
	values[view] = (int64_t)row->ns;
	sample.n_location_ids = locations->len;
	sample.location_ids = (uint64_t *)locations->data;
	sample.n_values = VIEW_COUNT;
	sample.values = values;
	sample.n_labels = labels->len;
	sample.labels = (Pprof__Label **)labels->pdata;
	WRITE_ENTRY(writer, samples, &sample);
}

static void write_catalog(struct writer *writer)
{
	for (guint i = 0; i < writer->catalog.functions->len; i++) {
		const struct catalog_function *known = writer->catalog.functions->pdata[i];
		Pprof__Function function = PPROF__FUNCTION__INIT;

		function.id = i + 1;
		function.name = known->name;
		function.file = known->file;
		function.first_line = known->first_line;
		WRITE_ENTRY(writer, functions, &function);
	}
	for (guint i = 0; i < writer->catalog.strings->len; i++)
		WRITE_ENTRY(writer, strings, (char *)writer->catalog.strings->pdata[i]);
}

int pprof_write(FILE *out, const struct results *results)
{
	const struct profile *profile = results->profile;
	struct writer writer = {.buffer = {append}, .out = gzip_open(out), .profile = profile};

	if (!writer.out)
		return -ENOMEM;
	writer.frame_written = g_new0(bool, stack_table_frame_count(profile->stacks));
	catalog_init(&writer.catalog);
	write_header(&writer, results->view);
	for (int view = 0; view < VIEW_COUNT; view++)
		for (guint i = 0; i < profile->rows[view]->len; i++)
			write_sample(&writer,
				     &g_array_index(profile->rows[view], struct profile_row, i),
				     view);
	write_catalog(&writer);
	catalog_clear(&writer.catalog);
	g_free(writer.frame_written);
	fclose(writer.out);
	return 0;
}

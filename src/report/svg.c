#include "report/svg.h"

#include <string.h>

#include "analysis/modules.h"
#include "base/text.h"
#include "report/caveats.h"
#include "report/flame_json.h"
#include "report/flame_words.h"
#include "report/hist_text.h"
#include "report/markup.h"
#include "report/names.h"
#include "report/web_files.h"

#define BUDGET_BYTES 2000000

/* In pixels. */
enum {
	WIDTH = 1200,
	MARGIN = 12,
	HEADER = 92, /* the title and three lines */
	ROW = 21,
	PADDING = 5,
	BASELINE = 14,
	THINNEST = 3,
};
#define COLUMN 6.8 /* a generous average for a letter of 12 pixels */
#define MAX_BOXES 4000
#define MIN_LABEL_COLUMNS 5

/* What is drawn for a node. */
struct box {
	bool drawn;
	unsigned row;
	uint64_t left_ns;
	uint64_t filled_ns; /* by the children that are drawn */
	uint64_t tone_ns[TONE_COUNT];
	uint64_t thin_ns[TONE_COUNT]; /* of the other children */
};

struct picture {
	FILE *out;
	const struct origins *origins;
	const struct flame *tree;
	struct box *boxes;
	unsigned rows;
	uint64_t total_ns;
};

static double pixels(const struct picture *picture, uint64_t ns)
{
	return (WIDTH - 2 * MARGIN) * (double)ns / (double)MAX(picture->total_ns, 1);
}

/* Nodes come widest first, which is also their order among siblings, as in flame.js. */
static void lay_out(struct picture *picture)
{
	const struct flame *tree = picture->tree;

	picture->boxes[0].drawn = picture->total_ns;
	for (unsigned i = 1; i < MIN(tree->nodes->len, MAX_BOXES); i++) {
		const struct flame_node *node = flame_node(tree, i);
		struct box *parent = &picture->boxes[node->parent];

		if (node->frame == FLAME_THIN || pixels(picture, node->ns) < THINNEST)
			break;
		picture->boxes[i] = (struct box){.drawn = true,
						 .row = parent->row + 1,
						 .left_ns = parent->left_ns + parent->filled_ns};
		parent->filled_ns += node->ns;
		picture->rows = MAX(picture->rows, parent->row + 1);
	}
	picture->rows += 2; /* the root, and thin frames under the deepest box */
	for (unsigned i = tree->nodes->len - 1; i > 0; i--) {
		const struct flame_node *node = flame_node(tree, i);
		struct box *box = &picture->boxes[i], *parent = &picture->boxes[node->parent];

		for (unsigned j = 0; j < node->cell_count; j++)
			box->tone_ns[flame_cell(tree, node, j)->group % TONE_COUNT] +=
				flame_cell(tree, node, j)->ns;
		for (unsigned tone = 0; tone < TONE_COUNT; tone++) {
			parent->tone_ns[tone] += box->tone_ns[tone];
			parent->thin_ns[tone] += box->drawn ? 0 : box->tone_ns[tone];
		}
	}
}

/* The whole name, or else its last part, or else as much of that as fits. */
static char *fit_name(const char *function, int columns)
{
	g_autofree char *name = text_printable(function);
	const char *dot = strrchr(name, '.');
	GString *text = g_string_new(dot && dot[1] && text_width(name) > columns ? dot + 1 : name);
	int excess = text_width(text->str) - columns;

	if (excess <= 0)
		return g_string_free(text, FALSE);
	while (text->len && excess >= 0) {
		const char *last = g_utf8_prev_char(text->str + text->len);

		excess -= text_width(last);
		g_string_truncate(text, last - text->str);
	}
	return g_string_free(g_string_append(text, "\u2026"), FALSE);
}

/* A viewer without scripts cannot cut text to its box, so this does. */
static void write_label(FILE *out, const struct frame *frame, double x, unsigned y, double width)
{
	int columns = (int)((width - 2 * PADDING) / COLUMN);
	g_autofree char *name = nullptr, *file = nullptr, *path = nullptr, *whole = nullptr;
	const char *place;

	if (columns < MIN_LABEL_COLUMNS)
		return;
	name = fit_name(frame->function, columns);
	file = modules_short_path(frame->file);
	path = text_printable(file);
	whole = frame->line ? g_strdup_printf("%s:%d", path, frame->line) : g_strdup(path);
	place = whole;
	columns -= text_width(name) + 1;
	if (text_width(place) > columns && strchr(place, '/'))
		place = strrchr(place, '/') + 1;
	markup_printf(out, "<text x=\"%.1f\" y=\"%u\">%s", x + PADDING, y + BASELINE, name);
	if (*place && text_width(place) <= columns)
		markup_printf(out, "<tspan class=\"place\" dx=\"7\">%s</tspan>", place);
	fputs("</text>", out);
}

/* A box has a rectangle for each of its states, and ends a pixel short to stand apart. */
static void write_box(const struct picture *picture, const struct frame *frame, const char *style,
		      unsigned row, uint64_t left_ns, const uint64_t tone_ns[TONE_COUNT])
{
	unsigned y = HEADER + row * ROW;
	double x = MARGIN + pixels(picture, left_ns), width, part_x = x;
	g_autofree char *name = nullptr;
	uint64_t ns = 0;

	for (unsigned tone = 0; tone < TONE_COUNT; tone++)
		ns += tone_ns[tone];
	width = pixels(picture, ns);
	if (width < 2)
		return;
	name = names_frame(frame);
	markup_printf(picture->out, "<g class=\"%s\"><title>%s: %s, %s</title>", style, name,
		      text_duration(ns).text, text_share(ns, picture->total_ns).text);
	for (unsigned tone = 0; tone < TONE_COUNT; tone++) {
		double part = (width - 1) * (double)tone_ns[tone] / (double)ns;

		if (part >= 0.1)
			fprintf(picture->out,
				"<rect class=\"tone%u\" x=\"%.1f\" y=\"%u\" width=\"%.1f\" "
				"height=\"%d\"/>",
				tone, part_x, y, part, ROW - 1);
		part_x += part;
	}
	write_label(picture->out, frame, x, y, width);
	fputs("</g>\n", picture->out);
}

static void write_boxes(const struct picture *picture)
{
	static const struct frame root = {.kind = FRAME_LABEL, .function = "all", .file = ""};
	static const struct frame thin = {
		.kind = FRAME_LABEL, .function = "[thin frames]", .file = ""};
	const struct stack_table *stacks = origins_stacks(picture->origins);

	if (!picture->total_ns)
		markup_printf(picture->out, "<text x=\"%d\" y=\"%d\">No time to show</text>\n",
			      MARGIN, HEADER + ROW);
	for (unsigned i = 0; i < picture->tree->nodes->len && picture->boxes[i].drawn; i++) {
		const struct box *box = &picture->boxes[i];
		const struct frame *frame =
			i ? stack_table_frame(stacks, flame_node(picture->tree, i)->frame) : &root;

		write_box(picture, frame, i ? flame_json_style(picture->origins, frame) : "root",
			  box->row, box->left_ns, box->tone_ns);
		write_box(picture, &thin, "thin", box->row + 1, box->left_ns + box->filled_ns,
			  box->thin_ns);
	}
}

static void write_legend(const struct picture *picture, unsigned y)
{
	double x = MARGIN;

	for (unsigned tone = 0; tone < TONE_COUNT; tone++) {
		uint64_t ns = picture->boxes[0].tone_ns[tone];
		g_autofree char *text = g_strdup_printf(
			"%s %s", text_share(ns, picture->total_ns).text, flame_words_tone(tone));

		if (ns <= picture->total_ns / 2000) /* it would read 0.0% */
			continue;
		markup_printf(picture->out,
			      "<rect class=\"tone%u\" x=\"%.0f\" y=\"%u\" width=\"10\" "
			      "height=\"10\" rx=\"3\"/><text x=\"%.0f\" y=\"%u\">%s</text>\n",
			      tone, x, y - 9, x + 15, y, text);
		x += 36 + 0.9 * COLUMN * text_width(text);
	}
	markup_printf(picture->out,
		      "<text class=\"muted\" x=\"%d\" y=\"%u\" text-anchor=\"end\">"
		      "Your code is bold, and libraries are faded.</text>\n",
		      WIDTH - MARGIN, y);
}

static void write_header(const struct picture *picture, const struct results *results)
{
	const struct report *report = results->profile->report;
	g_autofree char *subject = flame_words_subject(report);
	g_autofree char *period = flame_words_period(report);
	g_autofree char *sampled = caveats_sampled_stops(report);
	g_autofree char *losses = hist_text_losses(report);

	markup_printf(
		picture->out,
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"%d\" y=\"26\"><tspan id=\"title\">%s</tspan>"
		"<tspan dx=\"12\">%s</tspan></text>\n"
		"<text class=\"muted\" x=\"%d\" y=\"45\">%s of thread time in %s: %s</text>\n",
		MARGIN, flame_words_title(results->view), flame_words_about(report, results->view),
		MARGIN, text_duration(picture->total_ns).text, period, subject);
	markup_printf(
		picture->out,
		"<text class=\"muted\" x=\"%d\" y=\"62\">Sampled at %u Hz. %s Lost: %s.</text>\n",
		MARGIN, report->settings.sample_hz, sampled ?: "", losses ?: "nothing");
	write_legend(picture, HEADER - 10);
}

static void write_picture(FILE *out, const struct results *results, const struct origins *origins,
			  const struct flame *tree)
{
	g_autofree struct box *boxes = g_new0(struct box, tree->nodes->len);
	struct picture picture = {out, origins, tree, boxes, 0, flame_node(tree, 0)->ns};
	unsigned height;

	lay_out(&picture);
	height = HEADER + picture.rows * ROW + MARGIN;
	markup_printf(
		out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		"viewBox=\"0 0 %d %u\">\n<title>gilscope: %s</title>\n"
		"<link xmlns=\"http://www.w3.org/1999/xhtml\" rel=\"icon\" href=\"data:,\"/>\n"
		"<style>%s%s</style>\n",
		WIDTH, height, WIDTH, height, flame_words_title(results->view), web_flame_css,
		web_svg_css);
	write_header(&picture, results);
	fputs("<g id=\"picture\">\n", out);
	write_boxes(&picture);
	fputs("</g>\n", out);
}

int svg_write(FILE *out, const struct results *results)
{
	const struct profile *profile = results->profile;
	struct origins *origins = origins_new(profile->stacks, results->apps);
	struct waits *waits = waits_new(profile, origins);
	struct flame_owners *owners = flame_owners_new(profile->report, waits);
	g_autoptr(GPtrArray) set = flame_set_new();
	struct flame_graph *graph =
		flame_set_add(set, view_name(results->view), "", "", FLAME_MAIN);

	flame_owners_add_view(owners, graph, profile, results->view);
	flame_set_build(set, profile->stacks, BUDGET_BYTES);
	write_picture(out, results, origins, &graph->trees[0]);
	fputs("<script id=\"data\" type=\"application/json\"><![CDATA[", out);
	flame_json_write(out, set, origins, owners);
	fputs("]]></script>\n", out);
	markup_printf(out, "<script>%s%s</script>\n</svg>\n", web_flame_js, web_svg_js);
	flame_owners_free(owners);
	waits_free(waits);
	origins_free(origins);
	return 0;
}

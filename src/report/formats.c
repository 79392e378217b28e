#include "report/formats.h"

#include <errno.h>
#include <string.h>

#include "base/output.h"
#include "report/folded.h"
#include "report/gecko.h"
#include "report/gzip.h"
#include "report/html.h"
#include "report/pprof.h"
#include "report/pstats.h"
#include "report/svg.h"

const struct format formats[] = {
	{
		.name = "recording",
		.suffixes = {".gilscope"},
		.needs = NEEDS_EVERY_VIEW | NEEDS_EVENTS,
		.how_to_open = "Read it with gilscope report, on any machine.",
	},
	{
		.name = "html",
		.suffixes = {".html", ".htm"},
		.needs = NEEDS_EVERY_VIEW | NEEDS_DIAGNOSIS | NEEDS_CHARTS,
		.write = html_write,
		.how_to_open = "Open it in a browser; it needs no network.",
	},
	{
		.name = "svg",
		.suffixes = {".svg"},
		.write = svg_write,
		.how_to_open = "Open it in a browser to zoom and search, or use it as a picture.",
	},
	{
		.name = "folded",
		.suffixes = {".folded", ".folded.gz", ".collapsed"},
		.write = folded_write,
		.how_to_open =
			"Draw it with flamegraph.pl --countname us, or load it in speedscope.",
	},
	{
		.name = "gecko",
		.suffixes = {".json", ".json.gz"},
		.needs = NEEDS_EVERY_VIEW | NEEDS_TIMELINE,
		.write = gecko_write,
		.how_to_open = "Open it at https://profiler.firefox.com with \"Load a profile from "
			       "file\"; nothing is uploaded.",
	},
	{
		.name = "pprof",
		.suffixes = {".pb.gz", ".pprof"},
		.needs = NEEDS_EVERY_VIEW,
		.compresses = true,
		.write = pprof_write,
		.how_to_open = "Open it with go tool pprof -http=localhost:8080.",
	},
	{
		.name = "pstats",
		.suffixes = {".pstats", ".prof"},
		.write = pstats_write,
		.how_to_open = "Open it with python3 -m pstats.",
	},
	{},
};

static bool ends_in(const char *path, const char *suffix)
{
	g_autofree char *lower = g_ascii_strdown(path, -1);

	return g_str_has_suffix(lower, suffix);
}

const struct format *format_named(const char *name)
{
	for (size_t i = 0; formats[i].name; i++)
		if (!g_ascii_strcasecmp(name, formats[i].name))
			return &formats[i];
	return nullptr;
}

const char *format_substitute(const char *path)
{
	if (ends_in(path, ".speedscope") || ends_in(path, ".speedscope.json") ||
	    ends_in(path, ".speedscope.json.gz"))
		return "gilscope does not write speedscope's own format, but speedscope opens a "
		       "file whose name ends in .folded";
	return nullptr;
}

const struct format *format_of_path(const char *path)
{
	if (output_descriptor(path) >= 0)
		return format_named("folded");
	if (format_substitute(path))
		return nullptr;
	for (size_t i = 0; formats[i].name; i++)
		for (const char *const *suffix = formats[i].suffixes; *suffix; suffix++)
			if (ends_in(path, *suffix))
				return &formats[i];
	return nullptr;
}

static char *list_formats(bool by_suffix)
{
	GString *text = g_string_new(nullptr);

	for (size_t i = 0; formats[i].name; i++) {
		if (i)
			g_string_append(text, formats[i + 1].name ? ", " : " or ");
		g_string_append(text, by_suffix ? formats[i].suffixes[0] : formats[i].name);
	}
	return g_string_free(text, FALSE);
}

char *formats_list_names(void)
{
	return list_formats(false);
}

char *formats_list_suffixes(void)
{
	return list_formats(true);
}

int format_write(const struct format *format, const char *path, FILE *out,
		 const struct results *results)
{
	FILE *gzip;
	int error;

	if (format->compresses || !ends_in(path, ".gz"))
		return format->write(out, results);
	gzip = gzip_open(out);
	if (!gzip)
		return -ENOMEM;
	error = format->write(gzip, results);
	fclose(gzip);
	return error;
}

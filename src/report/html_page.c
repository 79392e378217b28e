#include "report/html_page.h"

#include "report/flame_json.h"
#include "report/flame_words.h"
#include "report/markup.h"
#include "report/web_files.h"

#define SHA256_BYTES 32

static char *script_of(const struct html_page *page)
{
	return g_strconcat(web_flame_js, web_page_js, page->script, nullptr);
}

static char *script_hash(const struct html_page *page)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	g_autofree char *script = script_of(page);
	guint8 digest[SHA256_BYTES];
	gsize size = sizeof(digest);

	g_checksum_update(checksum, (const guchar *)script, -1);
	g_checksum_get_digest(checksum, digest, &size);
	return g_base64_encode(digest, size);
}

/* The policy has the browser refuse every request, and every script but the page's own. */
void html_page_begin(const struct html_page *page)
{
	g_autofree char *hash = script_hash(page);

	markup_printf(page->out,
		      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		      "img-src data:; style-src 'unsafe-inline'; script-src 'sha256-%s'\">\n"
		      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		      "<link rel=\"icon\" href=\"data:,\">\n<title>%s - gilscope</title>\n",
		      hash, page->title);
	fprintf(page->out,
		"<style>%s%s</style>\n</head>\n<body>\n<header><nav><a href=\"#top\">gilscope</a>",
		web_flame_css, web_page_css);
	for (const struct html_link *link = page->links; link->id; link++)
		markup_printf(page->out, "<a href=\"#%s\">%s</a>", link->id, link->name);
	fputs("<button id=\"theme\">Theme</button></nav></header>\n<main>\n", page->out);
}

void html_page_end(const struct html_page *page, const GPtrArray *set,
		   const struct origins *origins, const struct flame_owners *owners)
{
	g_autofree char *script = script_of(page);

	fputs("</main>\n<footer>Written by gilscope " GILSCOPE_VERSION
	      ". This file needs no network.</footer>\n"
	      "<script id=\"data\" type=\"application/json\">",
	      page->out);
	flame_json_write(page->out, set, origins, owners);
	fprintf(page->out, "</script>\n<script>%s</script>\n</body>\n</html>\n", script);
}

void html_page_begin_stacks(FILE *out, enum view first)
{
	markup_printf(out,
		      "<section id=\"stacks\"><h2>Stacks</h2><div class=\"card\">\n"
		      "<noscript><p>The flame graphs need JavaScript.</p></noscript>\n"
		      "<div id=\"tabs\" role=\"group\" aria-label=\"View\" data-first=\"%s\">",
		      view_name(first));
	for (int view = 0; view < VIEW_COUNT; view++)
		markup_printf(out, "<button class=\"view\" data-graph=\"%s\">%s</button>",
			      view_name(view), flame_words_title(view));
	fputs("<button id=\"linked\" hidden></button></div>\n<div class=\"filters\"><p "
	      "id=\"about\"></p>",
	      out);
}

void html_page_end_stacks(FILE *out, const char *legend_markup)
{
	fprintf(out,
		"</div>\n<div id=\"flame\"></div>\n<div class=\"legend\">%s"
		"<span>Your code is bold, and libraries are faded. Click a frame to zoom, or use "
		"the arrow keys, Enter and Escape.</span></div>\n</div></section>\n",
		legend_markup);
}

void html_page_write_bar(FILE *out, const uint64_t tone_ns[TONE_COUNT], uint64_t whole_ns)
{
	fputs("<div class=\"bar\">", out);
	for (unsigned tone = 0; tone < TONE_COUNT && whole_ns; tone++)
		if (tone_ns[tone] > whole_ns / 200)
			fprintf(out, "<i class=\"tone%u\" style=\"width:%.1f%%\"></i>", tone,
				100.0 * (double)tone_ns[tone] / (double)whole_ns);
	fputs("</div>", out);
}

char *html_page_tone_keys(void)
{
	GString *keys = g_string_new(nullptr);

	for (unsigned tone = 0; tone < TONE_COUNT; tone++)
		g_string_append_printf(keys, "<span class=\"key tone%u\">%s</span>", tone,
				       flame_words_tone(tone));
	return g_string_free(keys, FALSE);
}

void html_page_write_notes(FILE *out, const GPtrArray *notes)
{
	fputs("<section id=\"notes\"><h2>What was lost or sampled</h2><ul class=\"card notes\">\n",
	      out);
	for (unsigned i = 0; i < notes->len; i++)
		markup_printf(out, "<li>%s</li>\n", (const char *)notes->pdata[i]);
	fputs("</ul></section>\n", out);
}

#include "report/paragraph.h"

#include "base/text.h"

void paragraph_add(GString *page, const char *label, const char *format, ...)
{
	int indent = (int)strlen(label), room = PARAGRAPH_COLUMNS - indent, used = 0;
	g_autofree char *text = nullptr;
	g_auto(GStrv) words = nullptr;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	words = g_strsplit(text, " ", -1);
	g_string_append(page, label);
	for (char **word = words; *word; word++) {
		int width = MIN(text_width(*word), room);
		g_autofree char *fitted = text_fit(*word, width);

		if (used && used + 1 + width > room) {
			g_string_append_printf(page, "\n%*s", indent, "");
			used = 0;
		}
		g_string_append_printf(page, "%s%s", used ? " " : "", fitted);
		used += !!used + width;
	}
	g_string_append_c(page, '\n');
}

char *paragraph_shorten(const char *text, int columns)
{
	return g_strchomp(text_fit(text, columns));
}

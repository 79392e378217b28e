#include "analysis/service_name.h"

#include <glib.h>
#include <string.h>

#define MAX_CHARACTERS 80
#define PLAIN_FLAGS "[BEIOPRSbdiqsuvx]*" /* python's options that take no value */
#define IS_ONE_OF(word, ...) g_strv_contains((const char *[]){__VA_ARGS__, nullptr}, word)

static bool matches(const char *pattern, const char *word)
{
	return g_regex_match_simple(pattern, word, 0, 0);
}

/* Returns the script or module after an interpreter and its options, or the end for -c. */
static char **skip_interpreter(char **word)
{
	if (!*word || !matches("(?i)(^|/)python[0-9.]*[dt]*$", *word))
		return word;
	for (word++; *word && **word == '-'; word++) {
		if (matches("^-(" PLAIN_FLAGS "c|$)", *word))
			return word + g_strv_length(word);
		/* With the module joined on, as in -mshop, the next word is its argument. */
		if (matches("^-" PLAIN_FLAGS "m.", *word)) {
			const char *module = strchr(*word, 'm') + 1;

			memmove(*word, module, strlen(module) + 1);
			return word;
		}
		if (matches("^-" PLAIN_FLAGS "[WX]$", *word) && word[1])
			word++;
	}
	return word;
}

/* Many a script is main.py, so its directory is kept; an installed program's says nothing. */
static char *program_name(char *path)
{
	g_autofree char *directory = g_path_get_dirname(path);
	g_autofree char *parent = g_path_get_basename(directory);
	g_autofree char *name = g_path_get_basename(path);

	if (g_str_has_suffix(name, ".py") && !IS_ONE_OF(parent, ".", "..", "/"))
		return g_strconcat(parent, "/", name, nullptr);
	return g_strndup(name, strcspn(name, ":")); /* as in the title "gunicorn: worker" */
}

/* `module:object` is looked for only under servers that take it: elsewhere it may be a password. */
static char *application_name(const char *program, char **word)
{
	bool serves = IS_ONE_OF(program, "gunicorn", "uvicorn", "hypercorn", "daphne", "granian",
				"waitress-serve");
	bool has_option = IS_ONE_OF(program, "celery", "flask");

	for (; *word; word++) {
		const char *name = nullptr;

		if (has_option && IS_ONE_OF(*word, "-A", "--app"))
			name = word[1];
		else if (has_option && g_str_has_prefix(*word, "--app="))
			name = *word + strlen("--app=");
		else if (serves &&
			 matches("^(?!unix:|python:)[A-Za-z_][\\w.]*(:[A-Za-z_]|\\.[aw]sgi$)",
				 *word))
			name = *word;
		if (name)
			return g_strndup(name, strcspn(name, ":"));
	}
	return nullptr;
}

char *service_name(const char *command_line)
{
	g_auto(GStrv) words = g_regex_split_simple("[][ ]+", command_line ?: "", 0, 0);
	g_autofree char *program = nullptr, *application = nullptr, *name = nullptr;
	char **word = skip_interpreter(words + (*words && !**words));

	if (!*word || !**word)
		return nullptr;
	program = program_name(*word);
	application = application_name(program, word + 1);
	name = g_strjoin(" ", program, application, nullptr);
	return g_utf8_substring(name, 0, MIN(g_utf8_strlen(name, -1), MAX_CHARACTERS));
}

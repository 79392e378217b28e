#include "analysis/fail_on.h"

static bool add_name(struct fail_on *fail_on, const char *name)
{
	if (!strcmp(name, "any"))
		return fail_on->any = true;
	for (int kind = 0; kind < FINDING_KIND_COUNT; kind++) {
		if (!strcmp(name, finding_kind_name(kind))) {
			fail_on->kinds |= 1U << kind;
			return true;
		}
	}
	return false;
}

static char *complaint(const char *name)
{
	GString *text = g_string_new(nullptr);

	g_string_printf(text, "'%s' is no kind of finding: use ", name);
	for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
		g_string_append_printf(text, "%s, ", finding_kind_name(kind));
	g_string_append(text, "or any");
	return g_string_free(text, FALSE);
}

char *fail_on_parse(struct fail_on *fail_on, const char *text)
{
	g_auto(GStrv) names = g_strsplit(text, ",", -1);

	for (char **name = names; *name; name++)
		if (!add_name(fail_on, g_strstrip(*name)))
			return complaint(*name);
	return *names ? nullptr : complaint(text);
}

const struct finding *fail_on_match(const struct fail_on *fail_on,
				    const struct diagnosis *diagnosis)
{
	/* On a busy machine, thrashing and taking turns are hard to tell apart. */
	uint32_t turns = 1U << FINDING_THRASHING | 1U << FINDING_CPU_BOUND_THREADS;
	uint32_t kinds = fail_on->kinds | (fail_on->kinds & turns ? turns : 0);

	for (unsigned i = 0; i < diagnosis->findings->len; i++) {
		const struct finding *finding = diagnosis_finding(diagnosis, i);

		if (kinds & 1U << finding->kind ||
		    (fail_on->any && finding->cause != CAUSE_NEIGHBOURS))
			return finding;
	}
	return nullptr;
}

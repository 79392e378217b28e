#include "report/caveats.h"

#include "base/text.h"

char *caveats_sampled_stops(const struct report *report)
{
	if (!report->exact_stop_ns)
		return nullptr;
	return g_strdup_printf("The stacks of stops shorter than %s were sampled, to keep the cost "
			       "low. Longer stops and each thread's totals are exact.",
			       text_duration(report->exact_stop_ns).text);
}

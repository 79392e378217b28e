#include "model/labels.h"

#include <string.h>

static const char *const texts[LABEL_COUNT] = {
	[LABEL_NONE] = "",
	[LABEL_ON_CPU] = "[on-cpu]",
	[LABEL_GIL_WAIT] = "[gil-wait]",
	[LABEL_RUN_QUEUE] = "[run-queue]",
	[LABEL_SLEEP] = "[sleep]",
	[LABEL_GC] = "[gc]",
	[LABEL_STOP_THE_WORLD] = "[stop-the-world]",
	[LABEL_OBJECT_LOCK] = "[object lock]",
	[LABEL_BLOCKED_HOLD] = "[blocked holding GIL]",
	[LABEL_PREEMPTED_HOLD] = "[waiting for CPU holding GIL]",
	[LABEL_LOST] = "[lost]",
	[LABEL_NOT_SAMPLED] = "[not sampled]",
	[LABEL_NO_FRAMES] = "[no frames]",
	[LABEL_LEFT_OUT] = "[left out]",
	[LABEL_PAST_LIMIT] = "[past memory limit]",
	[LABEL_GIL_FREE] = "[GIL free]",
	[LABEL_HOLDER_UNKNOWN] = "[holder unknown]",
	[LABEL_POOLED] = "[pooled]",
	[LABEL_TRUNCATED] = "[truncated]",
	[LABEL_TORN] = "[torn]",
	[LABEL_NATIVE_TRUNCATED] = "[native stack truncated]",
	[LABEL_NATIVE_NO_TABLE] = "[no unwind table]",
	[LABEL_NATIVE_TORN] = "[native stack torn]",
	[LABEL_UNKNOWN_CODE] = "[unknown code]",
};

const char *label_text(enum label label)
{
	return texts[label];
}

enum label label_named(const char *text)
{
	for (int label = 0; label < LABEL_COUNT; label++)
		if (!strcmp(text, texts[label]))
			return label;
	return LABEL_NONE;
}

#include "model/profile.h"

struct profile *profile_new(const struct report *report, const struct stack_table *stacks)
{
	struct profile *profile = g_new(struct profile, 1);

	profile->report = report;
	profile->stacks = stacks;
	for (int view = 0; view < VIEW_COUNT; view++)
		profile->rows[view] = g_array_new(FALSE, FALSE, sizeof(struct profile_row));
	profile->loop_stalls = g_array_new(FALSE, FALSE, sizeof(struct loop_stall_row));
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	for (int view = 0; view < VIEW_COUNT; view++)
		g_array_unref(profile->rows[view]);
	g_array_unref(profile->loop_stalls);
	g_free(profile);
}

const char *view_name(enum view view)
{
	static const char *const names[VIEW_COUNT] = {
		"wall", "cpu", "offcpu", "gil-wait", "gil-blame", "gil-held", "lock-blame",
	};

	return names[view];
}

uint32_t stack_push_tags(struct stack_table *stacks, uint32_t stack, uint32_t tags)
{
	static const struct {
		enum tag tag;
		enum label label;
	} labels[] = {
		{IN_GC, LABEL_GC},
		{IN_STOP_THE_WORLD, LABEL_STOP_THE_WORLD},
		{IN_OBJECT_LOCK, LABEL_OBJECT_LOCK},
		{IN_BLOCKED_HOLD, LABEL_BLOCKED_HOLD},
		{IN_PREEMPTED_HOLD, LABEL_PREEMPTED_HOLD},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(labels); i++)
		if (tags & labels[i].tag)
			stack = stack_push_label(stacks, stack, labels[i].label);
	return stack;
}

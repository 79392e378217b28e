/* What `top` shows, and what its keys do. */
#pragma once

#include "model/profile.h"

struct dashboard_source {
	uint64_t interval_ns;
	const struct stack_table *stacks;
	uint32_t (*thread_stack)(void *context, uint64_t thread_key);
	void *context;
};

struct dashboard;

struct dashboard *dashboard_new(const struct dashboard_source *source);
void dashboard_free(struct dashboard *dashboard);

/* Takes the report and the stacks, and only reads their profile. */
void dashboard_add(struct dashboard *dashboard, struct report *report, struct stack_table *stacks,
		   const struct profile *profile);

/* Takes a key as getch() gives it. Returns false if it means quit. */
bool dashboard_press(struct dashboard *dashboard, int key);

void dashboard_draw(struct dashboard *dashboard);

/* What `top` shows, and what its keys do. */
#pragma once

#include "account/account.h"

struct dashboard_source {
	uint64_t interval_ns;
	const struct stack_table *stacks;
	uint32_t (*thread_stack)(void *context, uint64_t thread_key);
	void *context;
	const char *const *apps; /* as for origins_new() */
};

struct dashboard;

struct dashboard *dashboard_new(const struct dashboard_source *source);
void dashboard_free(struct dashboard *dashboard);

/* Takes over the window, which must have a profile. */
void dashboard_add(struct dashboard *dashboard, struct window window);

/* Takes a key as getch() gives it. Returns false if it means quit. */
bool dashboard_press(struct dashboard *dashboard, int key);

void dashboard_draw(struct dashboard *dashboard);

/* What `top` shows, and what its keys do. */
#pragma once

#include "account/account.h"
#include "screen/source.h"

struct dashboard;

struct dashboard *dashboard_new(const struct dashboard_source *source);
void dashboard_free(struct dashboard *dashboard);

/* Takes over the window, which must have a profile. */
void dashboard_add(struct dashboard *dashboard, struct window window);

/* Takes a key as getch() gives it. Returns false if it means quit. */
bool dashboard_press(struct dashboard *dashboard, int key);

void dashboard_draw(struct dashboard *dashboard);

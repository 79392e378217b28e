/* Keeps memory flat when very many threads exit within one window, by summing them. */
#pragma once

#include "account/tally.h"

/* At least this many of the exited threads that did most keep a row of their own. */
#define EXITED_THREADS_KEPT 5000

/* Does nothing until twice that many have exited. Call it between segments. */
void folding_apply(struct tally *tally);

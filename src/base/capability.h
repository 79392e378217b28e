#pragma once

#include <linux/capability.h>

/* Whether gilscope has this CAP_* in effect. */
bool capability_held(int capability);

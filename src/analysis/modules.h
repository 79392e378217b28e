/* What the path of a Python source file says about the module in it. */
#pragma once

/* These return the end of `file` that an import would name, or nullptr if it lies elsewhere. */
const char *modules_package_path(const char *file);
const char *modules_standard_path(const char *file);

/* Either of those, such as "json/decoder.py"; or else all of `file`. */
const char *modules_path(const char *file);

/* Such as "django/.../sql/compiler.py" or ".../shop/views.py": short, with the package. Free it. */
char *modules_short_path(const char *file);

/* Whether `file` is `path`, or ends in it after a slash. A `path` may name a "directory/". */
bool modules_match(const char *file, const char *path);

/* These take the start of a module path, and look at its first component. */
bool modules_is_standard(const char *path);
bool modules_is_well_known(const char *path);

/* Whether a function, with or without its class, is called `name`. */
bool modules_function_is(const char *function, const char *name);

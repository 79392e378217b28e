#pragma once

/*
 * A short name for the service that a command line runs: its program or module, and the application
 * that it serves, such as "gunicorn shop.wsgi". Other arguments are left out, since they may be
 * secret or differ between runs. nullptr if the line names none, as with `python -c`. Free it.
 */
char *service_name(const char *command_line);

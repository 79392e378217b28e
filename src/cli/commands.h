/* Each takes its own name as argv[0], and returns the exit status. */
#pragma once

int why_main(int argc, char **argv);
int top_main(int argc, char **argv);
int hist_main(int argc, char **argv);
int record_main(int argc, char **argv);
int report_main(int argc, char **argv);
int diff_main(int argc, char **argv);
int stalls_main(int argc, char **argv);
int dump_main(int argc, char **argv);
int export_main(int argc, char **argv);

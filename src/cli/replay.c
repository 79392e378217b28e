#include "cli/replay.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "recording/layout.h"
#include "recording/reader.h"

#define MAKE_ONE "make one with `gilscope record -o FILE.gilscope`"

struct replay {
	struct account *account;
	struct outputs *outputs;
};

static void add_event(void *context, const struct trace_event *event)
{
	const struct replay *replay = context;

	if (replay->outputs)
		outputs_add_event(replay->outputs, event);
	account_add(replay->account, event);
}

static int check_outcome(const char *name, const struct recording_outcome *outcome)
{
	switch (outcome->status) {
	case RECORDING_WHOLE:
	case RECORDING_CUT:
		break;
	case RECORDING_UNREADABLE:
		return log_failure(outcome->error, "name a recording", "cannot read %s", name);
	case RECORDING_FOREIGN:
		return log_error(-EINVAL, "%s is not a gilscope recording: " MAKE_ONE, name);
	case RECORDING_NEWER:
		return log_error(-EINVAL,
				 "%s is from a newer gilscope (format %" PRIu32
				 ", and this one reads up to %d): upgrade gilscope",
				 name, outcome->version, RECORDING_VERSION);
	case RECORDING_DAMAGED:
		return log_error(-EINVAL,
				 "%s is damaged (bad %s in segment %" PRIu64
				 "): copy it again, or record again",
				 name, outcome->fault, outcome->segments + 1);
	case RECORDING_OVERSIZED:
		return log_error(-EFBIG,
				 "%s is too large to unpack (the limits are %d MiB and %d-fold for "
				 "a block, %d MiB for a segment, and %d MiB of memory): record "
				 "again",
				 name, MAX_BLOCK_SIZE >> 20, MAX_INFLATION,
				 MAX_SEGMENT_PACKED_SIZE >> 20, MAX_READER_MEMORY >> 20);
	}
	if (!outcome->segments)
		return log_error(-ENODATA,
				 "%s is cut short before its first whole segment: copy it again, "
				 "or record again",
				 name);
	return 0;
}

static void tell_missing(const char *name, const struct recording_outcome *outcome,
			 struct report *report)
{
	if (outcome->unknown_columns)
		log_status(
			"%s has fields that this gilscope does not know: upgrade it to see them.",
			name);
	if (outcome->status != RECORDING_CUT)
		return;
	report->losses[LOSS_CUT_RECORDING] = 1;
	log_status("%s is cut short: it has the first %s whole, and all after that is missing "
		   "(%" PRIu64 " byte%s of it could not be used).",
		   name, text_duration(report->end_ns - report->start_ns).text, outcome->cut_bytes,
		   text_plural(outcome->cut_bytes));
}

static int replay_stream(FILE *in, const char *name, struct outputs *outputs, struct window *window)
{
	struct account_options options = {};
	struct replay replay = {.outputs = outputs};
	struct recording_outcome outcome;
	int error;

	if (outputs && outputs->timeline)
		options = (struct account_options){.on_span = outputs_add_span, .context = outputs};
	replay.account = account_new(&options);
	outcome = recording_read(in, add_event, &replay);
	error = check_outcome(name, &outcome);
	if (!error) {
		*window = account_take(replay.account);
		tell_missing(name, &outcome, window->report);
	}
	account_free(replay.account);
	return error;
}

int replay_file(const char *path, struct outputs *outputs, struct window *window)
{
	FILE *in;
	int error;

	if (!strcmp(path, "-")) {
		if (isatty(STDIN_FILENO))
			return log_error(-EINVAL, "standard input is a terminal: pipe a recording "
						  "in, or name a file");
		return replay_stream(stdin, "standard input", outputs, window);
	}
	in = fopen(path, "re");
	if (!in)
		return log_failure(-errno, "check the name and its permissions, or " MAKE_ONE,
				   "cannot read %s", path);
	error = replay_stream(in, path, outputs, window);
	fclose(in);
	return error;
}

/* The two sentences that someone will paste into an incident's channel. */
#include "report/why_words.h"

#include <inttypes.h>

#include "analysis/tally.h"
#include "analysis/wait_sites.h"

/* Of the working time. */
#define MINOR_PERCENT 10
#define PACE_PERCENT 25
#define FREE_PERCENT 70	   /* spent in no queue */
#define STOPPED_PERCENT 25 /* of a process's life */

struct opening {
	char *headline;
	char *detail;
};

static const char *scale_of(uint64_t part, uint64_t whole)
{
	static const struct {
		unsigned percent;
		const char *word;
	} scale[] = {{100, "All"},
		     {90, "Nearly all"},
		     {55, "Most"},
		     {25, "Much"},
		     {MINOR_PERCENT, "Some"}};

	for (size_t i = 0; i < G_N_ELEMENTS(scale); i++)
		if (reaches(part + whole / 200, scale[i].percent, whole)) /* as it is rounded */
			return scale[i].word;
	return "A little";
}

static char *state_problem(const struct diagnosis *diagnosis, const struct problem *problem)
{
	g_autofree char *loss = why_words_loss(problem_costliest(problem));

	return g_strdup_printf("%s working time (%s) goes to %s.",
			       scale_of(problem->cost_ns, diagnosis->working_ns),
			       why_words_percent(problem->cost_ns, diagnosis->working_ns).text,
			       loss);
}

static struct opening open_on_problem(const struct diagnosis *diagnosis,
				      const struct problem *problem)
{
	const struct finding *finding = problem_costliest(problem);
	uint64_t stuck = MAX(finding->victims.folded, finding->cycle_length);
	struct opening opening = {.detail = why_words_deed(finding)};

	if (finding->kind == FINDING_DEADLOCK) {
		g_autofree char *function = why_words_function(finding->culprits.top[0].frame);

		opening.headline = g_strdup_printf(
			finding->cycle_length ? "Deadlock: %" PRIu64
						" thread%s can never go on, in %s."
					      : "Probably a deadlock: %" PRIu64
						" job%s blocked with no time-out, in %s.",
			stuck, text_plural(stuck), function);
		return opening;
	}
	opening.headline = state_problem(diagnosis, problem);
	return opening;
}

static struct opening open_on_obstacle(const struct diagnosis *diagnosis)
{
	const struct process_report *process =
		diagnosis->obstructed ? diagnosis->obstructed->process : nullptr;
	int pid = process ? process->pid : 0;

	switch (diagnosis->obstacle) {
	case OBSTACLE_STOPPED:
		return (struct opening){
			g_strdup_printf("No verdict: process %d is stopped or frozen.", pid),
			g_strdup("A signal, a debugger or a freezer (docker pause) keeps it from "
				 "running.")};
	case OBSTACLE_UNTRACED_CHILDREN:
		return (struct opening){
			g_strdup_printf("No verdict: process %d leaves the work to its children.",
					pid),
			g_strdup("They were not traced: leave out --no-follow to judge them.")};
	case OBSTACLE_GIL_UNWATCHED:
		return (struct opening){
			g_strdup_printf("No verdict: the GIL of process %d was not watched.", pid),
			g_strdup("Its waits for the GIL, if it had any, are counted as sleep.")};
	case OBSTACLE_HOLDER_UNSEEN:
		return (struct opening){g_strdup("No verdict: threads wait for the GIL, but its "
						 "holder was not seen."),
					g_strdup("`gilscope dump` shows who has it now.")};
	default:
		return (struct opening){g_strdup("No verdict: there was no process to trace."),
					g_strdup("Nothing was measured.")};
	}
}

/* The largest piece of work with a known place, of one thread or of any; nullptr if there is none.
 */
static const struct spending *main_work(const struct diagnosis *diagnosis,
					const struct thread_report *thread)
{
	for (unsigned i = 0; i < diagnosis->time->len + diagnosis->overview->len; i++) {
		unsigned merged = diagnosis->overview->len;
		const struct spending *each = i < merged ? spending_at(diagnosis->overview, i)
							 : spending_at(diagnosis->time, i - merged);

		if (spending_is_own_work(each) && each->role != WAIT_UPSTREAM &&
		    (!thread || each->culprit.thread == thread))
			return each;
	}
	return nullptr;
}

static const struct spending *main_upstream_wait(const struct diagnosis *diagnosis)
{
	for (unsigned i = 0; i < diagnosis->overview->len; i++) {
		const struct spending *each = spending_at(diagnosis->overview, i);

		if (each->upstream &&
		    reaches(each->culprit.ns, MINOR_PERCENT, diagnosis->working_ns))
			return each;
	}
	return nullptr;
}

static struct opening open_on_upstream(const struct spending *wait, const struct spending *work)
{
	g_autofree char *waiter = why_words_function(wait->culprit.frame);
	g_autofree char *worker = why_words_function(work->culprit.frame);
	g_autofree char *place = why_words_place(work->culprit.frame);
	g_autofree char *doing = why_words_spending(work);
	g_autofree char *thread = work->process == wait->process
					  ? why_words_thread(wait->upstream)
					  : g_strdup_printf("process %d", work->process->pid);

	return (struct opening){
		g_strdup_printf("The pace is set by %s: %s waits for it %s of the time.", worker,
				waiter,
				why_words_percent(wait->culprit.ns / MAX(wait->culprit.threads, 1),
						  wait->culprit.thread->wall_ns)
					.text),
		g_strdup_printf("%s keeps %s busy, %s.", place, thread, doing)};
}

/* A wait with no time-out that never ended, in a function that a thread's main loop called. */
static const struct spending *unmoved_wait(const struct diagnosis *diagnosis)
{
	for (unsigned i = 0; i < diagnosis->overview->len; i++) {
		const struct spending *each = spending_at(diagnosis->overview, i);
		const struct profile_row *row = each->rows->pdata[0];
		struct wait_site site = wait_sites_read(diagnosis->origins, each->culprit.stack);

		if (each->activity == SLEEP_LOCK && !(row->tags & IN_TIMED_WAIT) && !row->peer &&
		    site.depth > 1 && site.primitive <= PRIMITIVE_SEMAPHORE)
			return each;
	}
	return nullptr;
}

/* A task that awaits is on no thread, so its time is in no stack. */
#define AWAITS_UNSEEN                                                                              \
	"If requests are slow, they await a peer or an async lock, and such waits are not seen."

static struct opening open_on_spare_loop(const struct diagnosis *diagnosis)
{
	const struct thread_report *loop = diagnosis->spare_loop;
	uint64_t working_ns = waits_working_ns(diagnosis->waits, loop);

	return (struct opening){
		g_strdup_printf("%she event loop has time to spare: it works for %s of the time.",
				diagnosis->problems->len ? "T" : "Nothing contends, and t",
				why_words_percent(working_ns, loop->wall_ns).text),
		g_strdup(AWAITS_UNSEEN)};
}

static struct opening open_on_idleness(const struct diagnosis *diagnosis)
{
	const struct spending *wait = unmoved_wait(diagnosis);
	g_autofree char *place = wait ? why_words_place(wait->culprit.frame) : nullptr;
	g_autofree char *function = wait ? why_words_function(wait->culprit.frame) : nullptr;

	if (wait)
		return (struct opening){
			g_strdup_printf("Almost nothing ran. %" PRIu64
					" thread%s blocked with no time-out, in %s.",
					wait->culprit.threads,
					wait->culprit.threads == 1 ? " is" : "s are", function),
			g_strdup_printf("Unless %s waits for work, it is stuck.", place)};
	return (struct opening){
		g_strdup("Nothing contends: the threads were almost idle."),
		g_strdup(diagnosis->spare_loop
				 ? AWAITS_UNSEEN
				 : "If you expected work, run this again under load.")};
}

static struct opening open_on_pace(const struct diagnosis *diagnosis, const struct spending *work,
				   uint64_t own_ns)
{
	g_autofree char *doing = why_words_spending(work);
	g_autofree char *function = why_words_function(work->culprit.frame);
	g_autofree char *place = why_words_place(work->culprit.frame);
	const char *contention =
		diagnosis->problems->len || !reaches(own_ns, FREE_PERCENT, diagnosis->working_ns)
			? ""
			: "Nothing contends. ";
	struct opening opening = {
		.detail = g_strdup_printf(
			"That is %s of the working time, at %s.%s",
			why_words_percent(work->culprit.ns, diagnosis->working_ns).text, place,
			work->page_faults ? " Reuse memory instead of allocating it afresh." : "")};

	if (diagnosis->saturated_loop)
		opening.headline = g_strdup_printf(
			"The event loop is saturated with short steps, most of all in %s.",
			function);
	else if (reaches(work->culprit.ns, PACE_PERCENT, own_ns))
		opening.headline = g_strdup_printf("%sThe pace is set by %s, in %s.", contention,
						   doing, function);
	else
		opening.headline = g_strdup_printf("%sThe work is spread out, led by %s in %s.",
						   contention, doing, function);
	return opening;
}

static struct opening open_on_work(const struct diagnosis *diagnosis)
{
	const struct spending *wait = main_upstream_wait(diagnosis);
	const struct spending *work = wait ? main_work(diagnosis, wait->upstream) : nullptr;

	if (work)
		return open_on_upstream(wait, work);
	work = main_work(diagnosis, diagnosis->saturated_loop) ?: main_work(diagnosis, nullptr);
	if (!work || diagnosis->almost_idle)
		return open_on_idleness(diagnosis);
	if (diagnosis->spare_loop)
		return open_on_spare_loop(diagnosis);
	return open_on_pace(diagnosis, work, diagnosis->own_ns);
}

static bool is_major(const struct diagnosis *diagnosis, const struct problem *problem)
{
	enum finding_kind kind = problem_costliest(problem)->kind;
	/* A saturated loop limits every request, though it is one thread's time among many. */
	unsigned percent = diagnosis->saturated_loop ? PACE_PERCENT : MINOR_PERCENT;

	return kind == FINDING_DEADLOCK || kind == FINDING_LOOP_BLOCKED ||
	       (reaches(problem->cost_ns, percent, diagnosis->working_ns) &&
		!problem_costliest(problem)->side_effect);
}

/* The costliest major problem, or else the costliest. Never `other`; nullptr if there is none. */
static const struct problem *leading_problem(const struct diagnosis *diagnosis,
					     const struct problem *other)
{
	const struct problem *first = nullptr;

	for (unsigned i = 0; i < diagnosis->problems->len; i++) {
		const struct problem *problem = diagnosis_problem(diagnosis, i);

		if (problem == other)
			continue;
		if (is_major(diagnosis, problem))
			return problem;
		first = first ?: problem;
	}
	return first;
}

static char *state_lesser_problem(const struct diagnosis *diagnosis, const struct problem *problem)
{
	g_autofree char *victim = why_words_function(problem_costliest(problem)->victim.frame);

	if (!problem_costliest(problem)->side_effect)
		return state_problem(diagnosis, problem);
	return g_strdup_printf("It also keeps %s, in the background, waiting for the GIL.", victim);
}

/* Nothing in the service can cure its neighbours, so the second sentence is about the service. */
static char *beside_neighbours(const struct diagnosis *diagnosis, const struct problem *starvation)
{
	const struct problem *next = leading_problem(diagnosis, starvation);
	g_autofree char *loss = next ? why_words_loss(problem_costliest(next)) : nullptr;
	struct opening work;
	char *text;

	if (next && !problem_costliest(next)->side_effect)
		return g_strdup_printf("Other programs take it. Another %s goes to %s.",
				       why_words_percent(next->cost_ns, diagnosis->working_ns).text,
				       loss);
	work = open_on_work(diagnosis);
	text = g_strconcat("Other programs take it. ", work.headline, nullptr);
	g_free(work.headline);
	g_free(work.detail);
	return text;
}

static struct opening with_detail(struct opening opening, char *detail)
{
	g_free(opening.detail);
	return (struct opening){opening.headline, detail};
}

static struct opening open_on_running(const struct diagnosis *diagnosis)
{
	const struct problem *problem = leading_problem(diagnosis, nullptr);

	if (!problem)
		return diagnosis->obstacle ? open_on_obstacle(diagnosis) : open_on_work(diagnosis);
	if (diagnosis->obstacle == OBSTACLE_GIL_UNWATCHED)
		return with_detail(
			open_on_problem(diagnosis, problem),
			g_strdup_printf(
				"No verdict on the GIL of process %d, which was not watched.",
				diagnosis->obstructed->process->pid));
	if (diagnosis->obstacle && !is_major(diagnosis, problem))
		return open_on_obstacle(diagnosis);
	if (!is_major(diagnosis, problem))
		return with_detail(open_on_work(diagnosis),
				   state_lesser_problem(diagnosis, problem));
	if (problem_costliest(problem)->cause == CAUSE_NEIGHBOURS)
		return with_detail(open_on_problem(diagnosis, problem),
				   beside_neighbours(diagnosis, problem));
	return open_on_problem(diagnosis, problem);
}

static struct opening open_on(const struct diagnosis *diagnosis)
{
	const struct process_summary *stopped = diagnosis->stopped;
	struct opening opening;

	if (diagnosis->obstacle == OBSTACLE_STOPPED)
		return open_on_obstacle(diagnosis);
	opening = open_on_running(diagnosis);
	if (!stopped || !reaches(stopped->stopped_ns, STOPPED_PERCENT, stopped->life_ns))
		return opening;
	g_free(opening.detail);
	return (struct opening){g_strdup_printf("Process %d was stopped or frozen for %s of %s.",
						stopped->process->pid,
						text_duration(stopped->stopped_ns).text,
						text_duration(stopped->life_ns).text),
				opening.headline};
}

char *why_words_upstream(const struct diagnosis *diagnosis)
{
	const struct spending *wait = main_upstream_wait(diagnosis);
	const struct spending *work = wait ? main_work(diagnosis, wait->upstream) : nullptr;
	struct opening opening = work ? open_on_upstream(wait, work) : (struct opening){};

	g_free(opening.detail);
	return opening.headline;
}

char *why_words_headline(const struct diagnosis *diagnosis)
{
	struct opening opening = open_on(diagnosis);

	g_free(opening.detail);
	return opening.headline;
}

char *why_words_detail(const struct diagnosis *diagnosis)
{
	struct opening opening = open_on(diagnosis);

	g_free(opening.headline);
	return opening.detail;
}

char *why_words_verdict(const struct diagnosis *diagnosis)
{
	struct opening opening = open_on(diagnosis);
	g_autofree char *headline = opening.headline, *detail = opening.detail;

	return g_strjoin(" ", headline, detail, nullptr);
}

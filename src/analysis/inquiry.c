#include "analysis/inquiry.h"

#include "model/sums.h"

struct finding *inquiry_report(const struct inquiry *inquiry, enum finding_kind kind,
			       uint64_t cost_ns, GPtrArray *culprit_rows, GPtrArray *victim_rows)
{
	const struct context *context = inquiry->context;
	g_autoptr(GHashTable) victims = g_hash_table_new(nullptr, nullptr);
	struct finding finding = {
		.kind = kind,
		.process = inquiry->summary->process,
		.cost_ns = cost_ns,
		.culprits = culprits_rank(context->origins, culprit_rows),
		.victim = culprits_rank(context->origins, victim_rows).top[0],
		.life_ns = inquiry->summary->life_ns,
		.culprit_rows = g_ptr_array_ref(culprit_rows),
		.victim_rows = g_ptr_array_ref(victim_rows),
	};

	for (unsigned i = 0; i < victim_rows->len; i++) {
		const struct profile_row *row = victim_rows->pdata[i];

		finding.count += row->count;
		if (g_hash_table_add(victims, (void *)row->thread))
			sums_add_thread(&finding.victims, row->thread);
	}
	g_array_append_val(context->findings, finding);
	return &g_array_index(context->findings, struct finding, context->findings->len - 1);
}

void inquiry_claim(const struct inquiry *inquiry, const GPtrArray *rows)
{
	for (unsigned i = 0; i < rows->len; i++)
		g_hash_table_add(inquiry->context->claimed, rows->pdata[i]);
}

bool inquiry_is_claimed(const struct inquiry *inquiry, const struct profile_row *row)
{
	return g_hash_table_contains(inquiry->context->claimed, row);
}

const GPtrArray *inquiry_rows_of(const struct inquiry *inquiry, const struct thread_report *thread)
{
	return lists_at(inquiry->context->rows_by_thread, thread);
}

const struct thread_report *inquiry_holder_of(const struct inquiry *inquiry,
					      const struct thread_report *thread)
{
	if (!thread->blocked.holder)
		return nullptr;
	return g_hash_table_lookup(inquiry->context->threads_by_key, &thread->blocked.holder);
}

uint64_t inquiry_sum(const GPtrArray *rows)
{
	uint64_t ns = 0;

	for (unsigned i = 0; i < rows->len; i++)
		ns += ((const struct profile_row *)rows->pdata[i])->ns;
	return ns;
}

static bool is_own(enum thread_state state, enum activity activity)
{
	return state == STATE_ON_CPU || (state == STATE_SLEEP && activity != SLEEP_STOPPED);
}

uint64_t inquiry_own_ns(const GPtrArray *rows)
{
	uint64_t ns = 0;

	for (unsigned i = 0; i < rows->len; i++) {
		const struct profile_row *row = rows->pdata[i];

		ns += is_own(row->state, row->activity) ? row->ns : 0;
	}
	return ns;
}

uint64_t inquiry_work_ns(const struct inquiry *inquiry, const GPtrArray *rows)
{
	uint64_t ns = 0;

	for (unsigned i = 0; i < rows->len; i++) {
		const struct profile_row *row = rows->pdata[i];
		enum wait_role role = waits_role(inquiry->context->waits, row);

		if (is_own(row->state, row->activity) && role != WAIT_IDLE &&
		    role != WAIT_CONTENDED)
			ns += row->ns;
	}
	return ns;
}

struct meanwhile inquiry_meanwhile(const struct inquiry *inquiry, const GPtrArray *rows)
{
	g_autoptr(GArray) spendings =
		spending_sum(inquiry->context->origins, inquiry->context->waits, rows, true);

	for (unsigned i = 0; i < spendings->len; i++) {
		const struct spending *each = spending_at(spendings, i);

		if (is_own(each->state, each->activity))
			return (struct meanwhile){each->state, each->activity, each->resource,
						  true};
	}
	return (struct meanwhile){};
}

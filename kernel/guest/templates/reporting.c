
/* Only BPF programs use the global functions. */
#pragma GCC diagnostic ignored "-Wmissing-declarations"
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

static struct jitcheck_request request;
static struct jitcheck_log reports;
static struct bpf_prog *program;
static bool is_paused;
static DECLARE_COMPLETION(stopped);
static DECLARE_COMPLETION(resumed);

/* The first word says who has seen the others. */
static u64 report(const u64 *seen, u64 count)
{
	u64 *entry = reports.words + reports.size / sizeof(u64);

	if (reports.size + count * sizeof(u64) <= sizeof(reports.words)) {
		memcpy(entry, seen, count * sizeof(u64));
		entry[0] |= count << 32;
		reports.size += count * sizeof(u64);
	}
	if (request.pauses && seen[0] == request.pause_in) {
		request.pauses = false;
		is_paused = true;
		complete(&stopped);
		wait_for_completion(&resumed);
	}
	return seen[0] < ARRAY_SIZE(request.answers) ? request.answers[seen[0]] : 0;
}

__used noinline u64 jitcheck_report(void *seen, u32 seen__sz)
{
	return seen__sz < sizeof(u64) ? 0 : report(seen, seen__sz / sizeof(u64));
}

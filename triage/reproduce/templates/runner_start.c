#include <test_progs.h>
#include <sys/syscall.h>
#include "../test_kmods/bpf_test_jitcheck.h"
#include "jitcheck.skel.h"

struct expected {
	__u64 value, mask;
	const char *what;
};

#define ENTRY(reporter, words, who) { (__u64)(words) << 32 | (reporter), ~0ULL, who }
#define SEND(request) ASSERT_EQ(write(module, &(request), sizeof(request)), sizeof(request), #request)
#define CHECK_LOG(entries) check_log(module, entries, ARRAY_SIZE(entries))

static void check_log(int module, const struct expected *expected, size_t count)
{
	static struct jitcheck_log log;
	size_t i;

	memset(&log, 0, sizeof(log));
	if (!ASSERT_GT(read(module, &log, sizeof(log)), 0, "read log"))
		return;
	for (i = 0; i < count; i++) {
		if (!ASSERT_EQ(log.words[i] & expected[i].mask, expected[i].value, expected[i].what))
			return;
	}
}

/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _BPF_TEST_JITCHECK_H
#define _BPF_TEST_JITCHECK_H

#include <linux/types.h>

enum { JITCHECK_CALL, JITCHECK_RESUME, JITCHECK_MOVE_AWAY, JITCHECK_START_RACE, JITCHECK_END_RACE };

/* Who reports. The programs of links are numbered from 0. */
enum {
	JITCHECK_ORIGINAL = @ORIGINAL@,
	JITCHECK_CALLING_PROGRAM,
	JITCHECK_LAST_TAIL_CALLED,
	JITCHECK_CALLING_FUNCTION,
	JITCHECK_CALLED_KFUNC,
};

/* It is written to @MODULE_FILE@. */
struct jitcheck_request {
	__u64 command;
	__u64 target;
	__u64 program;	/* the descriptor of one to run in place of a target */
	__u64 pauses, pause_in;
	__u64 arguments[@ARGUMENT_COUNT@];
	__u64 result[2];	/* of the original */
	__u64 answers[@LINK_COUNT@];	/* for the report of each link's program */
};

/* It is read from there. Each entry starts with its number of words << 32 | who reports. */
struct jitcheck_log {
	__u64 size;	/* in bytes */
	__u64 words[@LOG_SIZE@];
};

#endif

/* The script that jitcheck writes and the guest's one process runs. Both are little-endian LP64. */
#pragma once

#define JITCHECK_SCRIPT_ADDRESS 0x10000000UL

/* Beside the numbers of system calls. */
#define JITCHECK_COPY (-1)       /* to, from, size */
#define JITCHECK_PRINT (-2)      /* from, size; or from, 0, the address of a 32-bit size */
#define JITCHECK_PRINT_TEXT (-3) /* the end of the string at that address; then empties it */
#define JITCHECK_START_JOB (-4)  /* forgets a failed call */

/* After a call has failed, only these run: */
#define JITCHECK_ALSO_AFTER_FAILURE 1
#define JITCHECK_ONLY_AFTER_FAILURE 2

struct jitcheck_step {
  int action;
  int when;
  unsigned long arguments[6];
};

/* At the start of the script. */
struct jitcheck_script {
  unsigned long steps;
  unsigned long count;
};

/* What passes between the hosted lib/test_bpf.c and the C++ side. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

struct jitcheck_test_program {
  unsigned long slots;
  unsigned long slot_count;
  unsigned long stack_depth;
  unsigned long classic;
};

struct jitcheck_test_input {
  unsigned long context; /* 0 for none */
  unsigned long result;
  unsigned long runs_into_context; /* if not 0, the result is there after that many runs */
};

/* The tail-call tests come after the others. */
unsigned int jitcheck_test_count(void);
unsigned int jitcheck_first_tail_call_test(void);
const char* jitcheck_test_name(unsigned int test);

/* Does what the module does before a run. Returns 0, an error, or 1 if a classic program is
 * rightly refused. A tail-call test also gives the address of its program array. */
int jitcheck_test_prepare(unsigned int test, unsigned long* array);
void jitcheck_test_describe(unsigned int test, struct jitcheck_test_program* program);
/* 0 past the last. */
int jitcheck_test_get_input(unsigned int test, unsigned int index,
                            struct jitcheck_test_input* input);

/* Calls the function of the kernel that a call with this immediate does. */
unsigned long jitcheck_test_call(int imm, const unsigned long* arguments);

#ifdef __cplusplus
}
#endif

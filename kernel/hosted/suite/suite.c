// Hosts the tree's lib/test_bpf.c, up to the point at which it would run a program.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "suite.h"

#include <lib/test_bpf.c>

#include "memory.c"
#include "services.c"
// NOLINTEND(bugprone-suspicious-include)

struct jitcheck_machine glue_machine;
struct jitcheck_function* glue_current;

static struct bpf_prog* prepared;

struct bpf_prog* jitcheck_stub_bpf_prog_alloc(unsigned int size) {
  struct bpf_prog* prog = jitcheck_host_allocate(size, true);
  prog->aux = jitcheck_host_allocate(sizeof(*prog->aux), true);
  return prog;
}

// Its caller copies the instructions in.
struct bpf_prog* jitcheck_stub_bpf_prog_realloc(struct bpf_prog* old, unsigned int size) {
  return __builtin_memcpy(jitcheck_host_allocate(size, true), old, sizeof(*old));
}

struct bpf_prog* jitcheck_stub_bpf_prog_select_runtime(struct bpf_prog* prog, int* error) {
  *error = 0;
  return prog;
}

RETURNS_ZERO(__bpf_prog_free)
RETURNS_ZERO(bpf_prog_free)
RETURNS_ZERO(bpf_user_rnd_init_once)

RETURNS_ZERO(__bpf_call_base)

void* jitcheck_stub_kmemdup_array(const void* from, size_t count, size_t size) {
  return __builtin_memcpy(jitcheck_host_allocate(count * size, false), from, count * size);
}

void* jitcheck_stub_kmemdup(const void* from, size_t size) {
  return jitcheck_stub_kmemdup_array(from, 1, size);
}

struct sk_buff* jitcheck_stub___alloc_skb(unsigned int size) {
  struct sk_buff* skb = jitcheck_host_allocate(sizeof(*skb), true);
  skb->head = skb->data = jitcheck_host_allocate(size + sizeof(struct skb_shared_info), true);
  skb->end = size;
  return skb;
}

// A packet here has no fragments, so what its head lacks is not there.
int jitcheck_stub_skb_copy_bits(const struct sk_buff* skb, int offset, void* to, int size) {
  if (offset < 0 || offset > (int)skb->len - size) return -EFAULT;
  __builtin_memcpy(to, skb->data + offset, size);
  return 0;
}

unsigned int jitcheck_first_tail_call_test(void) { return ARRAY_SIZE(tests); }

#ifdef TAIL_CALL_MARKER
static struct bpf_array* tail_programs;

static struct tail_call_test* tail_test(unsigned int test) {
  return &tail_call_tests[test - ARRAY_SIZE(tests)];
}

unsigned int jitcheck_test_count(void) { return ARRAY_SIZE(tests) + ARRAY_SIZE(tail_call_tests); }

// The module drops a call of a function that is as far away as a hosted one.
static void describe_tail_test(unsigned int test, struct jitcheck_test_program* program) {
  struct bpf_prog* prog = tail_programs->ptrs[test - ARRAY_SIZE(tests)];
  for (unsigned int i = 0; i < prog->len; i++) {
    if (tail_test(test)->insns[i].code == (BPF_JMP | BPF_CALL))
      prog->insnsi[i] = BPF_RAW_INSN(BPF_JMP | BPF_CALL, 0, 0, 0, 0);
  }
  *program = (struct jitcheck_test_program){(unsigned long)prog->insnsi, prog->len,
                                            prog->aux->stack_depth};
}
#else
unsigned int jitcheck_test_count(void) { return ARRAY_SIZE(tests); }
#endif

const char* jitcheck_test_name(unsigned int test) {
#ifdef TAIL_CALL_MARKER
  if (test >= ARRAY_SIZE(tests)) return tail_test(test)->descr;
#endif
  return tests[test].descr;
}

int jitcheck_test_prepare(unsigned int test, unsigned long* array) {
  int error = 0;
#ifdef TAIL_CALL_MARKER
  if (test >= ARRAY_SIZE(tests)) {
    error = prepare_tail_call_tests(&tail_programs);
    *array = (unsigned long)tail_programs;
    return error;
  }
#endif
  if (tests[test].fill_helper && tests[test].fill_helper(&tests[test]) < 0) return -EINVAL;
  prepared = generate_filter((int)test, &error);
  return prepared || error ? error : 1;
}

void jitcheck_test_describe(unsigned int test, struct jitcheck_test_program* program) {
#ifdef TAIL_CALL_MARKER
  if (test >= ARRAY_SIZE(tests)) return describe_tail_test(test, program);
#endif
  *program = (struct jitcheck_test_program){(unsigned long)prepared->insnsi, prepared->len,
                                            prepared->aux->stack_depth,
                                            (tests[test].aux & TEST_TYPE_MASK) == CLASSIC};
}

int jitcheck_test_get_input(unsigned int test, unsigned int index,
                            struct jitcheck_test_input* input) {
#ifdef TAIL_CALL_MARKER
  if (test >= ARRAY_SIZE(tests)) {
    input->result = (u32)tail_test(test)->result;
#ifdef FLAG_NEED_STATE
    if (tail_test(test)->flags & FLAG_NEED_STATE)
      input->context = (unsigned long)jitcheck_host_allocate(sizeof(int), true);
    if (tail_test(test)->flags & FLAG_RESULT_IN_STATE) input->runs_into_context = MAX_TESTRUNS;
#endif
    return index == 0;
  }
#endif
  if (index >= MAX_SUBTESTS ||
      (index > 0 && !tests[test].test[index].data_size && !tests[test].test[index].result))
    return 0;
  input->context = (unsigned long)generate_test_data(&tests[test], (int)index);
  input->result = tests[test].test[index].result;
  return 1;
}

// An immediate keeps only the low half of a hosted function's address.
unsigned long jitcheck_test_call(int imm, const unsigned long* arguments) {
  const unsigned long near = (unsigned long)jitcheck_test_call;
  const u32 low = (u32)((unsigned long)__bpf_call_base + imm);
  u64 (*function)(u64, u64, u64, u64, u64) = (void*)(near + (s32)(low - (u32)near));
  return function(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
}

// Stands for kernel/trace/bpf_trace.c, which needs perf events and tracepoints, and so another
// configuration. The verifier inlines the helpers that it offers here.
#include <linux/bpf_verifier.h>
#include <linux/btf_ids.h>

#include "kernel.h"

// A call of it only has to be told from calls of other functions.
static u64 current_task(u64 r1, u64 r2, u64 r3, u64 r4, u64 r5) { return 0; }

// NOLINTNEXTLINE(readability-identifier-naming): the kernel names it
const struct bpf_func_proto bpf_get_current_task_proto = {
    .func = current_task, .gpl_only = true, .ret_type = RET_INTEGER};

#ifdef HAVE_ARG_PTR_TO_LONG
#define RESULT_IN(argument) .argument##_type = ARG_PTR_TO_LONG
#else
#define RESULT_IN(argument)                                                            \
  .argument##_type = ARG_PTR_TO_FIXED_SIZE_MEM | MEM_UNINIT | MEM_WRITE | MEM_ALIGNED, \
  .argument##_size = sizeof(u64)
#endif

// The verifier offers no helper that lacks a function.
static u64 always_inlined(u64 r1, u64 r2, u64 r3, u64 r4, u64 r5) { return 1; }

static const struct bpf_func_proto* tracing_helper(enum bpf_func_id id,
                                                   const struct bpf_prog* prog) {
  static const struct bpf_func_proto of_context = {
      .func = always_inlined, .ret_type = RET_INTEGER, .arg1_type = ARG_PTR_TO_CTX};
  static const struct bpf_func_proto argument = {.func = always_inlined,
                                                 .ret_type = RET_INTEGER,
                                                 .arg1_type = ARG_PTR_TO_CTX,
                                                 .arg2_type = ARG_ANYTHING,
                                                 RESULT_IN(arg3)};
  static const struct bpf_func_proto result = {.func = always_inlined,
                                               .ret_type = RET_INTEGER,
                                               .arg1_type = ARG_PTR_TO_CTX,
                                               RESULT_IN(arg2)};
  switch (id) {
    case BPF_FUNC_get_func_ip:
    case BPF_FUNC_get_func_arg_cnt: return &of_context;
    case BPF_FUNC_get_func_arg: return &argument;
    case BPF_FUNC_get_func_ret: return &result;
    default: return xdp_verifier_ops.get_func_proto(id, prog);
  }
}

const struct bpf_verifier_ops tracing_verifier_ops = {
    .get_func_proto = tracing_helper, .is_valid_access = bpf_tracing_btf_ctx_access};
const struct bpf_prog_ops tracing_prog_ops;

#ifdef HAVE_bpf_jit_supports_fsession
// NOLINTBEGIN(readability-identifier-naming): the verifier inlines these, and finds them by name
__used noinline bool bpf_session_is_return(void* ctx) { return false; }
__used noinline __u64* bpf_session_cookie(void* ctx) { return NULL; }

BTF_KFUNCS_START(session_ids)
BTF_ID_FLAGS(func, bpf_session_is_return)
BTF_ID_FLAGS(func, bpf_session_cookie)
BTF_KFUNCS_END(session_ids)

static int __init add_session_kfuncs(void) {
  static const struct btf_kfunc_id_set set = {.set = &session_ids};
  return register_btf_kfunc_id_set(BPF_PROG_TYPE_TRACING, &set);
}
late_initcall(add_session_kfuncs);
// NOLINTEND(readability-identifier-naming)
#endif

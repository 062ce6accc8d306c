// What the verifier knows of the kfuncs that a program calls: their addresses and their types.
#include "glue.h"

#ifdef BPF_PSEUDO_KFUNC_CALL
static void fill_model(struct btf_func_model* model, const struct jitcheck_kfunc* kfunc) {
  model->ret_size = kfunc->result.size;
  model->nr_args = kfunc->argument_count;
#ifdef BTF_FMODEL_SIGNED_ARG
  model->ret_flags = glue_flags_of(&kfunc->result);
#endif
  const unsigned int room = sizeof(model->arg_size),
                     given = sizeof(kfunc->arguments) / sizeof(kfunc->arguments[0]);
  for (unsigned int i = 0; i < (room < given ? room : given); i++) {
    model->arg_size[i] = kfunc->arguments[i].size;
#ifdef BTF_FMODEL_SIGNED_ARG
    model->arg_flags[i] = glue_flags_of(&kfunc->arguments[i]);
#endif
  }
}

EXACT const struct btf_func_model* jitcheck_stub_bpf_jit_find_kfunc_model(
    const void* prog, const struct bpf_insn* call) {
  static struct btf_func_model model;
  for (unsigned int i = 0; i < glue_current->kfunc_count; i++) {
    if (glue_current->kfuncs[i].imm != call->imm) continue;
    fill_model(&model, &glue_current->kfuncs[i]);
    return &model;
  }
  return NULL;
}

int jitcheck_stub_bpf_get_kfunc_addr(const void* prog, s32 distance, u8** address) {
  *address = (u8*)__bpf_call_base + distance;
  return 0;
}
#endif

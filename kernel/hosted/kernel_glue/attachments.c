// Tells the host what the tree's trampolines are to do.
#include "kernel.h"

#ifdef HAVE_bpf_tramp_link
void jitcheck_describe_attachments(struct jitcheck_attachment_facts* facts) {
  facts->link_limit = BPF_MAX_TRAMP_LINKS;
  facts->context_size = sizeof(struct bpf_tramp_run_ctx);
  facts->cookie_offset = offsetof(struct bpf_tramp_run_ctx, bpf_cookie);
  facts->saved_context_offset = offsetof(struct bpf_tramp_run_ctx, saved_run_ctx);
#ifdef HAVE_ip_after_call
  facts->drops_exits = true;
#endif
  facts->operation_hash = GLUE_OPERATION_HASH;
  facts->hold = (unsigned long)__bpf_tramp_enter;
  facts->release = (unsigned long)__bpf_tramp_exit;
  glue_describe_operations(facts);
}

void jitcheck_describe_attachable(int descriptor, struct jitcheck_attachable* attachable) {
  const struct bpf_prog* prog = glue_object_of(descriptor);
  attachable->prog = (unsigned long)prog;
#ifdef HAVE_bpf_trampoline_enter
  attachable->enter = (unsigned long)bpf_trampoline_enter(prog);
  attachable->exit = (unsigned long)bpf_trampoline_exit(prog);
#else
  attachable->enter =
      (unsigned long)(prog->aux->sleepable ? __bpf_prog_enter_sleepable : __bpf_prog_enter);
  attachable->exit =
      (unsigned long)(prog->aux->sleepable ? __bpf_prog_exit_sleepable : __bpf_prog_exit);
#endif
}

#endif

void jitcheck_before_arch_prepare_bpf_trampoline(const void* description, const void* code) {
  jitcheck_host_note_trampoline(description, code);
}

// Newer verifiers go by the function's name.
bool jitcheck_stub_within_error_injection_list(void) { return true; }

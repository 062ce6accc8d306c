// Stands where kernel/bpf/trampoline.c does, for the prover. It is compiled apart from the rest of
// the glue, so that a tree whose trampolines have changed beyond it loses only these proofs.
#include "glue.h"

#ifdef HAVE_bpf_tramp_node
typedef struct bpf_tramp_nodes link_list;
#else
typedef struct bpf_tramp_links link_list;
#endif

enum { kind_fentry, kind_fexit, kind_fmod_ret, kind_fsession, kind_struct_ops };

static const struct jitcheck_trampoline* request;

static const struct jitcheck_link* link_of(const struct bpf_prog* prog) {
  return &request->links[prog->len];
}

void* jitcheck_stub_bpf_trampoline_enter(const struct bpf_prog* prog) {
  return (void*)link_of(prog)->enter;
}
void* jitcheck_stub_bpf_trampoline_exit(const struct bpf_prog* prog) {
  return (void*)link_of(prog)->exit;
}

u64 jitcheck_stub_bpf_tramp_arena_base(void) {
  bool has_arena = false;
  for (unsigned int i = 0; i < request->argument_count; i++)
    has_arena |= request->arguments[i].is_arena;
  return has_arena ? glue_machine.kernel_arena : 0;
}

unsigned long jitcheck_prove_object_size(void) {
  return sizeof(struct bpf_tramp_image) + sizeof(struct bpf_prog);
}

static void describe_signature(struct btf_func_model* model) {
  model->ret_size = request->result_size;
  model->nr_args = request->argument_count;
  for (unsigned int i = 0; i < request->argument_count; i++) {
    model->arg_size[i] = request->arguments[i].size;
    model->arg_flags[i] = glue_flags_of(&request->arguments[i]);
#ifdef BTF_FMODEL_STRUCT_ARG
    model->arg_flags[i] |= request->is_struct[i] * BTF_FMODEL_STRUCT_ARG;
#endif
  }
}

static void add_to(link_list* list, const struct jitcheck_link* given) {
  struct bpf_tramp_link* link = jitcheck_host_allocate(sizeof(*link), true);
  link->link.type =
      given->kind == kind_struct_ops ? BPF_LINK_TYPE_STRUCT_OPS : BPF_LINK_TYPE_TRACING;
  link->link.prog = (void*)given->prog;
#ifdef HAVE_bpf_tramp_node
  link->node.link = &link->link;
  link->node.cookie = given->cookie;
  list->nodes[list->nr_nodes++] = &link->node;
#else
  link->cookie = given->cookie;
  list->links[list->nr_links++] = link;
#endif
}

// Returns the flags that these links need.
static u32 list_links(link_list* lists) {
  u32 flags = BPF_TRAMP_F_RESTORE_REGS;
  for (unsigned int i = request->link_count; i-- > 0;) {
    const struct jitcheck_link* link = &request->links[i];
    struct bpf_prog* prog = (void*)link->prog;
    prog->aux = jitcheck_host_allocate(sizeof(*prog->aux), true);
    prog->len = i;
    prog->jited = 1;
    prog->bpf_func = (void*)link->entry;
#ifdef HAVE_bpf_jit_supports_fsession
    prog->call_session_cookie = link->kind == kind_fsession;
    if (link->kind == kind_fsession) prog->expected_attach_type = BPF_TRACE_FSESSION;
#endif
    if (link->kind == kind_fmod_ret) add_to(&lists[BPF_TRAMP_MODIFY_RETURN], link);
    if (link->kind == kind_fexit || link->kind == kind_fsession)
      add_to(&lists[BPF_TRAMP_FEXIT], link);
    if (link->kind != kind_fmod_ret && link->kind != kind_fexit)
      add_to(&lists[BPF_TRAMP_FENTRY], link);
    if (link->kind != kind_fentry) flags = BPF_TRAMP_F_CALL_ORIG | BPF_TRAMP_F_SKIP_FRAME;
  }
  if (request->links[0].kind != kind_struct_ops)
    return flags | (request->stores_address ? BPF_TRAMP_F_IP_ARG : 0);
  flags = request->result_size ? BPF_TRAMP_F_RET_FENTRY_RET : 0;
#ifdef BPF_TRAMP_F_INDIRECT
  flags |= BPF_TRAMP_F_INDIRECT;
#endif
  return flags;
}

long jitcheck_prove_trampoline(struct jitcheck_trampoline* trampoline) {
  request = trampoline;
  struct btf_func_model model = {};
  link_list* lists = jitcheck_host_allocate(BPF_TRAMP_MAX * sizeof(*lists), true);
  describe_signature(&model);
  const u32 flags = list_links(lists);
  void* target = (void*)trampoline->target;
#ifdef HAVE_arch_bpf_trampoline_size
  const long size = arch_bpf_trampoline_size(&model, flags, lists, target);
  if (size < 0) return size;
#else
  // The kernel gives it a page, which would take long to fill.
  const long size = 512 + (256 * (long)trampoline->link_count);
#endif
  u8* image = jitcheck_host_allocate_text(size, true);
  trampoline->image = (unsigned long)image;
  trampoline->entry =
      trampoline->image + (JITCHECK_KCFI && trampoline->links[0].kind == kind_struct_ops ? 4 : 0);
  trampoline->hold = (unsigned long)__bpf_tramp_enter;
  trampoline->release = (unsigned long)__bpf_tramp_exit;
  trampoline->cookie_offset = offsetof(struct bpf_tramp_run_ctx, bpf_cookie);
#ifndef HAVE_bpf_trampoline_enter
  for (unsigned int i = 0; i < trampoline->link_count; i++) {
    trampoline->links[i].enter = (unsigned long)__bpf_prog_enter;
    trampoline->links[i].exit = (unsigned long)__bpf_prog_exit;
  }
#endif
  return arch_prepare_bpf_trampoline((void*)trampoline->description, image, image + size, &model,
                                     flags, lists, target);
}

static unsigned long poked_entry, poked_length;

static bool look_up(unsigned long place, unsigned long* size, unsigned long* offset) {
  *size = poked_length;
  *offset = place - poked_entry;
  return true;
}

// Its name and the type of its result differ between trees.
#define SYMBOL_LOOKUP(name)                                                                        \
  typeof(name(0, NULL, NULL, NULL)) jitcheck_stub_##name(unsigned long place, unsigned long* size, \
                                                         unsigned long* offset) {                  \
    return (typeof(name(0, NULL, NULL, NULL)))(unsigned long)look_up(place, size, offset);         \
  }
#ifdef HAVE___bpf_address_lookup
SYMBOL_LOOKUP(__bpf_address_lookup)
#else
SYMBOL_LOOKUP(bpf_address_lookup)
#endif

int jitcheck_stub_aarch64_insn_read(const u32* text, u32* word) {
  *word = *text;
  return 0;
}

#define TEXT_WRITER(name, type)                      \
  int jitcheck_stub_##name(type* text, type value) { \
    *text = value;                                   \
    return 0;                                        \
  }
TEXT_WRITER(aarch64_insn_write, u32)
TEXT_WRITER(aarch64_insn_patch_text_nosync, u32)
TEXT_WRITER(aarch64_insn_write_literal_u64, u64)

int jitcheck_stub_aarch64_insn_patch_text(u32** places, const u32* words, int count) {
  for (int i = 0; i < count; i++) *places[i] = words[i];
  return 0;
}

int jitcheck_stub_set_memory_rw(void) { return 0; }
int jitcheck_stub_set_memory_ro(void) { return 0; }

long jitcheck_prove_poke(unsigned long entry, unsigned long length, unsigned long place,
                         int is_call, unsigned long old_target, unsigned long new_target) {
  const enum bpf_text_poke_type type = is_call ? BPF_MOD_CALL : BPF_MOD_JUMP;
  poked_entry = entry;
  poked_length = length;
#ifdef HAVE_BPF_MOD_NOP
  return bpf_arch_text_poke((void*)place, old_target ? type : BPF_MOD_NOP,
                            new_target ? type : BPF_MOD_NOP, (void*)old_target, (void*)new_target);
#else
  return bpf_arch_text_poke((void*)place, type, (void*)old_target, (void*)new_target);
#endif
}

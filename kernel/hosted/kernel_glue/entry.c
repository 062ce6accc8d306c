// Boots the hosted kernel, and enters its bpf(2).
#include <asm/ptrace.h>
#include <linux/btf.h>
#include <linux/init.h>

#include "kernel.h"

struct jitcheck_loader glue_loader;

// NOLINTBEGIN(readability-identifier-naming): the kernel and the linker name these
long __arm64_sys_bpf(const struct pt_regs* registers);
extern initcall_t __start_jitcheck_initcalls[], __stop_jitcheck_initcalls[];
// NOLINTEND(readability-identifier-naming)

int jitcheck_parse_btf(void) {
  const struct btf* btf = bpf_get_btf_vmlinux();
  return btf ? PTR_ERR_OR_ZERO(btf) : -ENOENT;
}

int jitcheck_run_initcall(unsigned int index) {
  if (__start_jitcheck_initcalls + index >= __stop_jitcheck_initcalls) return 0;
  __start_jitcheck_initcalls[index]();
  return 1;
}

void jitcheck_set_loader(const struct jitcheck_loader* chosen) {
  glue_loader = *chosen;
  nr_cpu_ids = chosen->cpu_count;
  bpf_jit_harden = glue_machine.blinding ? 2 : 0;
}

unsigned long jitcheck_page_size(void) { return PAGE_SIZE; }

long jitcheck_bpf(int command, unsigned long attributes, unsigned long size, unsigned long place) {
  const enum bpf_map_type type = ((const union bpf_attr*)attributes)->map_type;
  const bool is_per_cpu = type == BPF_MAP_TYPE_PERCPU_ARRAY;
  glue_per_cpu_values = place;
  glue_map_address = is_per_cpu ? 0 : place;
  if (place && type == BPF_MAP_TYPE_ARRAY) glue_map_address -= offsetof(struct bpf_array, value);
  if (command == BPF_PROG_LOAD) glue_start_load();
  struct pt_regs registers = {.orig_x0 = command};
  registers.regs[0] = command;
  registers.regs[1] = attributes;
  registers.regs[2] = size;
  return __arm64_sys_bpf(&registers);
}

static const struct bpf_verifier_ops* ops_for(enum bpf_prog_type type) {
  switch (type) {
    case BPF_PROG_TYPE_SOCKET_FILTER: return &sk_filter_verifier_ops;
    case BPF_PROG_TYPE_XDP: return &xdp_verifier_ops;
    case BPF_PROG_TYPE_TRACING: return &tracing_verifier_ops;
    default: return &tc_cls_act_verifier_ops;
  }
}

void jitcheck_find_helper(const void* attributes, unsigned int id, unsigned long functions[2]) {
  static struct bpf_prog_aux aux;
  const union bpf_attr* load = attributes;
  const struct bpf_prog prog = {
      .type = load->prog_type, .expected_attach_type = load->expected_attach_type, .aux = &aux};
  const struct bpf_func_proto* helper = ops_for(prog.type)->get_func_proto(id, &prog);
  functions[0] = helper ? (unsigned long)helper->func : 0;
  switch (id) {
    case BPF_FUNC_map_lookup_elem:
      functions[1] = (unsigned long)array_map_ops.map_lookup_elem;
      break;
    case BPF_FUNC_map_update_elem:
      functions[1] = (unsigned long)array_map_ops.map_update_elem;
      break;
    case BPF_FUNC_map_delete_elem:
      functions[1] = (unsigned long)array_map_ops.map_delete_elem;
      break;
    default: functions[1] = 0;
  }
}

unsigned long jitcheck_stub_kallsyms_lookup_name(const char* name) {
  return jitcheck_host_symbol_address(name);
}

const char* jitcheck_stub_kallsyms_lookup(unsigned long address) {
  return glue_name_of_stub(address);
}

// A kernel takes its own BTF for sorted by name, which pahole alone does not make it.
void jitcheck_stub_btf_check_sorted(void) {}

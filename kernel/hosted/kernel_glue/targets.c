// The functions that cases attach to, for the kernel's BTF, and a struct_ops. The emulator has its
// own build of the functions. bpf/loader/attachments/functions.cpp writes targets.h.
#include <linux/btf.h>
#include <linux/init.h>

#include "kernel.h"

#ifdef BTF_FMODEL_ARENA_ARG
#define IN_ARENA(name) name##__arena
#define IN_ARENA_OR_NULL(name) name##__arena__nullable
#else
#define IN_ARENA(name) name
#define IN_ARENA_OR_NULL(name) name
#endif

#include "targets.h"

// NOLINTBEGIN(readability-identifier-naming): the kernel finds these by their names
struct bpf_struct_ops_jitcheck_operations {
#ifdef HAVE_register_bpf_struct_ops
  struct bpf_struct_ops_common_value common;
#else
  refcount_t references;
  int state;
#endif
  struct jitcheck_operations data ____cacheline_aligned_in_smp;
};

__used struct bpf_struct_ops_jitcheck_operations* jitcheck_some_operations;

static void* const* registered;

static int start_operations(struct btf* btf) { return 0; }

static int start_member(const struct btf_type* type, const struct btf_member* member, void* kept,
                        const void* given) {
  return 0;
}

static int register_operations(void* operations) {
  registered = operations;
  return 0;
}

static void unregister_operations(void) { registered = NULL; }

static const struct bpf_func_proto* operation_helper(enum bpf_func_id id,
                                                     const struct bpf_prog* prog) {
  return xdp_verifier_ops.get_func_proto(id, prog);
}

static const struct bpf_verifier_ops verifier_operations = {
    .get_func_proto = operation_helper, .is_valid_access = bpf_tracing_btf_ctx_access};

#define ADDRESS_OF(stub) stub,
#define NAME_OF(stub) #stub,
static void* stubs[] = {FOR_EACH_STUB(ADDRESS_OF)};
static const char* const kStubNames[] = {FOR_EACH_STUB(NAME_OF)};

// Trees that have no way to register one have a fixed list, with this one in it.
struct bpf_struct_ops bpf_bpf_dummy_ops = {
    .name = "jitcheck_operations",
    .verifier_ops = &verifier_operations,
    .init = start_operations,
    .init_member = start_member,
    .reg = (void*)register_operations,
    .unreg = (void*)unregister_operations,
#ifdef HAVE_cfi_stubs
    .cfi_stubs = (void*)stubs,
#endif
};
// NOLINTEND(readability-identifier-naming)

#ifdef HAVE_register_bpf_struct_ops
static int __init add_operations(void) { return __register_bpf_struct_ops(&bpf_bpf_dummy_ops); }
late_initcall(add_operations);
#endif

const char* glue_name_of_stub(unsigned long address) {
  for (unsigned int i = 0; i < ARRAY_SIZE(stubs); i++) {
    if ((unsigned long)stubs[i] == address) return kStubNames[i];
  }
  return NULL;
}

void glue_describe_operations(struct jitcheck_attachment_facts* facts) {
  facts->operations_size = sizeof(struct bpf_struct_ops_jitcheck_operations);
  facts->operations_offset = offsetof(struct bpf_struct_ops_jitcheck_operations, data);
}

unsigned long jitcheck_operation(unsigned int index) {
  return registered ? (unsigned long)registered[index] : 0;
}

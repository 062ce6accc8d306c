/* All that passes between the glue, which knows a tree's structs, and the C++ side, which must
 * not. Both are little-endian LP64. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* bpf/numbering.hpp says what these are. One that the tree lacks is left as the caller set it. */
struct jitcheck_numbering {
  long auxiliary, parameters;
  long tail_call, barrier;
  long probed, probed_signed, arena, arena_signed, arena_atomic;
  long this_cpu;
};

struct jitcheck_facts {
  unsigned long array_size_offset;
  unsigned long array_slots_offset;
  unsigned long prog_size;
  unsigned long prog_entry_offset;
  unsigned long task_cpu_offset;
  unsigned long tail_call_limit;
  unsigned long stack_limit;
  unsigned long frame_limit;
  unsigned long argument_limit;
  unsigned long least_private_stack;
  unsigned long break_fault; /* what an encoder returns when it cannot encode */
  unsigned long has_kcfi;
  unsigned long program_hash;
  unsigned long callback_hash;
  unsigned long feature_count;
  const char* features[32];
};

struct jitcheck_machine {
  unsigned long lse;
  unsigned long sb;
  unsigned long vhe;
  unsigned long least_alignment;
  unsigned long blinding;
  unsigned long unprivileged;
  unsigned long has_clearbhb;
  unsigned long bhb_loop_turns;
  unsigned long bhb_by_hvc;
  unsigned long bhb_by_smc;
  unsigned long failing_allocation;
  unsigned long kernel_arena;
  unsigned long user_arena;
  unsigned long this_cpu_offset;
  unsigned long lrcpc;
  unsigned long lrcpc2;
  unsigned long other_capabilities;
  unsigned long heap_top; /* the top 16 bits of what kmalloc gives */
};

struct jitcheck_type {
  unsigned char size; /* 0 for void */
  unsigned char is_signed;
  unsigned char is_arena;
  unsigned char is_nullable;
};

struct jitcheck_kfunc {
  int imm; /* of its calls */
  unsigned int argument_count;
  struct jitcheck_type result;
  struct jitcheck_type arguments[32];
};

struct jitcheck_function {
  const void* slots;
  unsigned long slot_count;
  unsigned long stack_depth;
  unsigned long tail_call_reachable;
  unsigned long classic;
  unsigned long has_arena;
  unsigned long has_private_stack;
  unsigned long exception_boundary;
  unsigned long exception_callback;
  unsigned long faulting_accesses;
  const unsigned int* indirect_targets; /* slots */
  unsigned long indirect_target_count;
  const unsigned int* jump_targets; /* of its direct jumps */
  unsigned long jump_target_count;
  unsigned long incoming_arguments; /* those after the fifth */
  unsigned long outgoing_arguments;
  const struct jitcheck_kfunc* kfuncs;
  unsigned long kfunc_count;

  /* Results. */
  unsigned long prog;
  unsigned long entry;
  unsigned long length;       /* of the code, from the entry */
  unsigned long image;        /* may lie before the entry */
  unsigned int* slot_offsets; /* slot_count + 1 of them, from the image's start */
  unsigned long* target_addresses;
  unsigned long private_stack; /* this CPU's */
  unsigned long fault_table;

  /* The state of glue_record_emission(), for the JIT's current pass. */
  unsigned int next_slot;
  unsigned int last_position;
  unsigned int emitted_bytes;
};

/* The state at a fault. */
struct jitcheck_registers {
  unsigned long general[31];
  unsigned long stack_pointer;
  unsigned long pc;
};

/* What the handler of a fault has told the kernel about an arena. */
struct jitcheck_fault_report {
  unsigned long count; /* of its reports; the rest is of the last one */
  unsigned long is_write;
  unsigned long address; /* from the arena's start */
  unsigned long pc;
};

/* The first arguments of a printk() of each type, in their order. */
struct jitcheck_log_arguments {
  int narrow[4];
  long wide[3];
  const char* pointers[3];
};

void jitcheck_describe(struct jitcheck_facts* facts);
void jitcheck_read_numbering(struct jitcheck_numbering* numbering);
int jitcheck_has_opcode(unsigned int opcode);
int jitcheck_inlines_helper(unsigned int id);
int jitcheck_allows_in_arena(const void* slot);
void jitcheck_set_machine(const struct jitcheck_machine* chosen);

/* Compiles a program's functions as the verifier has them compiled. 0 if the JIT refuses. */
int jitcheck_compile(struct jitcheck_function* functions, unsigned int count);
int jitcheck_allocation_has_failed(void);
/* While it compiles: the function, and which of its slots an instruction of `prog` stands for. */
const struct jitcheck_function* jitcheck_function_at_work(void);
long jitcheck_slot_of(unsigned long prog, unsigned long instruction); /* -1 for none */
/* Does what the kernel does at a fault. Returns the entry of the exception table, or 0 for none. */
unsigned long jitcheck_handle_fault(unsigned long prog, struct jitcheck_registers* registers,
                                    struct jitcheck_fault_report* report);

/* Only the prover calls the jitcheck_prove_* functions. */

#define JITCHECK_MOST_PROVED_LINKS 8

struct jitcheck_link {
  unsigned long kind; /* as bpf::Link::Kind */
  unsigned long cookie;
  unsigned long prog, entry, enter, exit;
};

struct jitcheck_trampoline {
  unsigned long description; /* its struct bpf_tramp_image */
  unsigned long target;
  unsigned long stores_address;
  unsigned long result_size;
  unsigned long argument_count;
  struct jitcheck_type arguments[12];
  unsigned char is_struct[16];
  unsigned long link_count;
  struct jitcheck_link links[JITCHECK_MOST_PROVED_LINKS]; /* the oldest first */
  /* Results. */
  unsigned long image, entry;
  unsigned long hold, release;
  unsigned long cookie_offset;
};

unsigned long jitcheck_prove_object_size(void); /* enough for `description` and each `prog` */
/* Returns the size of the code, or an error. */
long jitcheck_prove_trampoline(struct jitcheck_trampoline* trampoline);
/* In a function with that entry and length. An address of 0 stands for a NOP. */
long jitcheck_prove_poke(unsigned long entry, unsigned long length, unsigned long place,
                         int is_call, unsigned long old_target, unsigned long new_target);

/* Only a hosted bpf(2) has what follows. */
struct jitcheck_loader {
  unsigned long capabilities;
  unsigned long cpu_count;
  long may_goto_turns; /* in place of the kernel's own count; negative to keep that */
};

struct jitcheck_line {
  unsigned int slot, file, text, line;
};

/* A program that has been loaded. The lists are at kernel addresses. */
struct jitcheck_program {
  unsigned long function_count;
  const struct jitcheck_function* functions;
  unsigned long line_count;
  unsigned long lines, line_addresses;
  unsigned long exception_callback;
};

struct jitcheck_attachment_facts {
  unsigned long link_limit;
  unsigned long context_size, cookie_offset, saved_context_offset; /* of a bpf_tramp_run_ctx */
  /* A call that is in the original when its trampoline is replaced runs no fexit program. */
  unsigned long drops_exits;
  unsigned long operations_size, operations_offset; /* in the value of a struct_ops map */
  unsigned long operation_hash;                     /* for kCFI */
  unsigned long hold, release; /* __bpf_tramp_enter and __bpf_tramp_exit, by host address */
};

/* What a trampoline is to call for a program. The last two are host addresses. */
struct jitcheck_attachable {
  unsigned long prog, enter, exit;
};

/* The grace periods that may end, one bit each. */
#define JITCHECK_RCU 1U /* also that of tasks */
#define JITCHECK_TRACE_RCU 2U

void jitcheck_describe_attachments(struct jitcheck_attachment_facts* facts);
void jitcheck_describe_attachable(int descriptor, struct jitcheck_attachable* attachable);
unsigned long jitcheck_operation(unsigned int index); /* of the struct_ops that is registered */
void jitcheck_close(int descriptor);
void jitcheck_close_all(void);
/* Runs the work that was put off, and the callbacks that wait for no other grace period. */
void jitcheck_run_deferred(unsigned int ending);
int jitcheck_parse_btf(void);
int jitcheck_run_initcall(unsigned int index); /* 0 if there are no more */
void jitcheck_set_loader(const struct jitcheck_loader* chosen);
/* A map that it makes goes to `place`, if that is not 0: a program array its start, any other its
 * values. */
long jitcheck_bpf(int command, unsigned long attributes, unsigned long size, unsigned long place);
int jitcheck_has_compiled(void); /* whether the last load has got as far as the JIT */
void jitcheck_describe_program(int descriptor, struct jitcheck_program* program);
/* The functions that a call of that helper may go to, in a program with these attributes: the
 * helper's own and that of an array. Either may be 0. */
void jitcheck_find_helper(const void* attributes, unsigned int id, unsigned long functions[2]);
unsigned long jitcheck_page_size(void);
/* Lays out the kernel's own struct for a context that the UAPI would show as `fields`. */
void jitcheck_fill_context(const void* attributes, const void* fields, void* context, void* packet,
                           unsigned long packet_size, unsigned long traced_function);

/* The host supplies these. The memory that it gives has kernel addresses. */
void* jitcheck_host_allocate(unsigned long size, int zeroed);
void* jitcheck_host_allocate_text(unsigned long size, int writable);
void* jitcheck_host_allocate_percpu(unsigned long size);
void jitcheck_host_free(const void* memory);
void jitcheck_host_copy_text(void* text, const void* from, unsigned long size);

void jitcheck_host_log(const char* format, const struct jitcheck_log_arguments* arguments);

void* jitcheck_host_place(unsigned long address, unsigned long size);
unsigned long jitcheck_host_size_of(const void* memory);
void* jitcheck_host_image_holding(const void* code);
int jitcheck_host_format(char* buffer, unsigned long size, const char* format, void* arguments);
unsigned long jitcheck_host_symbol_address(const char* name);
int jitcheck_host_may_fail(void); /* whether the code that runs now is under test */
void jitcheck_host_fail(const char* what_it_does);
void jitcheck_host_patch_text(void* text, unsigned long value, unsigned long size, int flushes);
void jitcheck_host_protect_text(unsigned long start, unsigned long size, int writable);
void jitcheck_host_free_text(const void* text, unsigned long size);
/* Does what ftrace would, and returns 1, if the function is one of those that cases attach to. */
int jitcheck_host_trace(const void* function, const void* trampoline);

/* These only check that the JIT keeps the kernel's rules, so the prover skips them. */
#define JITCHECK_KFREE 1U
#define JITCHECK_VFREE 2U
#define JITCHECK_KVFREE 4U
#define JITCHECK_FREE_PERCPU 8U
#define JITCHECK_FREE_IMAGE 16U
#define JITCHECK_FREE_PACKED 32U
#define JITCHECK_FREE_TRAMPOLINE 64U
void jitcheck_host_note_releases(const void* memory, unsigned int allowed);
void jitcheck_host_note_release(const void* memory, unsigned int used);
void jitcheck_host_note_filled(const void* image, unsigned long size, int is_new);
void jitcheck_host_note_locked(const void* image);
void jitcheck_host_note_fault_report(void);
void jitcheck_host_note_injection(void);
void jitcheck_host_note_trampoline(const void* description, const void* code);
void jitcheck_host_note_flushed(unsigned long start, unsigned long end);

void jitcheck_host_note_verifier(const void* program_pointer, unsigned long slots_offset);
void jitcheck_host_note_patch(unsigned long offset, const void* slots, unsigned long count,
                              int sets_count);
void jitcheck_host_note_removal(unsigned long offset, unsigned long count);
void jitcheck_host_note_compiling(unsigned long function, unsigned long slot_count);

/* Calls to these are put into the kernel's IR. */
unsigned long jitcheck_host_function_address(unsigned long function);
void jitcheck_host_note_rewriting(void);
void jitcheck_host_note_error(int error);
unsigned long jitcheck_host_text_address(unsigned long address);
void jitcheck_host_load(const void* address);
void jitcheck_host_warn(int goes_on);
void jitcheck_host_unsupported(const char* what);
void jitcheck_host_loop(void);
void jitcheck_host_fill(void* local, unsigned long size);
void jitcheck_host_pause(const void* frame, const void* stack);

void jitcheck_host_store(const void* address, unsigned long size, unsigned int site);

#ifdef __cplusplus
}
#endif

// Included before each file of the hosted bpf(2); the glue's own options.h follows. None of these
// changes a struct that the JIT sees, so the JIT need not be compiled again.
#define JITCHECK_SYSTEM_CALL 1

#define CONFIG_DEBUG_INFO_BTF 1
// A refusal of the JIT then fails the load.
#define CONFIG_BPF_JIT_ALWAYS_ON 1
#define CONFIG_BPF_JIT_DEFAULT_ON 1
// For fentry and fexit programs.
#define CONFIG_BPF_EVENTS 1

// Initcalls are then plain pointers, where they would be assembly.
#undef CONFIG_HAVE_ARCH_PREL32_RELOCATIONS

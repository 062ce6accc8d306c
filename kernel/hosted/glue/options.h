// Included before each file, to change the options of the one configuration that kbuild has made.
// Kconfig allows BTI only with some versions of clang, which has no bearing on the JIT's own code.
#undef CONFIG_ARM64_BTI_KERNEL
#if JITCHECK_BTI
#define CONFIG_ARM64_BTI_KERNEL 1
#endif
#if !JITCHECK_PAC
#undef CONFIG_ARM64_PTR_AUTH_KERNEL
#endif
// Older trees tie this to jump labels, which cannot be hosted. Only the encoders need it.
#if !defined(CONFIG_ARM64_LSE_ATOMICS) && !defined(__ASSEMBLY__)
#include <linux/atomic.h>
#define CONFIG_ARM64_LSE_ATOMICS 1
#endif
#if JITCHECK_KCFI
#define CONFIG_CFI 1
#define CONFIG_CFI_CLANG 1
#endif
#if JITCHECK_SCS
#define CONFIG_SHADOW_CALL_STACK 1
#endif

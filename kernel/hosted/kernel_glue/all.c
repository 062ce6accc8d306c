// The services of a kernel that bpf(2) needs. They are compiled as one, as each would spend a
// second on the headers. NOLINTBEGIN(bugprone-suspicious-include)
#include "atomics.c"
#include "attachments.c"
#include "contexts.c"
#include "deferred.c"
#include "entry.c"
#include "patching.c"
#include "process.c"
#include "strings.c"
#include "tracing.c"
// NOLINTEND(bugprone-suspicious-include)

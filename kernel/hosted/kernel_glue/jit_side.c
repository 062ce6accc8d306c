// The glue that a hosted bpf(2) shares with the direct way, and what it has in place of the rest.
#include "../glue.h"

// NOLINTBEGIN(bugprone-suspicious-include)
#include "../faults.c"
#include "../machine.c"
#include "../memory.c"
#include "../services.c"
// These use what is private to those.
#include "allocators.c"
#include "observers.c"
// NOLINTEND(bugprone-suspicious-include)

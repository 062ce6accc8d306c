// Formats what a hosted JIT prints to the kernel's log.
#pragma once

#include <string>
#include <string_view>

#include "kernel/hosted/glue/abi.h"
#include "support/word.hpp"

namespace jitcheck::host {

// Flags and widths are ignored. A conversion whose argument was not passed on becomes "?".
std::string format_log(std::string_view format, const jitcheck_log_arguments& arguments);

// Formats as the kernel's vsnprintf() does. `arguments` points to a va_list of the host, and
// `string_at` gives what the host can read for a kernel's string.
std::string format_list(const char* kernel_format, void* arguments, const char* (*string_at)(Word));

}  // namespace jitcheck::host

// The supervisor: an unconfined process that does for a sandboxed run what the run cannot do
// itself. It runs no code from the tree, and outlives the run, even one that is killed with
// SIGKILL.
#pragma once

#include <functional>

#include "support/files.hpp"

namespace jitcheck {

// Forks the supervisor. It calls `clean_up` once this process and its workers have ended, and a
// normal exit waits for that. `output_file` is the one file that it writes on request, or empty.
void start_supervisor(const fs::path& output_file, const std::function<void()>& clean_up);

// Calls write_output(), in the supervisor if there is one. Replacing a file atomically needs write
// access to its whole directory, which the sandbox does not grant.
void write_supervised_output(const fs::path& path, std::string_view content);

}  // namespace jitcheck

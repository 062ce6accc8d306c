// Confines code that a patch supplies: Landlock restricts its file access, and a seccomp allowlist
// its system calls. docs/sandbox.md describes the guarantees.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/descriptors.hpp"

namespace jitcheck {

// The paths that a sandbox may access in addition to the toolchain. A rule for a directory applies
// to everything below it. Paths that do not exist are ignored.
struct SandboxPolicy {
  std::vector<std::filesystem::path> readable;
  std::vector<std::filesystem::path> writable;
  // Writable, but no symbolic or hard link can be created there. For directories that unconfined
  // processes use later.
  std::vector<std::filesystem::path> outputs;
  std::vector<std::filesystem::path> listable;  // directory listings only, no file content
};

// Returns why this kernel or container provides no sandbox, or nullopt if it provides one.
std::optional<std::string> find_sandbox_error();

// A compiled policy. If find_sandbox_error() reports an error, it restricts nothing.
class Sandbox {
 public:
  enum class Subject : std::uint8_t {
    jitcheck_process,  // may create process groups for the commands that it runs
    command,           // cannot leave its process group, so one signal kills all its descendants
  };

  // Throws SystemError.
  Sandbox(const SandboxPolicy& policy, Subject subject);

  // Irreversibly confines the calling thread and all threads and processes that it creates later.
  // Returns false and sets errno on failure. Async-signal-safe.
  [[nodiscard]] bool enter() const;

 private:
  FileDescriptor ruleset_;
  std::span<const char> filter_;
};

}  // namespace jitcheck

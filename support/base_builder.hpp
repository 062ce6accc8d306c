// The base builder: a process that builds the unpatched tree on behalf of a patched run.
//
// A process that loads a patch's code may write only that patch's cache partition. So that the next
// patch does not start from nothing, it first asks the base builder for the same artifact. That
// process never runs the patch, and writes the partition that all patches of the tree read.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "support/descriptors.hpp"

namespace jitcheck {

enum class BaseArtifact : char { jit, verifier, test_module, source_file, guest_kernel, proofs };

// `arguments` comes from a process that a patch may have compromised, and must be validated.
using BaseRequestHandler = std::function<void(BaseArtifact artifact, std::string_view arguments)>;

// Forks the base builder, which calls `initialize` once and then `handle` for each request. Call
// this before any thread is started. Returns its pidfd: Landlock keeps this process from signalling
// it, even by PR_SET_PDEATHSIG, so the supervisor must kill it.
FileDescriptor start_base_builder(const std::function<void()>& initialize,
                                  const BaseRequestHandler& handle);

// Blocks until the base builder has handled the request, or `should_wait` returns false. Does
// nothing if this process has no base builder. A failure there is ignored, as the caller then
// builds the artifact itself. Thread-safe.
void request_base_artifact(
    BaseArtifact artifact, std::string_view arguments,
    const std::function<bool()>& should_wait = [] { return true; });

}  // namespace jitcheck

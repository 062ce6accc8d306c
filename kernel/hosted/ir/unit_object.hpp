// Compiles one file of the hosted kernel for this machine, so that an edit rebuilds only that file.
#pragma once

#include "kernel/source/sources.hpp"

namespace jitcheck::host {

// The files in a unit's directory, beside kSiteTableFile and kCoveragePointsFile.
constexpr const char* kObjectFile = "unit.o";
// A line for each: "defines NAME", "defaults NAME" for a weak one, "calls NAME" or "uses NAME".
constexpr const char* kSymbolsFile = "symbols";
constexpr const char* kMarkCountFile = "mark-count";
// The names of its functions that rewrite programs, which have marks for coverage.
constexpr const char* kRewritesListFile = "rewrites";

// The linker gathers the addresses of the kernel's initcalls in this section.
constexpr const char* kInitcallSection = "jitcheck_initcalls";

struct Unit {
  enum class Role : std::uint8_t {
    service,   // only its rewrites are watched
    verifier,  // so are the calls of its other functions, so that a crash has a line
    attacher,  // and their stores: it makes trampolines
    core,      // likewise, but it is no part of the BTF
    jit,       // all of it has marks too, and its loads are watched
  };

  std::string path;
  Role role = Role::service;
  bool is_optimized = false;
  fs::path bitcode;

  // Makes its names for the linker its own.
  [[nodiscard]] std::string tag() const;
};

// The cached directory. `glue` is the IR that has the stubs. Thread-safe. Throws InputError.
fs::path unit_object(const Unit& unit, const std::vector<fs::path>& glue,
                     const tree::Sources& sources);

}  // namespace jitcheck::host

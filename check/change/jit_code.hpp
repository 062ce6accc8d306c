// The symbols of the files that make up a JIT, and which of them bear on it.
#pragma once

#include <map>

#include "check/change/symbols.hpp"
#include "kernel/hosted/build.hpp"
#include "kernel/hosted/compiler.hpp"
#include "kernel/hosted/ir/stubs.hpp"

namespace jitcheck::change {

// Each function of the verifier has this struct.
constexpr std::string_view kVerifierState = "bpf_verifier_env";

// One tree, with one set of options.
struct JitCode {
  const tree::Sources& sources;
  Symbols kernel;  // the JIT's own files, the encoders and the BPF core
  Symbols glue, kernel_glue;
  Symbols attachers;     // the files of the hosted bpf(2) that ask for trampolines
  Names inputs;          // the source files that the compiler has read
  Names compiled_lines;  // of the C files, as "file:line"
  Names hosted;          // the functions that jitcheck runs
  Names direct;          // those of them that it runs on the direct way
  Names exports;         // what the JIT's own files give to the rest of the kernel
  // The JIT's own symbols and all that they lead to, defined here or not, and the core's functions
  // that call or serve the JIT or the verifier.
  Names bearing;
  Names needed;  // what the JIT's files use and do not define

  // Only where the verifier is run.
  Names rewrites;        // these are among the hosted functions
  Names verifier_files;  // those that have changed, whose symbols are then here too
  Names analysis;        // what else bears on the JIT in those
};

// Keeps the symbols of each file, as two trees share most.
class CodeReader {
 public:
  // Throws InputError if the tree does not compile.
  JitCode read(const tree::Sources& sources, const bpf::KernelOptions& options);

  // Adds the rewrites, and these files of the hosted bpf(2).
  void add_verifier(JitCode& code, const host::Build& build, const Names& files);

 private:
  const Symbols& symbols_in(const fs::path& bitcode);

  std::map<fs::path, Symbols> known_;
};

// The files of the hosted bpf(2) that compile from different sources in the two.
Names changed_verifier_files(const host::Build& base, const host::Build& tree);

// Those of another file's symbols that are a part of the verifier, serve the JIT or call it.
Names bearing_in(const Symbols& symbols, const JitCode& jit);

bool is_own_file(std::string_view path);
bool refers_to_any(const Symbol& symbol, const Names& names);

}  // namespace jitcheck::change

// The kernel's side of a reproducer: kfuncs for programs to call, functions for them to attach to,
// and a log of what each party has seen. A selftest has it as a module, and the guest built in.
#pragma once

#include <string>
#include <vector>

#include "bpf/case/prototype.hpp"
#include "bpf/loader/attachments/record.hpp"

namespace jitcheck::reproducers {

// Writing to it makes a request, and reading it takes the log.
constexpr const char* kModuleFile = "/proc/jitcheck";

// More reporters: the module's caller of a target once that has returned, and one of its kfuncs.
constexpr std::uint32_t kCallingFunction = loader::kLastTailCalled + 1,
                        kCalledKfunc = kCallingFunction + 1;

// As struct jitcheck_request in module_interface(), which also describes the log.
struct ModuleRequest {
  static constexpr Word kCall = 0, kResume = 1, kMoveAway = 2, kStartRace = 3, kEndRace = 4;

  Word command = kCall;
  Word target = 0;   // counts the module's functions, and then its operations
  Word program = 0;  // the descriptor of a BPF program to run in place of that
  Word pauses = 0, pause_in = 0;
  loader::Record::Arguments arguments{};
  std::array<Word, 2> result{};                // of the original
  std::array<Word, bpf::kMaxLinks> answers{};  // for the report of each link's program
};

struct ModuleParts {
  std::vector<bpf::Prototype> kfuncs;
  std::vector<std::pair<std::string, bpf::Signature>> functions;
  std::vector<bpf::Signature> operations;  // the members of its struct_ops
  bool has_races = false;                  // the commands from kMoveAway on
};

// A header for the module, and for the program that makes requests.
std::string module_interface();
// The definition of its struct_ops, which a BPF program needs too.
std::string operations_struct(const std::vector<bpf::Signature>& operations);
// `interface` is the header's text, or a line that includes it.
std::string module_source(const ModuleParts& parts, std::string_view interface);

// Such as "signed int a0, void *a1".
std::string parameters_in_c(const bpf::Signature& signature);

// The signature of the function that cases of the types fentry and fexit trace.
bpf::Signature traced_signature();

}  // namespace jitcheck::reproducers

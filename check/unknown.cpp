#include "check/unknown.hpp"

#include <algorithm>
#include <cstring>

#include "kernel/hosted/assembly.hpp"
#include "support/text.hpp"

namespace jitcheck::check {
namespace {

// The hooks whose features jitcheck tests, without the prefix bpf_jit_supports_.
constexpr std::array kCheckedHooks{"arena",         "arena_args", "exceptions", "far_kfunc_call",
                                   "fsession",      "insn",       "kfunc_call", "percpu_insn",
                                   "private_stack", "ptr_xchg",   "stack_args", "subprog_tailcalls",
                                   "timed_may_goto"};

// A hook that a header defines inline is in no compiled file unless that file calls it.
constexpr std::array kHookHeaders{"include/linux/bpf.h", "include/linux/filter.h",
                                  "include/linux/bpf_verifier.h"};

bool is_known(std::uint8_t opcode, const bpf::Numbering& numbering) {
  return std::ranges::any_of(bpf::all_forms(), [&](const bpf::Form& form) {
    return numbering.slot_for(form).opcode == opcode && form.kind != bpf::Kind::register_call;
  });
}

// If the JIT calls a kernel function that jitcheck lacks, it has not refused the instruction, so
// that counts as compiled.
bool is_compiled(host::HostedJit& jit, bpf::Slot slot) {
  try {
    return jit.accepts(slot);
  } catch (const InputError&) {
    return true;
  }
}

}  // namespace

Hooks hooks_of(const host::HostedJit& jit) {
  const host::Build& tree = jit.build();
  std::set<std::string> names = tree.hooks();
  for (const char* header : kHookHeaders) {
    const std::string text = tree.sources().read(header).value_or("");
    for (const auto& [number, line] : filled_lines(text)) {
      if (!line.starts_with("static ")) continue;
      for (const std::string_view name : identifiers_in(line)) {
        if (name.starts_with(host::kHookPrefix)) names.emplace(name);
      }
    }
  }
  Hooks hooks;
  for (const std::string& name : names) {
    const std::string topic = name.substr(std::strlen(host::kHookPrefix));
    // jitcheck knows the timer of may_goto only as a function of the JIT's assembly.
    const bool lacks_timer =
        topic == "timed_may_goto" && !jit.assembly().symbols.contains(host::kTimerFunction);
    (std::ranges::contains(kCheckedHooks, topic) && !lacks_timer ? hooks.checked : hooks.unknown)
        .push_back(name);
  }
  return hooks;
}

std::vector<std::string> unknown_instructions(host::HostedJit& jit) {
  // The verifier turns these loads from a packet into other instructions.
  constexpr std::array kPacketLoads{0x20U, 0x28U, 0x30U, 0x40U, 0x48U, 0x50U};
  std::vector<std::string> unknown;
  for (unsigned code = 0; code <= 0xff; ++code) {
    const auto opcode = static_cast<std::uint8_t>(code);
    const bool is_let_in =
        jit.features().opcodes[code] && !std::ranges::contains(kPacketLoads, code);
    if (!is_known(opcode, jit.features().numbering) && (is_let_in || is_compiled(jit, {opcode})))
      unknown.push_back(std::format("opcode {:#04x}", code));
  }
  // A JIT from before the fetching atomics ignores the immediate, and so would seem to accept them
  // all.
  for (std::int32_t imm = 0; imm < 0x400 && jit.features().has(bpf::kFetchingAtomics); ++imm) {
    const std::array slot{
        bpf::Slot{.opcode = bpf::form_named("atomic64_add").opcode, .dst = 1, .imm = imm}};
    if (!bpf::decode(slot) && is_compiled(jit, slot[0]))
      unknown.push_back(std::format("atomic operation {:#x}", imm));
  }
  for (unsigned id = 0; id <= bpf::kMaxHelperId; ++id) {
    if (jit.other_inlined_helpers()[id])
      unknown.push_back(std::format("the inlined helper {}", id));
  }
  return unknown;
}

std::vector<std::string> limits_out_of_reach(const bpf::TreeFeatures& features) {
  std::vector<std::string> limits;
  const auto add = [&](unsigned limit, unsigned reach, const char* what) {
    if (limit > reach)
      limits.push_back(std::format("programs with {} to {} {}", reach + 1, limit, what));
  };
  add(features.stack_limit, bpf::kMaxStackDepth, "bytes of stack");
  add(features.frame_limit, bpf::kMaxCallFrames, "call frames");
  add(features.argument_limit, bpf::kMaxArguments, "arguments");
  return limits;
}

std::vector<std::string> unknown_parts(host::HostedJit& jit) {
  std::vector<std::string> parts = hooks_of(jit).unknown;
  for (const auto& more : {unknown_instructions(jit), limits_out_of_reach(jit.features())})
    parts.append_range(more);
  return parts;
}

}  // namespace jitcheck::check

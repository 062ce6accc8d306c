#include "triage/reproduce/confirm/comparison.hpp"

#include <algorithm>

#include "arm64/disassembly.hpp"

namespace jitcheck::guest {
namespace {

using Evidence = oracle::Divergence::Evidence;

std::optional<std::string> difference_in_regions(const GuestResult& run,
                                                 const bpf::Case& for_kernel,
                                                 const reproducers::Expectations& expected) {
  for (std::size_t index = 0; index < expected.regions.size(); ++index) {
    for (std::size_t at = 0; at < run.regions[index].size(); ++at) {
      const auto expected_value =
          at < expected.regions[index].size() ? expected.regions[index][at] : 0;
      if (expected_value && expected_value != run.regions[index][at])
        return std::format("the kernel leaves {:#04x} in byte {} of {}, not {:#04x}",
                           run.regions[index][at], at, for_kernel.regions[index].name,
                           *expected_value);
    }
  }
  return std::nullopt;
}

std::optional<std::string> difference_in_kfunc_calls(std::vector<LogEntry> log,
                                                     const reproducers::Expectations& expected) {
  std::erase_if(log,
                [](const LogEntry& each) { return each.reporter != reproducers::kCalledKfunc; });
  for (std::size_t call = 0; call < expected.kfunc_calls.size(); ++call) {
    const reproducers::ExpectedEntry& entry = expected.kfunc_calls[call];
    if (call == log.size() || log[call].words.size() != entry.words.size())
      return std::format("the kernel does not call {}", entry.who);
    for (std::size_t word = 0; word < entry.words.size(); ++word) {
      if (auto found = difference_in(log[call].words[word], entry.words[word], entry.who))
        return found;
    }
  }
  return std::nullopt;
}

// A tree may word its report otherwise, so only one that starts as expected can be wrong.
std::optional<std::string> difference_in_report(const GuestResult& run,
                                                const reproducers::Expectations& expected) {
  if (!expected.fault_report || run.error_streams.empty()) return std::nullopt;
  const auto& [program, expected_value] = *expected.fault_report;
  const std::string& stream = run.error_streams.at(program);
  if (stream.empty()) return std::format("the kernel does not report '{}'", expected_value);
  const std::string_view line = split_lines(stream)[0];
  if (line.ends_with(expected_value) || !line.contains("access at unmapped address"))
    return std::nullopt;
  return std::format("the kernel reports '{}', not '{}'", line, expected_value);
}

// A JIT says nothing about a program that is loaded and right.
std::optional<std::string> complaint_in(const std::string& log) {
  for (const std::string_view line : split_lines(log)) {
    if (line.contains("bpf_jit:")) return std::format("the kernel logs '{}'", trim(line));
  }
  return std::nullopt;
}

// A record of line info: its slot, and the function and the offset at which its address lies.
using Line = std::tuple<std::uint32_t, std::size_t, Word>;

Line line_at(std::uint32_t slot, Word address, std::span<const Range> functions,
             Evidence evidence) {
  const auto holder =
      std::ranges::find_if(functions, [&](Range each) { return each.holds(address); });
  if (evidence == Evidence::line_slots) return {slot, 0, 0};
  return {slot, holder - functions.begin(),
          holder != functions.end() ? address - holder->start : 0};
}

bool has_same_lines(const BootedProgram& booted, const host::VerifiedProgram& hosted,
                    Evidence evidence) {
  if (hosted.functions.size() < booted.function_starts.size() ||
      hosted.lines.size() != booted.lines.size())
    return false;
  std::vector<Range> booted_code, hosted_code;
  for (std::size_t index = 0; index < booted.function_starts.size(); ++index) {
    const host::Image& image = hosted.functions[index].image;
    booted_code.push_back({booted.function_starts[index], booted.function_sizes[index]});
    hosted_code.push_back({image.entry, image.code.end() - image.entry});
  }
  for (std::size_t index = 0; index < booted.lines.size(); ++index) {
    if (line_at(booted.lines[index].insn_off, booted.line_addresses[index], booted_code,
                evidence) !=
        line_at(hosted.lines[index].slot, hosted.lines[index].address, hosted_code, evidence))
      return false;
  }
  return true;
}

std::optional<std::string> flaw_in_lines(const GuestResult& run, const bpf::Case& test_case,
                                         const oracle::Divergence& divergence,
                                         oracle::Oracle& oracle) {
  const oracle::CompiledCase compiled = oracle.prepare_on(bpf::Way::verifier, test_case);
  const bool are_same =
      compiled.rewritten &&
      std::ranges::equal(run.programs, compiled.rewritten->verification.programs,
                         [&](const BootedProgram& booted, const host::VerifiedProgram& hosted) {
                           return has_same_lines(booted, hosted, divergence.evidence);
                         });
  if (!are_same) return std::nullopt;
  return std::format("the kernel shows the same line info as the hosted one, and {}",
                     divergence.rule);
}

// The JIT has then read beyond its table of offsets, whatever a run gives.
std::optional<std::string> stray_jump_in(const GuestResult& run) {
  for (const BootedProgram& program : run.programs) {
    for (std::size_t slot = 0; slot < program.slots.size(); ++slot) {
      const auto distance = jump_distance(program.slots[slot]);
      if (distance && slot + 1 + *distance >= program.slots.size())
        return std::format("the kernel's verifier makes a jump that leaves its program, at slot {}",
                           slot);
    }
  }
  return std::nullopt;
}

// An image ends in the target of its PLT.
std::optional<std::string> flaw_in_address(const BootedProgram& program) {
  const Word target = program.function_starts.at(0) + program.function_sizes.at(0) - sizeof(Word);
  if (target % sizeof(Word) == 0) return std::nullopt;
  return std::format("the kernel puts the PLT's target at {:#x}, which is misaligned", target);
}

}  // namespace

std::optional<std::string> difference_in(Word seen, const oracle::Expectation& expected,
                                         const std::string& who) {
  if ((seen & expected.mask) == expected.value) return std::nullopt;
  return std::format("in the kernel, {} finds {:#x}, not {:#x}, as {}", who, seen & expected.mask,
                     expected.value, expected.what);
}

std::optional<std::string> difference_in(const GuestResult& run, const bpf::Case& for_kernel,
                                         const reproducers::Expectations& expected) {
  if (const auto result = static_cast<std::uint32_t>(expected.result.value_or(run.result));
      run.result != result)
    return std::format("the kernel returns {:#x}, not {:#x}", run.result, result);
  auto found = difference_in_regions(run, for_kernel, expected);
  if (!found) found = difference_in_kfunc_calls(run.module_log, expected);
  if (!found) found = complaint_in(run.log);
  return found ? found : difference_in_report(run, expected);
}

std::optional<std::string> flaw_in_code(const GuestResult& run, const bpf::Case& test_case,
                                        const oracle::Failure& failure, oracle::Oracle& oracle) {
  const oracle::Divergence& divergence = failure.divergence;
  if (divergence.evidence == Evidence::line_slots ||
      divergence.evidence == Evidence::line_addresses)
    return flaw_in_lines(run, test_case, divergence, oracle);
  if (divergence.evidence == Evidence::image_address) return flaw_in_address(run.programs.at(0));
  if (divergence.kind == FindingKind::crash) return stray_jump_in(run);
  if (!divergence.is_word_illegal || failure.blames.empty()) return std::nullopt;
  // QEMU runs many words that a CPU may trap on, so it is enough that the booted JIT emits this
  // one.
  const std::uint32_t word = failure.blames[0].word.value_or(0);
  for (const BootedProgram& program : run.programs) {
    if (std::ranges::contains(program.words, word))
      return std::format("the kernel's JIT emits '{}' too, and {}", arm64::disassemble(word),
                         divergence.rule);
  }
  return std::nullopt;
}

std::string death_in(const std::string& log) {
  for (const std::string_view line : split_lines(log)) {
    for (const char* sign :
         {"Unable to handle", "Internal error", "WARNING", "BUG", "panic", "CFI failure"}) {
      if (line.contains(sign)) return std::format("the kernel dies: {}", trim(line));
    }
  }
  return "the kernel dies";
}

}  // namespace jitcheck::guest

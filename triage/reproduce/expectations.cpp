#include "triage/reproduce/expectations.hpp"

#include "bpf/case/environment.hpp"
#include "bpf/case/printer.hpp"
#include "bpf/reference/interpreter.hpp"
#include "bpf/reference/verifier/forecast.hpp"
#include "kernel/guest/kernel_module.hpp"

namespace jitcheck::reproducers {
namespace {

constexpr std::size_t kMostKfuncCalls = 32;

void note_write(Expectations& expected, const bpf::Event& write) {
  for (std::size_t region = 0; region < expected.regions.size(); ++region) {
    for (unsigned byte = 0; byte < write.size; ++byte) {
      const Word at = write.address.bits + byte - bpf::region_address(region);
      if (at >= expected.regions[region].size()) continue;
      expected.regions[region][at] =
          write.value.is_number()
              ? std::optional<std::uint8_t>(field(write.value.bits, 8 * byte, 8))
              : std::nullopt;
    }
  }
}

// As kernel/guest/templates/arena_word.c logs a pointer into the arena.
Word arena_word(Word address, const bpf::Machine& machine) {
  if (address == 0) return 0;
  const bool is_present = std::ranges::any_of(bpf::arena_pages(machine.kernel_arena),
                                              [&](Range page) { return page.holds(address); });
  return (address % bpf::kPageSize) + (is_present ? 0x10000 : 0x20000);
}

ExpectedEntry entry_for_kfunc(const bpf::Case& test_case, bpf::Location at,
                              const bpf::Prototype& prototype, const bpf::HelperCall& call) {
  ExpectedEntry entry{kCalledKfunc, std::format("the kfunc at {}", describe(test_case, at))};
  for (unsigned index = 0; const bpf::CType& type : prototype.arguments) {
    const bpf::Value value = index < bpf::kRegisterArguments
                                 ? call.arguments[index]
                                 : call.stack_arguments[index - bpf::kRegisterArguments];
    const Word mask = value.is_number() ? mask_of(type.size * 8) : 0;
    entry.words.push_back(
        {0, (type.is_arena ? arena_word(value.bits, test_case.machine) : value.bits) & mask, mask,
         std::format("argument {}", ++index)});
  }
  return entry;
}

void note_fault(Expectations& expected, const bpf::Event& access, const bpf::Case& test_case,
                const bpf::TreeFeatures& features) {
  const Word address = access.address.bits;
  if (instruction_at(test_case, access.at).form->space == bpf::Space::probed) {
    if (bpf::is_user_address(address))
      expected.user_pages.insert(zero_extend(address, 48) & ~(bpf::kPageSize - 1));
  } else if (!expected.fault_report && features.has(bpf::kArenaFaultReports)) {
    expected.fault_report = {
        access.at.program,
        std::format("Arena {} access at unmapped address {:#x}",
                    access.type == bpf::Event::Type::read ? "READ" : "WRITE",
                    address - test_case.machine.kernel_arena + test_case.machine.user_arena)};
  }
}

// The forecast also follows paths that the run does not take.
bool uses_address_as_number(const bpf::Case& test_case, const bpf::TreeFeatures& features) {
  const auto leaks = forecast_verifier(test_case).leaks;
  if (leaks.empty()) return false;
  const bpf::Trace trace =
      interpret(test_case, features, {bpf::kMaxSteps, bpf::kMaxRecordedSteps}).traces[0];
  const auto is_leak = [&](const bpf::Step& step) {
    const auto leak = leaks.find(step.at);
    for (unsigned reg = 0; leak != leaks.end() && reg < bpf::kRegisterCount; ++reg) {
      // Each address of the kernel has its top bit set.
      const bpf::Value value = step.registers[reg];
      if (bpf::includes(leak->second, reg) && (!value.is_number() || as_signed(value.bits) < 0))
        return true;
    }
    return false;
  };
  return trace.steps.size() != trace.step_count || std::ranges::any_of(trace.steps, is_leak);
}

Expectations follow_run(const bpf::Case& test_case, const bpf::TreeFeatures& features) {
  using Type = bpf::Event::Type;
  const bpf::Trace trace = interpret(test_case, features).traces[0];
  Expectations expected;
  if (trace.result.is_number()) expected.result = trace.result.bits;
  for (const bpf::Region& region : test_case.regions)
    expected.regions.emplace_back(region.bytes.begin(), region.bytes.end());
  for (const bpf::Event& event : trace.events) {
    if (event.faults) {
      note_fault(expected, event, test_case, features);
    } else if ((event.type == Type::write || event.type == Type::atomic) &&
               event.address.is_number()) {
      note_write(expected, event);
    } else if (event.type == Type::helper && expected.kfunc_calls.size() < kMostKfuncCalls) {
      if (const auto* prototype = test_case.prototype_of(instruction_at(test_case, event.at)))
        expected.kfunc_calls.push_back(
            entry_for_kfunc(test_case, event.at, *prototype, trace.helper_calls[event.index]));
    }
  }
  // The trace has no events for what the kernel's own functions write into a map.
  const bool updates_map = std::ranges::any_of(
      trace.builtin_effects, [](const auto& effect) { return !effect.writes.empty(); });
  for (std::size_t index = 0; updates_map && index < expected.regions.size(); ++index) {
    if (test_case.regions[index].map) std::ranges::fill(expected.regions[index], std::nullopt);
  }
  return expected;
}

}  // namespace

std::optional<Expectations> expectations_of(const bpf::Case& test_case,
                                            const bpf::TreeFeatures& features) {
  if (uses_address_as_number(test_case, features)) return std::nullopt;
  Expectations expected = follow_run(test_case, features);
  if (test_case.machine.may_goto_turns == bpf::Machine().may_goto_turns) return expected;
  // A real kernel goes on for millions of turns, or for a time.
  for (const std::uint32_t more : {1, 100}) {
    bpf::Case longer = test_case;
    longer.machine.may_goto_turns += more;
    try {
      const Expectations other = follow_run(longer, features);
      if (other.result != expected.result || other.regions != expected.regions) return std::nullopt;
    } catch (const bpf::InvalidCase&) {
      return std::nullopt;
    }
  }
  return expected;
}

std::optional<Word> portable_result(const bpf::Case& test_case, const bpf::TreeFeatures& features) {
  return expectations_of(test_case, features).value_or(Expectations{}).result;
}

}  // namespace jitcheck::reproducers

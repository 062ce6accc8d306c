#include "oracle/compare/faults.hpp"

#include "bpf/case/printer.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::oracle {
namespace {

struct WrongReport {
  Violation rule;
  std::string expected, actual;
};

std::optional<WrongReport> find_wrong_part(const TracePair& traces, const bpf::Event& access,
                                           const jitcheck_fault_report& report) {
  const bool is_in_arena =
      instruction_at(traces.test_case(), access.at).form->space == bpf::Space::arena;
  const Word count = is_in_arena ? 1 : 0;
  if (report.count != count)
    return {{is_in_arena ? Violation::wrong_arena_fault_count
                         : Violation::probe_reported_as_arena_fault,
             counted(count, "report"), counted(report.count, "report")}};
  if (!is_in_arena) return std::nullopt;
  const auto hex = [](Word number) { return std::format("{:#x}", number); };
  const Word address = access.address.bits - traces.test_case().machine.kernel_arena;
  if (report.address != address)
    return {{Violation::wrong_arena_fault_address, hex(address), hex(report.address)}};
  const auto direction = [](bool writes) { return writes ? "a write" : "a read"; };
  const bool writes = access.type != bpf::Event::Type::read;
  if ((report.is_write != 0) != writes)
    return {{Violation::wrong_arena_fault_direction, direction(writes), direction(!writes)}};
  // The kernel uses this address only to find the program.
  const Range code = traces.code.image_of(access.at).code;
  if (!code.holds(report.pc))
    return {{Violation::wrong_arena_fault_pc, "an address in its function", hex(report.pc)}};
  return std::nullopt;
}

}  // namespace

Qualifier sort_of_access(const bpf::Form& form) {
  if (form.must_be_aligned()) return form.ordered ? Qualifier::ordered_access : Qualifier::atomic;
  return form.kind == bpf::Kind::load ? Qualifier::load : Qualifier::store;
}

void blame_table_entry(Failure& failure, Word entry, const host::HostedJit& jit) {
  // The second word of an entry tells the handler what to do.
  const Site* site = jit.emitter_of(entry + 4);
  if (site == nullptr) return;
  failure.cause.sites.insert(*site);
  failure.blames.push_back(
      {"makes its entry in the exception table", *site, std::nullopt, entry + 4});
}

std::optional<Failure> check_fault_reports(const TracePair& traces, const host::HostedJit& jit) {
  if (!jit.features().has(bpf::kArenaFaultReports)) return std::nullopt;
  std::span<const emulator::Fault> faults = traces.execution.faults;
  for (const bpf::Event& access : traces.trace().events) {
    if (faults.empty()) break;
    if (!access.faults) continue;
    const emulator::Fault& fault = faults.front();
    // The verifier's guard keeps a load from user space from being made at all.
    if (traces.code.is_verified() && !traces.code.code_of(access.at).holds(fault.pc)) continue;
    faults = faults.subspan(1);
    const auto wrong = find_wrong_part(traces, access, fault.report);
    if (!wrong) continue;
    Failure failure{
        .divergence = {.symptom = Divergence::Symptom::word,
                       .rule = wrong->rule,
                       .message = std::format("{}: {}: {}, not {}",
                                              describe(traces.test_case(), access.at), wrong->rule,
                                              wrong->actual, wrong->expected),
                       .input = traces.input,
                       .reference_step = access.step,
                       .pc = fault.pc,
                       .expected = wrong->expected,
                       .actual = wrong->actual,
                       .evidence = Divergence::Evidence::fault_report},
        .cause = {wrong->rule,
                  {},
                  sort_of_access(*instruction_at(traces.test_case(), access.at).form)},
        .culprit = access.at,
        .shown_at = access.at};
    if (fault.reporter != nullptr) {
      failure.cause.sites.insert(*fault.reporter);
      failure.blames.push_back({"reports the fault", *fault.reporter});
    }
    blame_table_entry(failure, fault.entry, jit);
    return failure;
  }
  return std::nullopt;
}

}  // namespace jitcheck::oracle

#include "triage/reproduce/confirm/confirm.hpp"

#include <algorithm>

#include "bpf/case/attachments/text.hpp"
#include "bpf/case/printer.hpp"
#include "kernel/guest/kernel_image.hpp"
#include "support/format.hpp"
#include "support/progress.hpp"
#include "triage/blame/diagnose.hpp"
#include "triage/reproduce/call_plan.hpp"
#include "triage/reproduce/confirm/attachments.hpp"
#include "triage/reproduce/confirm/comparison.hpp"
#include "triage/reproduce/confirm/memory.hpp"
#include "triage/reproduce/reproducer.hpp"

namespace jitcheck::guest {
namespace {

using Status = ConfirmRecord::Status;
using Evidence = oracle::Divergence::Evidence;

Boot boot_for(const bpf::Case& for_kernel, bool has_btf, oracle::Oracle& oracle) {
  require_qemu();
  const host::Build& build = oracle.jit().build();
  Boot boot{build_kernel(build.sources(), {.options = build.options_for(for_kernel.machine.options),
                                           .has_btf = has_btf,
                                           .kfuncs = reproducers::kfuncs_called_by(for_kernel)}),
            for_kernel.machine};
  say("booting it in QEMU");
  return boot;
}

// What a case says of itself need not hold for a variant of it.
std::string text_of_variant(bpf::Case variant) {
  variant.note = variant.fixed_by = variant.fails = "";
  return print_case(variant);
}

// What the case has and the guest lacks.
std::vector<std::string> parts_left_out(const bpf::Case& test_case, const bpf::Case& ran) {
  std::vector<std::string> parts = print_machine(test_case.machine);
  for (const std::string& setting : print_machine(ran.machine)) std::erase(parts, setting);
  std::erase_if(parts, [&](const std::string& setting) {
    return setting.starts_with("way") || setting.starts_with("kernel-arena") ||
           (setting.starts_with("images") && !test_case.attachments) ||
           (setting.starts_with("failing") && !test_case.attachments);
  });
  if (std::ranges::any_of(test_case.programs, &bpf::Program::classic))
    parts.emplace_back("a classic program");
  if (test_case.attachments && ran.attachments) {
    for (const bpf::AttachmentStep& step : test_case.attachments->steps) {
      if (!std::ranges::contains(ran.attachments->steps, step))
        parts.push_back(std::format("'{}'", print_step(*test_case.attachments, step)));
    }
  }
  return parts;
}

// The kernel hands out addresses from the bottom of its vmalloc area, so an arena then has about
// the same top bits as the case's.
Word addresses_to_use_up(const bpf::Machine& machine) {
  constexpr Word kVmallocStart = 0xffff'8000'8000'0000, kBeyondAnyOffset = Word{8} << 30;
  if (machine.kernel_arena != bpf::Machine().kernel_arena &&
      machine.kernel_arena > kVmallocStart + kBeyondAnyOffset)
    return machine.kernel_arena - kVmallocStart;
  return machine.far_images ? kBeyondAnyOffset : 0;
}

ConfirmRecord not_reproduced(const bpf::Case& test_case, const bpf::Case& ran, bool fails,
                             bool should_show) {
  std::string reason = "the kernel gives the right result, ";
  const std::vector<std::string> lacking = parts_left_out(test_case, ran);
  if (!fails) {
    reason += "as the hosted JIT does";
  } else if (should_show) {
    reason +=
        "though the hosted JIT does not: its verifier may have rewritten the program, or its "
        "C code happens to keep a register that it is free to overwrite";
  } else {
    reason += "but no result would show this fault there";
    if (!lacking.empty())
      reason += std::format("; the guest cannot be given {}", join(lacking, ", "));
  }
  return {Status::not_reproduced, reason};
}

ConfirmRecord confirm_attachments(const bpf::Case& test_case, oracle::Oracle& oracle) {
  if (const auto reason = oracle.layout().features.reason_to_skip(test_case))
    return {Status::rejected, *reason};
  const bpf::Case real = reproducers::with_real_steps(test_case);
  const auto failure = examine(oracle, test_case);
  ConfirmRecord answer =
      take_steps(boot_for(real, true, oracle), real, failure, oracle.layout().features);
  if (answer.status == Status::reproduced) answer.ran = text_of_variant(real);
  return answer.status == Status::not_reproduced
             ? not_reproduced(test_case, real, failure.has_value(), false)
             : answer;
}

class ProgramConfirmer {
 public:
  ProgramConfirmer(const bpf::Case& test_case, oracle::Oracle& oracle)
      : case_(test_case), oracle_(oracle) {
    for (const bpf::Case& variant : variants_.cases) {
      try {
        cases_.push_back(reproducers::fit_kernel(variant, features_));
      } catch (const reproducers::Inexpressible&) {
        if (cases_.empty()) throw;
      }
    }
    // The first is only loaded, for the verifier to judge and for its code to be read.
    const bpf::Case itself = cases_[0];
    cases_.insert(variants_.first_is_reliable ? cases_.begin() : cases_.end(), itself);
    // The kernel's allocator chooses each image's address anew.
    constexpr std::size_t kAddressesToTry = 24;
    if (evidence() == Evidence::image_address) cases_.assign(kAddressesToTry, itself);
    std::ranges::transform(cases_, std::back_inserter(loadables_), loader::link);
    loadables_[0].is_run = false;
  }

  ConfirmRecord run() && {
    const RunOptions run_options = what_is_selected();
    Boot boot = boot_for(
        cases_[0],
        loadables_[0].needs_kernel_btf() || is_crash() || run_options.addresses_to_use_up != 0,
        oracle_);
    // Only a CPU without PAN lets a load that the kernel has missed read user space. QEMU has no
    // such CPU with LSE.
    if (!run_options.user_pages.empty() && variants_.failure && !uses_atomics())
      boot.machine.lse = false;
    const std::vector<GuestResult> runs = run_cases(boot, loadables_, run_options);
    for (std::size_t index = 0; index < runs.size(); ++index) {
      if (auto answer = answer_for(runs[index], index)) return with_case(std::move(*answer), index);
    }
    if (is_crash()) {
      say("booting it again, with the kernel's checkers of memory");
      const MemoryChecks checks{case_.machine.failing_allocation != 0,
                                variants_.failure.value().divergence.is_leak};
      if (auto answer = check_memory(boot, loadables_[0], checks))
        return with_case(std::move(*answer), 0);
    } else if (!was_compared_) {
      throw reproducers::Inexpressible(
          "it uses an address as a number, or depends on may_goto's count, so no result is the "
          "right one");
    }
    return not_reproduced(case_, cases_[0], variants_.failure.has_value(), should_show_);
  }

 private:
  [[nodiscard]] Evidence evidence() const {
    return variants_.failure ? variants_.failure->divergence.evidence : Evidence::run;
  }
  [[nodiscard]] bool is_crash() const {
    return variants_.failure && variants_.failure->divergence.kind == FindingKind::crash;
  }
  [[nodiscard]] bool uses_atomics() const {
    return reproducers::has_instruction(
        case_, [](const bpf::Instruction& each) { return each.kind() == bpf::Kind::atomic; });
  }

  [[nodiscard]] RunOptions what_is_selected() const {
    const auto expected =
        reproducers::expectations_of(cases_[0], features_).value_or(reproducers::Expectations{});
    RunOptions run_options{
        .full_log = cases_[0].slot_count() < kMostLoggedSlots,
        .code = variants_.failure && (variants_.failure->divergence.is_word_illegal || is_crash() ||
                                      evidence() >= Evidence::line_slots),
        .stops_at_death = true,
        .module_log = reproducers::needs_module(cases_[0]),
        .error_streams = expected.fault_report.has_value(),
        .freeing = traces_function(cases_[0].machine.program_type),
        .traced_call = reproducers::traced_call(cases_[0]),
        .addresses_to_use_up = addresses_to_use_up(case_.machine),
        .user_pages = expected.user_pages};
    run_options.traced_call.target = traced_function_number();
    return run_options;
  }

  [[nodiscard]] ConfirmRecord with_case(ConfirmRecord answer, std::size_t index) const {
    if (answer.status == Status::reproduced) answer.ran = text_of_variant(cases_[index]);
    return answer;
  }

  // For a load or a run that has not finished.
  [[nodiscard]] std::optional<ConfirmRecord> answer_for_end(const GuestResult& run,
                                                            bool is_first) const {
    using End = GuestResult::End;
    const auto& failure = variants_.failure;
    const bool fails_loading =
        failure && failure->divergence.symptom == oracle::Divergence::Symptom::compile;
    // What the hosted verifier accepts, and then breaks, may come back as any error.
    const auto& own = variants_.failure_of_first;
    const bool breaks_rewrites =
        is_first && fails_loading && own && own->divergence.is_through_verifier;
    const bool is_refused =
        run.end == End::refused || (run.end == End::rejected && breaks_rewrites);
    if (is_refused && !reason_to_skip_)
      return {{Status::reproduced,
               "the verifier accepts the case, and the kernel then fails to compile it",
               last_lines(run.log, 5)}};
    if (run.end == End::rejected || run.end == End::refused)
      return is_first ? std::optional<ConfirmRecord>(
                            {Status::rejected, "the verifier rejects the case", run.log})
                      : std::nullopt;
    // A kernel that dies while loading may have met a bug of the verifier's analysis, which says
    // nothing of the JIT.
    if (run.end == End::died_loading && !fails_loading)
      throw InputError(
          "the guest's kernel dies while it loads a case that the hosted JIT compiles:\n{}",
          run.log);
    return {{Status::reproduced, death_in(run.log), run.log}};
  }

  std::optional<ConfirmRecord> answer_for(const GuestResult& run, std::size_t index) {
    if (run.end != GuestResult::End::finished) return answer_for_end(run, index == 0);
    const bpf::Case& ran = cases_[index];
    std::optional<std::string> sign;
    if (const auto expected = reproducers::expectations_of(ran, features_);
        expected && index != 0) {
      sign = difference_in(run, ran, *expected);
      was_compared_ = true;
      should_show_ |= oracle_.result_of(ran, 32) != oracle::Oracle::Result::right;
    }
    const auto& failure =
        variants_.failure_of_first ? variants_.failure_of_first : variants_.failure;
    if (!sign && failure && !run.programs.empty() && ran == cases_[0])
      sign = flaw_in_code(run, variants_.cases[0], *failure, oracle_);
    return sign ? std::optional<ConfirmRecord>({Status::reproduced, *sign}) : std::nullopt;
  }

  static constexpr std::size_t kMostLoggedSlots = 4096;

  const bpf::Case& case_;
  oracle::Oracle& oracle_;
  const bpf::TreeFeatures& features_ = oracle_.layout().features;
  std::optional<std::string> reason_to_skip_ = oracle_.prepare(case_).reason_to_skip;
  // A selftest can express all that the guest can be given.
  reproducers::Variants variants_ = variants_of(case_, reproducers::kSelftestFormat, oracle_);
  std::vector<bpf::Case> cases_;
  std::vector<loader::Loadable> loadables_;
  bool was_compared_ = false, should_show_ = false;
};

}  // namespace

ConfirmRecord confirm(const bpf::Case& test_case, oracle::Oracle& oracle) {
  if (test_case.attachments) return confirm_attachments(test_case, oracle);
  if (test_case.uses_arena() && !oracle.layout().features.has(bpf::kArenas))
    return {Status::rejected, "this tree has no arenas"};
  return ProgramConfirmer(test_case, oracle).run();
}

}  // namespace jitcheck::guest

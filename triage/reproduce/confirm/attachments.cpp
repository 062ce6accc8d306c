#include "triage/reproduce/confirm/attachments.hpp"

#include <algorithm>

#include "bpf/case/attachments/text.hpp"
#include "bpf/loader/attachments/functions.hpp"
#include "bpf/loader/attachments/requests.hpp"
#include "kernel/guest/kernel_image.hpp"
#include "kernel/guest/session.hpp"
#include "triage/reproduce/call_plan.hpp"
#include "triage/reproduce/confirm/comparison.hpp"

namespace jitcheck::guest {
namespace {

using reproducers::ModuleRequest;
using StepType = bpf::AttachmentStep::Type;

// A script cannot look at results, so this foretells each descriptor. It ends at a call that fails.
class ScriptedKernel : public loader::SystemInterface {
 public:
  struct Call {
    int command = 0;
    Script::Step step = 0, log = 0;
  };

  ScriptedKernel(Script& script, const fs::path& kernel)
      : script_(script), btf_(kernel / kDebugInfoFile) {}

  long bpf(int command, bpf_attr attributes, Word /*place*/) override {
    if (command == BPF_PROG_LOAD) {
      attributes.log_level = 1;
      attributes.log_buf = kLog.start;
      attributes.log_size = kLog.size;
    }
    calls.push_back({command, call_bpf(script_, command, script_.place_one(attributes))});
    if (command == BPF_PROG_LOAD)
      calls.back().log =
          script_.add(JITCHECK_PRINT_TEXT, {kLog.start}, JITCHECK_ONLY_AFTER_FAILURE);
    if (command == BPF_MAP_UPDATE_ELEM || command == BPF_MAP_DELETE_ELEM) return 0;
    int descriptor = loader::kFirstDescriptor;
    while (!open_.insert(descriptor).second) ++descriptor;
    return descriptor;
  }

  void close(int descriptor) override {
    script_.add(kClose, {as_word(descriptor)});
    open_.erase(descriptor);
  }

  Word place(const void* bytes, std::size_t size) override { return script_.place(bytes, size); }
  [[nodiscard]] const loader::KernelBtf& btf() const override { return btf_; }

  [[nodiscard]] loader::KernelLayout layout() const override {
    const Range operations = btf_.last_member_of(loader::kOperationsValueStruct);
    if (operations.size == 0)
      throw bpf::Inexpressible("this kernel lets no module add a struct_ops");
    return {operations.end(), operations.start, bpf::kPageSize};
  }

  std::vector<Call> calls;

 private:
  Script& script_;
  loader::KernelBtf btf_;
  std::set<int> open_;
};

class GuestSteps {
 public:
  GuestSteps(const Boot& boot, const bpf::Case& test_case, const bpf::TreeFeatures& features)
      : boot_(boot), case_(test_case), features_(features) {
    if (all_.has_tail_calls) attacher_.load_chain();
    if (all_.targets_bpf()) target_ = attacher_.load_target();
    // A call falls between two writes only some of the time.
    for (unsigned round = 0; round < (is_race() ? kRaceRounds : 1); ++round) {
      for (std::size_t index = 0; index < all_.steps.size(); ++index) add_step(index);
      while (!links_.empty()) attacher_.detach(links_.extract(links_.begin()).mapped());
    }
    // What has been detached is freed in this time.
    script_.add(kSleep, {script_.place_one(timespec{1})});
    end_ = script_.add(JITCHECK_PRINT, {}, JITCHECK_ALSO_AFTER_FAILURE);
  }

  [[nodiscard]] ConfirmRecord run(const std::optional<oracle::Failure>& failure) const {
    const Transcript transcript = run_script(boot_, script_);
    require_boot(transcript, ready_);
    for (const Calls& calls : calls_) {
      if (const auto wrong = wrong_call_among(calls, entries_in(transcript, calls.log)))
        return {ConfirmRecord::Status::reproduced,
                std::format("{}, at step {} ({})", *wrong, calls.step + 1,
                            print_step(all_, all_.steps[calls.step]))};
    }
    if (!transcript.printed(end_)) {
      const std::string log = transcript.messages_after(ready_);
      return {ConfirmRecord::Status::reproduced, death_in(log), log};
    }
    for (const ScriptedKernel::Call& call : kernel_.calls) {
      if (const int error = transcript.error_of(call.step))
        return answer_for({call.command, error}, transcript.printed(call.log).value_or(""),
                          failure);
    }
    for (Script::Step step = ready_; step < end_; ++step) {
      if (const int error = transcript.error_of(step))
        throw InputError("the guest's kernel cannot call the target: {}", std::strerror(error));
    }
    return {};
  }

 private:
  static constexpr unsigned kRaceRounds = 100;

  // The calls that one part of the module's log has.
  struct Calls {
    std::size_t step = 0;
    bpf::AttachmentStep call;
    std::vector<std::vector<std::uint32_t>> versions;  // each may run as any of these
    oracle::Leeway leeway;
    Script::Step log = 0;
  };

  [[nodiscard]] bool is_race() const { return boot_.cpus > 1; }

  void send_call(const bpf::AttachmentStep& call, Word command) {
    reproducers::CallPlan plan = reproducers::plan_call(case_, call, {}, features_);
    attacher_.set_record(plan.record);
    plan.request.command = command;
    plan.request.program = target_;
    plan.request.target = target_number(all_);
    send_to_module(script_, plan.request);
  }

  void end_calls(Calls calls) {
    calls.log = print_module_log(script_);
    calls_.push_back(std::move(calls));
  }

  // All images that follow are then far from the target.
  void move_away_if(bool is_far) {
    if (is_far && !std::exchange(has_moved_away_, true))
      send_to_module(script_, {ModuleRequest::kMoveAway});
  }

  void change_link(std::size_t index) {
    const bpf::AttachmentStep& step = all_.steps[index];
    const bool attaches = step.type == StepType::attach;
    move_away_if(attaches && all_.links[step.link].is_far);
    const int program = attaches ? attacher_.load_link(step.link) : 0;
    move_away_if(step.is_far);
    // Each call must start a chain of tail calls anew, which only the script can arrange.
    const bool races = is_race() && !paused_ && !all_.has_tail_calls;
    if (races) send_call({}, ModuleRequest::kStartRace);
    if (attaches) links_[step.link] = attacher_.attach(step.link, program);
    if (!attaches) attacher_.detach(links_.extract(step.link).mapped());
    if (paused_) {
      paused_->leeway.drops_exits = true;
      if (!attaches) paused_->leeway.detached.insert(step.link);
    }
    if (!races) return;
    send_to_module(script_, {ModuleRequest::kEndRace});
    end_calls({index,
               {},
               {reproducers::attached_before(all_, index),
                reproducers::attached_before(all_, index + 1),
                {}},
               {.detached = {step.link}}});
  }

  void add_step(std::size_t index) {
    const bpf::AttachmentStep& step = all_.steps[index];
    if (step.names_link()) return change_link(index);
    if (step.type == StepType::call) {
      send_call(step, ModuleRequest::kCall);
      paused_ = {index, step, {reproducers::attached_before(all_, index)}};
    } else {
      send_to_module(script_, {ModuleRequest::kResume});
    }
    if (!step.pause) end_calls(std::exchange(paused_, std::nullopt).value_or(Calls{}));
  }

  // A BPF program reports the whole of its record, and the module only the words that count.
  [[nodiscard]] std::optional<std::string> wrong_value_in(std::span<const LogEntry> call,
                                                          const reproducers::CallPlan& plan) const {
    using Seen = loader::Record::Seen;
    for (std::size_t index = 0; index < call.size(); ++index) {
      const std::vector<Word>& words = call[index].words;
      const bool is_record = (words.size() + 1) * sizeof(Word) == sizeof(Seen);
      for (std::size_t position = 0;
           const oracle::Expectation& expected : plan.entries[index].words) {
        Word seen = words.at(is_record ? (expected.field / sizeof(Word)) - 1 : position++);
        if (is_record && expected.field == offsetof(Seen, address))
          seen -= call.back().words.back();
        if (auto found = difference_in(seen, expected, plan.entries[index].who)) return found;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<std::string> wrong_call(const Calls& calls,
                                                      std::span<const LogEntry> call) const {
    oracle::RunOrder order;
    std::ranges::transform(call.first(call.size() - 1), std::back_inserter(order),
                           &LogEntry::reporter);
    oracle::Leeway leeway = calls.leeway;
    if (calls.call.pause)
      leeway.from = std::ranges::find(order, *calls.call.pause) - order.begin() + 1;
    const auto expected_of = [&](const std::vector<std::uint32_t>& version) {
      return oracle::expected_order(all_, version, calls.call, leeway, order);
    };
    if (std::ranges::contains(calls.versions, order, expected_of))
      return wrong_value_in(call, reproducers::plan_call(case_, calls.call, order, features_));
    return std::format("in the kernel, a call runs {}; not {}", oracle::print_order(all_, order),
                       oracle::print_order(all_, expected_of(calls.versions[0])));
  }

  [[nodiscard]] std::optional<std::string> wrong_call_among(const Calls& calls,
                                                            std::span<const LogEntry> log) const {
    while (true) {
      const auto last = std::ranges::find(log, reproducers::kCallingFunction, &LogEntry::reporter);
      if (last == log.end()) return std::nullopt;
      if (auto found = wrong_call(calls, {log.begin(), last + 1})) return found;
      log = {last + 1, log.end()};
    }
  }

  // Only a refusal that the hosted kernel has made too is the finding. Any other ends the steps.
  static ConfirmRecord answer_for(const loader::CommandFailed& failed, const std::string& log,
                                  const std::optional<oracle::Failure>& failure) {
    const std::string error = failed.describe_error();
    const bool is_refused = failure && failure->divergence.kind == FindingKind::refusal;
    const bool refuses_program =
        failed.command == BPF_PROG_LOAD && failed.error == loader::kNotSupported;
    const bool is_too_big = failed.error == E2BIG || failed.error == EFBIG;
    if (is_refused && (refuses_program ||
                       failure->divergence.rule == Message(Violation::attachment_failed, error) ||
                       (is_too_big && failure->divergence.depends_on_size)))
      return {ConfirmRecord::Status::reproduced, "the kernel refuses it too: " + error};
    if (failed.command == BPF_PROG_LOAD)
      return {ConfirmRecord::Status::rejected, "the verifier rejects the case", log};
    if (failed.error == E2BIG) return {};
    throw bpf::Inexpressible("this kernel does not attach to such a target: {}", error);
  }

  const Boot& boot_;
  const bpf::Case& case_;
  const bpf::TreeFeatures& features_;
  const bpf::Attachments& all_ = case_.attachments.value();
  Script script_;
  Script::Step ready_ = set_up(script_, boot_.machine, true), end_ = 0;
  ScriptedKernel kernel_{script_, boot_.kernel};
  loader::Attacher attacher_{all_, case_.machine, kernel_};
  int target_ = 0;
  bool has_moved_away_ = false;
  std::map<std::uint32_t, int> links_;  // their descriptors
  std::optional<Calls> paused_;
  std::vector<Calls> calls_;
};

}  // namespace

ConfirmRecord take_steps(Boot boot, const bpf::Case& test_case,
                         const std::optional<oracle::Failure>& failure,
                         const bpf::TreeFeatures& features) {
  if (failure && failure->divergence.evidence == oracle::Divergence::Evidence::race) boot.cpus = 2;
  boot.parameters = kAllocatorChecks;
  return GuestSteps(boot, test_case, features).run(failure);
}

}  // namespace jitcheck::guest

#include "oracle/attachments/steps.hpp"

#include <algorithm>
#include <ranges>

#include "bpf/case/attachments/text.hpp"
#include "bpf/loader/attachments/functions.hpp"
#include "oracle/attachments/blame.hpp"
#include "oracle/attachments/listing.hpp"
#include "oracle/violations/jit_failure.hpp"

namespace jitcheck::oracle {
namespace {

constexpr unsigned kAllGracePeriods = JITCHECK_RCU | JITCHECK_TRACE_RCU;

class StepTaker {
 public:
  StepTaker(const bpf::Case& test_case, host::HostedJit& jit, emulator::CallEmulator& emulator,
            host::Recording recording)
      : kernel_(jit, test_case.machine, recording),
        setting_{test_case, jit, kernel_, emulator, code_} {
    emulator.load(kernel_.targets(), recording == host::Recording::lines);
    emulator.instructions.clear();
    if (recording == host::Recording::lines) lister_.emplace(all_, jit);
  }

  StepsTaken run() && {
    try {
      attempt([&] { load_target(); });
      take_steps_until_resume();
      free_all();
    } catch (const Flaw& flaw) {
      taken_.failure = blame_flaw(flaw, setting_);
    } catch (const host::KernelStopped& stopped) {
      taken_.failure = failure_for(stopped.failure, true);
    }
    if (taken_.failure) place_failure(taken_.failure->divergence);
    if (lister_) taken_.listing = std::move(*lister_).finish(taken_.failure);
    return std::move(taken_);
  }

 private:
  using Step = bpf::AttachmentStep;
  using Version = std::vector<std::uint32_t>;  // the links that are attached, oldest first

  void place_failure(Divergence& divergence) const {
    // How many links fit differs from tree to tree.
    divergence.reference_step = divergence.depends_on_size ? 0 : at_;
    divergence.is_through_verifier = divergence.is_of_attachments = true;
    if (at_ != 0 && at_ <= all_.steps.size())
      divergence.message +=
          std::format(", at step {} ({})", at_, print_step(all_, all_.steps[at_ - 1]));
  }

  void load_target() {
    attacher_.emplace(all_, setting_.test_case.machine, kernel_);
    if (all_.target == bpf::Attachments::Target::function) {
      code_.target =
          kernel_.targets().symbols.at(loader::traced_function_name(loader::signature_index(all_)));
      code_.callee = code_.target.start;
    }
    if (!all_.targets_bpf()) return;
    if (all_.has_tail_calls) kernel_.describe(attacher().load_chain());
    const std::vector<host::Image> images = kernel_.describe(attacher().load_target()).images;
    code_.calling_program = images.front().code;
    code_.target = images.back().code;
    code_.callee = images.front().entry;
    for (const host::Image& image : images) list_program(image.code);
  }

  loader::Attacher& attacher() { return attacher_.value(); }

  void list_program(Range code) {
    if (lister_) lister_->add_program(at_, code);
  }

  // An error of bpf(2) either ends the steps rightly, or is a flaw. Returns whether there was none.
  bool attempt(const std::function<void()>& calls, std::optional<std::uint32_t> link = {}) {
    try {
      calls();
      return true;
    } catch (const loader::CommandFailed& failed) {
      unsigned weight = link ? all_.links[*link].weight() : 0;
      for (const std::uint32_t each : attached_) weight += all_.links[each].weight();
      const bool is_over_limit = failed.error == E2BIG && weight > kernel_.facts().link_limit;
      has_ended_ = !is_over_limit;
      if (has_ended_ && !kernel_.has_injected_failure()) explain(failed);
      return false;
    }
  }

  void explain(const loader::CommandFailed& failed) {
    const std::string error = failed.describe_error();
    if (failed.command == BPF_PROG_LOAD && !kernel_.has_accepted()) {
      taken_.is_rejected = true;
      taken_.log = kernel_.log();
      taken_.reason_to_skip = "the verifier rejects it: " + error;
    } else if (failed.command == BPF_PROG_LOAD) {
      throw host::KernelStopped(kernel_.refusal());
    } else if (failed.error == loader::kNotSupported && !has_attached_ &&
               !all_.signature.is_plain()) {
      taken_.reason_to_skip = "this JIT makes no trampoline for " + print_signature(all_.signature);
    } else {
      Flaw flaw(FindingKind::refusal, Message(Violation::attachment_failed, error));
      flaw.depends_on_size =
          (failed.error == E2BIG || failed.error == EFBIG) && !is_shortest_kind();
      if (flaw.depends_on_size) flaw.rule = Violation::trampoline_too_large;
      throw std::move(flaw);
    }
  }

  // The kernel's limit of links is worked out for these.
  [[nodiscard]] bool is_shortest_kind() const {
    return all_.signature.words() <= 1 &&
           std::ranges::all_of(all_.links, [](const bpf::Link& link) {
             return link.kind <= bpf::Link::Kind::fexit && link.cookie == 0 && !link.asks_address;
           });
  }

  void take_steps_until_resume() {
    while (next_ < all_.steps.size() && !has_ended_) {
      const Step& step = all_.steps[next_];
      at_ = ++next_;
      if (step.type == Step::Type::attach) attach(step);
      if (step.type == Step::Type::detach) detach(step.link, step.is_far);
      if (step.type == Step::Type::overflow) overflow(step);
      if (step.type == Step::Type::call) call(step);
      taken_.steps += has_ended_ ? 0 : 1;
      if (step.type == Step::Type::resume && pause_) return;
    }
  }

  void attach(const Step& step) {
    const Version before = attached_;
    const bool is_attached = attempt(
        [&] {
          kernel_.allocate_far(all_.links[step.link].is_far);
          const int program = attacher().load_link(step.link);
          const host::Kernel::Loaded loaded = kernel_.describe(program);
          code_.links[loaded.attachable.prog] = {step.link, loaded.attachable};
          private_stacks_[step.link] = loaded.images[0].private_stack;
          list_program(loaded.images[0].code);
          kernel_.allocate_far(step.is_far);
          kernel_.watch_text();
          descriptors_[step.link] = attacher().attach(step.link, program);
        },
        step.link);
    has_attached_ |= is_attached;
    if (is_attached) attached_.push_back(step.link);
    finish_change(before, step.link, is_attached);
    // What was attached may be cut off if patching has failed halfway, but nothing worse may run.
    if (!is_attached && !pause_ && all_.target != bpf::Attachments::Target::struct_ops)
      call_as({attached_, {}});
  }

  void detach(std::uint32_t link, bool is_far) {
    const Version before = attached_;
    if (std::erase(attached_, link) == 0) return;  // it was over the limit
    kernel_.allocate_far(is_far);
    kernel_.watch_text();
    attempt([&] { attacher().detach(descriptors_.at(link)); });
    // Some trees leave that to a worker.
    kernel_.run_deferred(0);
    if (pause_) pause_->leeway.detached.insert(link);
    finish_change(before, link, true);
  }

  void finish_change(const Version& before, std::uint32_t link, bool is_whole) {
    host::AttachmentLog& log = kernel_.attachments();
    log.live_text.clear();
    if (is_whole) check_ends_of_trampolines();
    if (lister_) lister_->add_changes(at_, log);
    for (const host::TextWrite& write : log.writes) forget(write);
    if (pause_) pause_->leeway.drops_exits = kernel_.facts().drops_exits != 0;
    // After a failure halfway, the code need not be as any version has it.
    if (is_whole && !has_ended_ && !pause_ && all_.targets_bpf()) replay_writes(before, link);
    log.writes.clear();
    let_time_pass();
  }

  // More may be reserved than is written, and the rest must not be whatever the buffer held.
  void check_ends_of_trampolines() {
    const host::Memory& memory = setting_.jit.memory();
    for (const auto& [start, description] : kernel_.attachments().trampolines) {
      if (memory.is_freed(start)) continue;
      Word end = memory.allocation_holding(start).end();
      while (end > start &&
             arm64::effects_of(memory.word_at(end - 4)).outcome == arm64::Outcome::trap)
        end -= 4;
      if (end > start && arm64::effects_of(memory.word_at(end - 4)).branch == arm64::Branch::none)
        throw Flaw(FindingKind::illegal_code, Violation::trampoline_padding_not_traps);
    }
  }

  void forget(const host::TextWrite& write) const {
    setting_.emulator.forget_code({write.address, write.other_bytes.size()});
  }

  void toggle(host::TextWrite& write) const {
    kernel_.toggle(write);
    forget(write);
  }

  // Another CPU may call the target after any write. The kernel also counts on it being harmless to
  // fetch a new call and still read the old target of the PLT.
  void replay_writes(const Version& before, std::uint32_t changed) {
    std::vector<host::TextWrite>& writes = kernel_.attachments().writes;
    if (writes.size() < 2) return;
    const bool is_jump = all_.links[changed].replaces();
    const Qualifier patch_kind =
        before.size() < attached_.size()
            ? (is_jump ? Qualifier::adding_jump : Qualifier::adding_call)
            : (is_jump ? Qualifier::removing_jump : Qualifier::removing_call);
    std::optional<Flaw> found;
    const auto call_after = [&](const host::TextWrite& write) {
      try {
        // The two halves of a session are taken out one by one.
        if (!found) call_as({before, attached_, {}}, {.detached = {changed}});
      } catch (const Flaw& flaw) {
        found.emplace(FindingKind::mismatch, Violation::text_poke_race, flaw.message(), flaw.pc);
        found->patched = write.address;
        found->variety = Message(patch_kind, &write - writes.data());
        // The line that emitted a patched word has no part in what is written over it.
        found->is_anywhere = true;
      }
    };
    for (host::TextWrite& write : std::views::reverse(writes)) toggle(write);
    if (!is_jump && code_.target.holds(writes[1].address, writes[1].other_bytes.size())) {
      toggle(writes[1]);
      call_after(writes[1]);
      toggle(writes[1]);
    }
    for (host::TextWrite& write : writes) {
      toggle(write);
      if (&write != &writes.back()) call_after(write);
    }
    if (!found) return;
    // If the code is wrong after the patch too, or before it, that says more.
    call_as({attached_});
    for (host::TextWrite& write : std::views::reverse(writes)) toggle(write);
    call_as({before, attached_, {}}, {.detached = {changed}});
    for (host::TextWrite& write : writes) toggle(write);
    throw Flaw(*found);
  }

  // As far as a paused call lets grace periods end. Only a function, and a sleepable program, may
  // sleep.
  void let_time_pass() {
    unsigned ending = kAllGracePeriods;
    if (pause_ && pause_->in == bpf::kOriginal) ending = all_.targets_bpf() ? 0 : kAllGracePeriods;
    if (pause_ && pause_->in != bpf::kOriginal)
      ending = all_.links[pause_->in].is_sleepable ? JITCHECK_RCU : 0;
    kernel_.run_deferred(ending);
    if (auto complaint = kernel_.take_complaint()) {
      if (!has_overflowed_) throw host::KernelStopped(std::move(*complaint));
      has_complained_ = true;
    }
  }

  // The guards are what the JIT has written around a private stack. A program without any has none
  // to break. One whose link was over the limit is never detached, and so not seen to be freed.
  void overflow(const Step& step) {
    if (!std::ranges::contains(attached_, step.link)) return;
    const host::Memory& memory = setting_.jit.memory();
    const Range stack = private_stacks_[step.link], whole = memory.allocation_holding(stack.start);
    const Word guards = (whole.size - stack.size) / sizeof(Word);
    if (whole.size == 0 || guards == 0) return;
    const Word address = whole.start + (step.seed % guards * sizeof(Word));
    *memory.on_host(address < stack.start ? address : address + stack.size) = 0;
    has_overflowed_ = true;
  }

  RunOrder run_call(const Step& step, const std::function<void(std::size_t)>& on_pause) {
    if (all_.target == bpf::Attachments::Target::function)
      setting_.emulator.trace(code_.target, kernel_.attachments().tracer);
    if (all_.target == bpf::Attachments::Target::struct_ops) code_.callee = find_operation();
    ++taken_.calls;
    return make_call(setting_, step, on_pause);
  }

  Word find_operation() {
    const Word entry = kernel_.operation(loader::signature_index(all_));
    const host::Memory& memory = setting_.jit.memory();
    if (setting_.jit.options().has(bpf::kKcfi) &&
        (!host::is_text(entry) || memory.word_at(entry - 4) != kernel_.facts().operation_hash))
      throw Flaw(FindingKind::abi, Violation::struct_ops_without_kcfi);
    return entry;
  }

  void require_order(const RunOrder& order, const RunOrder& expected) const {
    if (order == expected) return;
    throw Flaw(
        FindingKind::mismatch, Violation::wrong_program_order,
        std::format("it runs {}; not {}", print_order(all_, order), print_order(all_, expected)));
  }

  // The call may run as any of these.
  void call_as(const std::vector<Version>& versions, const Leeway& leeway = {}) {
    const Step step{.seed = at_};
    const RunOrder order = run_call(step, {});
    const auto expected_of = [&](const Version& version) {
      return expected_order(all_, version, step, leeway, order);
    };
    if (!std::ranges::contains(versions, order, expected_of))
      require_order(order, expected_of(versions[0]));
  }

  void call(const Step& step) {
    const Version version = attached_;
    const std::size_t number = at_;
    Leeway leeway;
    const RunOrder order = run_call(step, [&](std::size_t position) {
      pause_ = {step.pause.value_or(0), {position}};
      take_steps_until_resume();
      leeway = std::exchange(pause_, std::nullopt).value_or(Pause{}).leeway;
      at_ = number;
    });
    require_order(order, expected_order(all_, version, step, leeway, order));
    let_time_pass();
  }

  void free_all() {
    at_ = all_.steps.size() + 1;

    while (!attached_.empty()) detach(attached_.back(), false);
    if (has_overflowed_ && !has_complained_ && !has_ended_)
      throw Flaw(FindingKind::abi, Violation::stack_overflow_not_reported);
    if (auto failure = setting_.jit.unload()) throw host::KernelStopped(std::move(*failure));
  }

  struct Pause {
    std::uint32_t in = 0;
    Leeway leeway;
  };

  host::Kernel kernel_;
  LoadedCode code_;
  CallSetting setting_;
  const bpf::Attachments& all_ = setting_.test_case.attachments.value();
  std::optional<loader::Attacher> attacher_;
  std::optional<StepLister> lister_;
  StepsTaken taken_;
  std::size_t next_ = 0;
  std::size_t at_ = 0;  // the step that is under way, from 1
  Version attached_;
  std::map<std::uint32_t, int> descriptors_;
  std::map<std::uint32_t, Range> private_stacks_;
  std::optional<Pause> pause_;

  bool has_attached_ = false, has_ended_ = false, has_overflowed_ = false, has_complained_ = false;
};

}  // namespace

StepsTaken take_steps(const bpf::Case& test_case, host::HostedJit& jit,
                      emulator::CallEmulator& emulator, host::Recording recording) {
  return StepTaker(test_case, jit, emulator, recording).run();
}

}  // namespace jitcheck::oracle

#include "oracle/attachments/call.hpp"

#include "arm64/disassembly.hpp"
#include "bpf/loader/attachments/functions.hpp"
#include "oracle/violations/abi.hpp"

namespace jitcheck::oracle {
namespace {

class TargetCall {
 public:
  TargetCall(const CallSetting& setting, const bpf::AttachmentStep& call,
             const std::function<void(std::size_t)>& on_pause)
      : setting_(setting),
        call_(call),
        on_pause_(on_pause),
        record_(*reinterpret_cast<loader::Record*>(memory_.on_host(loader::kRecordAddress))),
        caller_(setting.kernel.targets().symbols.at(loader::caller_name(all_))),
        values_(all_, setting.test_case.machine, call, record_, setting.code.target.start,
                setting.jit.features().tail_call_limit) {}

  RunOrder run() && {
    record_.callee = setting_.code.callee;
    emulator_.start(caller_.start, call_.seed);
    do {
      stop_ = emulator_.run();
      try {
        take_stop();
      } catch (Flaw& flaw) {
        if (flaw.pc == 0) flaw.pc = stop_.pc;
        throw;
      }
    } while (stop_.type != Stop::Type::finished);
    return std::move(order_);
  }

 private:
  using Stop = emulator::CallEmulator::Stop;
  static constexpr Word kSavedContext = 0x5a7e'dc0d'e000'0001;

  // Between a program's enter and its exit.
  struct Entered {
    const LoadedCode::LinkProgram* program = nullptr;
    Word context = 0;
    bool has_run = false;
  };

  static void require(bool holds, Violation rule, FindingKind kind = FindingKind::abi) {
    if (!holds) throw Flaw(kind, rule);
  }

  void require_register(unsigned reg, Word expected, Violation rule,
                        FindingKind kind = FindingKind::mismatch) const {
    if (stop_.registers[reg] == expected) return;
    Flaw flaw(kind, rule,
              std::format("{} is {:#x}, not {:#x}", arm64::register_name(reg), stop_.registers[reg],
                          expected));
    flaw.in_register = reg;
    throw std::move(flaw);
  }

  // A pointer with all ones for its tag matches every tag.
  [[nodiscard]] bool points_to(unsigned reg, Word object) const {
    return stop_.registers[reg] == object || stop_.registers[reg] == (object | ~mask_of(56));
  }

  void take_stop() {
    for (const emulator::Event& access : emulator_.stack_accesses) {
      if (const auto wrong = check_access(access, emulator_.effects_at(access.pc)))
        throw Flaw(wrong->kind, wrong->rule, "", access.pc);
    }
    switch (stop_.type) {
      case Stop::Type::trouble:
        throw Flaw(FindingKind::illegal_code, stop_.violation,
                   std::format("at {:#x}", stop_.address));
      case Stop::Type::returned: return check_return();
      case Stop::Type::service: return emulator_.finish_service(serve());
      default:
        require(has_returned_, Violation::no_return_to_caller);
        if (all_.target != bpf::Attachments::Target::subprogram) values_.check_result();
    }
  }

  void check_return() {
    has_returned_ = true;
    require(!entered_, Violation::enter_without_exit);
    require(!held_, Violation::image_reference_leaked);
    for (unsigned reg = arm64::kFirstCalleeSaved; reg <= arm64::kStackPointer; ++reg) {
      if (reg != arm64::kLinkRegister)
        require_register(reg, emulator_.at_call()[reg], Violation::caller_register_clobbered,
                         FindingKind::abi);
    }
  }

  Word serve() {
    const jitcheck_attachment_facts& facts = setting_.kernel.facts();
    require(stop_.registers[arm64::kStackPointer] % 16 == 0, Violation::misaligned_sp_at_call);
    require_register(arm64::kFirstCalleeSaved, emulator_.at_start()[arm64::kFirstCalleeSaved],
                     Violation::kernel_register_clobbered, FindingKind::abi);
    if (stop_.address == bpf::helper_address(loader::kReportingHelper)) return report();
    require(host::kHostedFunctions.holds(stop_.address) &&
                stop_.address % host::kHostedFunctionSpacing == 0,
            Violation::branch_to_unmapped_code, FindingKind::illegal_code);
    check_frames(std::nullopt);
    if (stop_.address == facts.hold || stop_.address == facts.release)
      return count_image(stop_.address == facts.hold);
    for (const auto& [prog, each] : setting_.code.links) {
      if (stop_.address == each.attachable.enter) return enter();
      if (stop_.address == each.attachable.exit) return leave();
    }
    throw Flaw(FindingKind::mismatch, Violation::unexpected_kernel_call);
  }

  // The count keeps the image from being freed while the original runs.
  Word count_image(bool holds) {
    const auto& trampolines = setting_.kernel.attachments().trampolines;
    const auto found = trampolines.find(memory_.allocation_holding(stop_.pc).start);
    require(found != trampolines.end(), Violation::wrong_image_referenced);
    if (!points_to(0, found->second))
      require_register(0, found->second, Violation::wrong_image_referenced);
    require(holds ? !held_ && order_.empty() : held_ && !entered_,
            Violation::image_reference_out_of_order);
    held_ = holds;
    was_released_ = !holds;
    setting_.kernel.call_with_image(stop_.address, found->second);
    return ~stop_.address;
  }

  [[nodiscard]] Word& in_context(Word context, Word offset) const {
    return *emulator_.stack_word(context + offset);
  }

  void check_cookie(const Entered& entered) const {
    const Word offset = setting_.kernel.facts().cookie_offset,
               cookie = all_.links[entered.program->link].cookie;
    if (in_context(entered.context, offset) == cookie) return;
    Flaw flaw(FindingKind::mismatch, Violation::wrong_cookie,
              std::format("{} has {:#x}, not {:#x}", name_of_reporter(all_, entered.program->link),
                          in_context(entered.context, offset), cookie));
    flaw.in_memory = entered.context + offset;
    throw std::move(flaw);
  }

  Word enter() {
    const jitcheck_attachment_facts& facts = setting_.kernel.facts();
    const auto found = setting_.code.links.find(stop_.registers[0]);
    if (found == setting_.code.links.end())
      require_register(0, setting_.code.links.begin()->first, Violation::wrong_enter_program);
    const LoadedCode::LinkProgram& program = found->second;
    if (memory_.is_freed(found->first)) {
      Flaw flaw(FindingKind::abi, Violation::freed_program_called,
                name_of_reporter(all_, program.link));
      flaw.is_anywhere = true;
      throw std::move(flaw);
    }
    require(stop_.address == program.attachable.enter, Violation::wrong_enter_function);
    require(!entered_, Violation::enter_without_exit);
    const bool is_late =
        all_.links[program.link].kind == bpf::Link::Kind::fmod_ret || values_.has_result();
    require(!was_released_ && (held_ || !is_late), Violation::image_not_referenced);
    const Word context = stop_.registers[1];
    require(context >= stop_.registers[arm64::kStackPointer] &&
                emulator_.stack_word(context) != nullptr &&
                context + facts.context_size <= stop_.registers[arm64::kFrameRegister],
            Violation::run_context_outside_frame);
    check_cookie(entered_.emplace(Entered{&program, context}));
    in_context(context, facts.saved_context_offset) = kSavedContext;
    order_.push_back(program.link);
    return values_.start_time(program.link);
  }

  Word leave() {
    if (!entered_) throw Flaw(FindingKind::abi, Violation::exit_without_enter);
    const auto [program, context, has_run] = *entered_;
    entered_.reset();
    const Word start = values_.start_time(program->link);
    require(stop_.address == program->attachable.exit, Violation::wrong_exit_function);
    require(has_run || start == 0, Violation::enter_without_run, FindingKind::mismatch);
    require_register(0, program->attachable.prog, Violation::wrong_exit_program);
    require_register(1, start, Violation::wrong_exit_start_time);
    require_register(2, context, Violation::wrong_exit_run_context);
    require(in_context(context, setting_.kernel.facts().saved_context_offset) == kSavedContext,
            Violation::run_context_overwritten);
    return ~start;
  }

  void check_turn_of(std::uint32_t reporter) {
    const bool is_link = reporter < all_.links.size();
    require(is_link || (reporter >= bpf::kOriginal && reporter <= loader::kLastTailCalled),
            Violation::unexpected_helper_call);
    if (!is_link || all_.links[reporter].kind == bpf::Link::Kind::freplace) {
      require(!entered_, Violation::enter_without_exit);
      order_.push_back(reporter);
      return;
    }
    if (!entered_ || entered_->program->link != reporter || std::exchange(entered_->has_run, true))
      throw Flaw(FindingKind::mismatch, Violation::run_without_enter);
    require(values_.start_time(reporter) != 0, Violation::skipped_program_run,
            FindingKind::mismatch);
    check_cookie(*entered_);
  }

  Word report() {
    const auto reporter =
        static_cast<std::uint32_t>(std::min<Word>(record_.seen.reporter, UINT32_MAX));
    check_turn_of(reporter);
    check_frames(reporter);
    const Word answer = values_.on_report(reporter);
    if (reporter == bpf::kOriginal) spoil_stack_arguments();
    if (call_.pause == reporter && !std::exchange(has_paused_, true)) on_pause_(order_.size());
    return answer;
  }

  // A C function may overwrite the arguments that it has on the stack. They are what it has read
  // above its own frame.
  void spoil_stack_arguments() const {
    for (const emulator::Event& access : emulator_.stack_accesses) {
      const Word address = access.address & ~Word{7};
      if (access.type == emulator::Event::Type::read && !all_.targets_bpf() &&
          setting_.code.target.holds(access.pc) &&
          address >= stop_.registers[arm64::kFrameRegister] + 16)
        *emulator_.stack_word(address) = scramble(call_.seed, address);
    }
  }

  [[nodiscard]] Word return_address_at(Word place) const {
    return emulator::strip_signature(*emulator_.stack_word(place));
  }

  // Where the frame chain has its return addresses. Those into a trampoline are only counted.
  std::vector<Word> unwind(unsigned& trampolines) const {
    std::vector<Word> callers;
    Word lowest = stop_.registers[arm64::kStackPointer];
    for (Word frame = stop_.registers[arm64::kFrameRegister];
         frame != emulator_.at_start()[arm64::kFrameRegister];
         frame = *emulator_.stack_word(frame)) {
      require(frame >= lowest && emulator_.stack_word(frame) != nullptr &&
                  emulator_.stack_word(frame + 8) != nullptr,
              Violation::broken_frame_chain);
      lowest = frame + 16;
      const Word address = return_address_at(frame + 8);
      const bool is_in_trampoline = setting_.kernel.attachments().trampolines.contains(
          memory_.allocation_holding(address).start);
      if (is_in_trampoline) ++trampolines;
      if (!is_in_trampoline) callers.push_back(frame + 8);
    }
    return callers;
  }

  // To whoever unwinds the stack, a trampoline looks as if its target had called it.
  void check_frames(std::optional<std::uint32_t> reporter) const {
    unsigned trampolines = 0;
    const std::vector<Word> callers = unwind(trampolines);
    std::vector<Range> expected;
    if ((!reporter || trampolines != 0) && all_.target != bpf::Attachments::Target::struct_ops)
      expected.push_back(setting_.code.target);
    if (all_.target == bpf::Attachments::Target::subprogram && reporter != loader::kCallingProgram)
      expected.push_back(setting_.code.calling_program);
    expected.insert(expected.end(),
                    {{emulator_.at_call()[arm64::kLinkRegister], 1}, {emulator::kKernelReturn, 1}});
    const auto [missed, stray] = std::ranges::mismatch(
        expected, callers,
        [&](Range code, Word place) { return code.holds(return_address_at(place)); });
    if (missed != expected.end() || stray != callers.end()) {
      Flaw flaw(FindingKind::abi, Violation::wrong_backtrace);
      if (stray != callers.end()) flaw.in_memory = *stray;
      throw std::move(flaw);
    }
    require(reporter != bpf::kOriginal || trampolines == 0 || held_,
            Violation::image_not_referenced);
  }

  const CallSetting& setting_;
  const bpf::AttachmentStep& call_;
  const std::function<void(std::size_t)>& on_pause_;
  const bpf::Attachments& all_ = setting_.test_case.attachments.value();
  const host::Memory& memory_ = setting_.jit.memory();
  emulator::CallEmulator& emulator_ = setting_.emulator;
  loader::Record& record_;
  Range caller_;
  CallValues values_;
  Stop stop_;
  RunOrder order_;
  std::optional<Entered> entered_;
  bool held_ = false, was_released_ = false, has_paused_ = false, has_returned_ = false;
};

}  // namespace

RunOrder make_call(const CallSetting& setting, const bpf::AttachmentStep& call,
                   const std::function<void(std::size_t)>& on_pause) {
  return TargetCall(setting, call, on_pause).run();
}

}  // namespace jitcheck::oracle

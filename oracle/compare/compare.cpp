#include "oracle/compare/compare.hpp"

#include <algorithm>

#include "arm64/disassembly.hpp"
#include "bpf/case/printer.hpp"
#include "oracle/compare/segment.hpp"
#include "oracle/violations/abi.hpp"
#include "support/text.hpp"

namespace jitcheck::oracle {
namespace {

using Expected = bpf::Event;
using Actual = emulator::Event;
using Symptom = Divergence::Symptom;

// Walks the reference's events and the emulator's side by side. Only the first divergence is kept.
class Comparer {
 public:
  explicit Comparer(const TracePair& traces)
      : traces_(traces),
        code_(traces.code),
        frames_(traces.trace(), traces.code),
        expected_(traces.trace().events) {}

  Comparison run() && {
    frames_.call(0, state_at(*actual_++).registers, true);
    while (!divergence_ && !expected_.empty()) {
      const Expected& next = expected_.front();
      if (next.stands_alone && next.by_kernel) {
        compare_inlined_write();
      } else if (next.faults && is_guarded(next)) {
        compare_guarded_load();
      } else if (next.stands_alone) {
        compare_lone_access();
      } else if (next.size != 0) {
        compare_segment();
      } else {
        compare_transfer();
      }
    }
    return {std::move(divergence_), std::move(frames_)};
  }

 private:
  enum class Owner : std::uint8_t {
    program,
    jit,
    doubtful,  // in the JIT's part of the stack, but by the code of a load, store or atomic
  };

  [[nodiscard]] const emulator::Snapshot& state_at(const Actual& event) const {
    return traces_.execution.snapshots[event.snapshot];
  }

  [[nodiscard]] const emulator::Origin* instruction_behind(const Actual& event) const {
    const emulator::Origin* sharer = code_.sharer_of(event.pc);
    if (sharer != nullptr && event.is_access() && frames_.overlaps_live_frame(event)) return sharer;
    return code_.body_origin_of(event.pc);
  }

  void fail(std::optional<Divergence> divergence, const Expected& expected, const Actual& actual) {
    if (divergence_ || !divergence) return;
    divergence_ = std::move(divergence);
    divergence_->input = traces_.input;
    divergence_->reference_step = expected.step;
    divergence_->machine_step = actual.step;
    divergence_->pc = actual.pc;
  }

  void mismatch(Symptom symptom, const Expected& expected, const Actual& actual,
                std::string_view what) {
    if (divergence_) return;
    fail(Divergence{FindingKind::mismatch,
                    symptom,
                    {},
                    std::format("{}: {}", describe(traces_.test_case(), expected.at), what)},
         expected, actual);
  }

  void differ(Symptom symptom, const Expected& expected, const Actual& actual,
              std::string_view what, std::string expected_value, std::string got) {
    if (divergence_) return;
    mismatch(symptom, expected, actual, what);
    divergence_->expected = std::move(expected_value);
    divergence_->actual = std::move(got);
  }

  [[nodiscard]] std::string describe_access(const Actual& access) const {
    return std::format("{} {} at {}{}", access.type == Actual::Type::write ? "writes" : "reads",
                       counted(access.size, "byte"), frames_.describe(access.address),
                       access.faults || access.is_skipped ? " (a fault)" : "");
  }

  void wrong_place(const Expected& expected, const Actual& actual) {
    const std::string expected_value = frames_.describe(expected.address);
    differ(Symptom::address, expected, actual,
           std::format("{}, not {} at {}", describe_access(actual), counted(expected.size, "byte"),
                       expected_value),
           expected_value, frames_.describe(actual.address));
  }

  void check_value(const Expected& expected, const Actual& actual, bpf::Value expected_value,
                   Word got, std::string_view verb) {
    if (frames_.agrees(expected_value, got)) return;
    differ(
        Symptom::value, expected, actual,
        std::format("{} {}, not {}", verb, frames_.describe(got), frames_.describe(expected_value)),
        frames_.describe(expected_value), frames_.describe(got));
  }

  // The emitted code did `actual` when `expected` was due.
  void out_of_turn(const Expected& expected, const Actual& actual) {
    Divergence found{FindingKind::mismatch, Symptom::control};
    std::string deed = std::format("jumps to {:#x}, which is no program or helper", actual.address);
    if (actual.is_access()) deed = describe_access(actual);
    if (actual.type == Actual::Type::helper) deed = "calls a helper";
    if (actual.type == Actual::Type::call) deed = "calls a subprogram";
    if (actual.type == Actual::Type::tail_call) deed = "makes a tail call";
    if (actual.type == Actual::Type::ret) deed = "returns";
    if (actual.type == Actual::Type::out_of_time) {
      found.kind = FindingKind::hang;
      deed = "runs on without end";
    } else if (actual.violation) {
      found = {FindingKind::illegal_code, Symptom::word, *actual.violation};
      deed = std::format("traps at '{}', as {}", arm64::disassemble(code_.word_at(actual.pc)),
                         *actual.violation);
    } else if (actual.type == Actual::Type::illegal_instruction) {
      const bool is_unpredictable =
          code_.effects_at(actual.pc).outcome == arm64::Outcome::unpredictable;
      found = {FindingKind::illegal_code, Symptom::word,
               is_unpredictable ? Violation::unpredictable_instruction
                                : Violation::undefined_instruction};
      found.is_word_illegal = is_unpredictable;
      deed = std::format(
          "{} at '{}'", is_unpredictable ? "is unpredictable" : "traps",
          arm64::disassemble(code_.origin_of(actual.pc) != nullptr ? code_.word_at(actual.pc) : 0));
    }
    const emulator::Origin* origin = instruction_behind(actual);
    found.message =
        std::format("the code{} {}; the reference goes on to {}",
                    origin != nullptr ? " of " + describe(traces_.test_case(), origin->at) : "",
                    deed, describe(traces_.test_case(), expected.at));
    fail(std::move(found), expected, actual);
  }

  // For a JIT in which no one register was seen to hold r10.
  void place_frame(bpf::Location at, const Actual& access) {
    if (!frames_.is_own_stack(access.address, access.size) || frames_.overlaps_live_frame(access))
      return;
    for (const Expected& expected : expected_) {
      if (expected.segment != expected_.front().segment) return;
      if (expected.at == at) return frames_.suggest(expected.address, access.address);
    }
  }

  // Inlined code may read what it likes, and a store to the context goes where the kernel keeps
  // that field. A wrong one shows in the values that the program gets.
  [[nodiscard]] bool is_choice_of_verifier(const Actual& access, bpf::Location at) const {
    const bpf::Kind kind = instruction_at(traces_.test_case(), at).kind();
    if (access.faults || access.is_skipped) return false;
    return access.type == Actual::Type::read
               ? kind == bpf::Kind::builtin_call
               : kind == bpf::Kind::store_context &&
                     bpf::kContextArea.holds(access.address, access.size);
  }

  Owner owner_of(const Actual& access) {
    const emulator::Origin* origin = instruction_behind(access);
    if (origin != nullptr && is_choice_of_verifier(access, origin->at)) return Owner::jit;
    const bool for_program =
        origin != nullptr && code_.effects_at(access.pc).stack_pointer_move == 0 &&
        instruction_at(traces_.test_case(), origin->at).form->accesses_memory();
    if (for_program) place_frame(origin->at, access);
    if (access.faults || access.is_skipped || frames_.overlaps_live_frame(access))
      return Owner::program;
    if (frames_.is_own_stack(access.address, access.size)) {
      return for_program ? Owner::doubtful : Owner::jit;
    }
    const bool reads = access.type == Actual::Type::read;
    return reads && traces_.address_space.is_kernel_data(access.address, access.size)
               ? Owner::jit
               : Owner::program;
  }

  // Takes accesses while `belongs` holds for those of the program, and steps over the JIT's own.
  // The last event is never taken: it ends the run, and may be needed again.
  template <class Belongs>
  void gather(Belongs belongs) {
    sure_.clear();
    all_.clear();
    for (;; ++actual_) {
      frames_.observe(*actual_);
      if (!actual_->is_access()) return;
      const Owner owner = owner_of(*actual_);
      if (owner == Owner::jit) {
        fail(check_access(*actual_, code_.effects_at(actual_->pc)), expected_.front(), *actual_);
        continue;
      }
      if (!belongs(*actual_)) return;
      all_.push_back(actual_);
      if (owner == Owner::program) sure_.push_back(actual_);
      if (actual_->faults) return;
    }
  }

  void gather_segment(bpf::Location at, bool only_that_instruction) {
    gather([&](const Actual& access) {
      const emulator::Origin* origin = instruction_behind(access);
      if (origin == nullptr || !origin->at.in_same_function(at) ||
          (!all_.empty() && access.lap != all_[0]->lap)) {
        return false;
      }
      if (only_that_instruction) return origin->at == at;
      const bpf::Form& form = *instruction_at(traces_.test_case(), origin->at).form;
      return origin->segment_end == code_.segment_end_of(at) && !form.stands_alone() &&
             form.kind != bpf::Kind::builtin_call;
    });
  }

  // After the addresses, as a wrong address is the better account of an access below SP.
  void check_gathered(const Expected& expected) {
    for (const Actual* access : all_)
      fail(check_access(*access, code_.effects_at(access->pc)), expected, *access);
  }

  // An instruction may spill around its own access, but not instead of it.
  [[nodiscard]] bool doubtful_are_spills() const {
    return all_.size() == sure_.size() || std::ranges::all_of(all_, [&](const Actual* access) {
             return std::ranges::any_of(sure_, [&](const Actual* sure) {
               return instruction_behind(*sure)->at == instruction_behind(*access)->at;
             });
           });
  }

  void compare_segment() {
    const Expected& first = expected_.front();
    const auto end = std::ranges::find_if(expected_, [&](const Expected& event) {
      return event.segment != first.segment || event.size == 0 || event.stands_alone;
    });
    const std::span segment(expected_.begin(), end);
    gather_segment(first.at, false);
    if (!doubtful_are_spills() || !same_effect(segment, sure_, frames_)) explain_segment(segment);
    check_gathered(first);
    expected_ = expected_.subspan(segment.size());
  }

  void explain_segment(std::span<const Expected> segment) {
    for (std::size_t index = 0; index < segment.size() && !divergence_; ++index) {
      const Expected& expected = segment[index];
      const Actual& actual = index < all_.size() ? *all_[index] : *actual_;
      if (index >= all_.size() || instruction_behind(actual)->at != expected.at) {
        out_of_turn(expected, actual);
      } else if (!same_place(expected, actual, frames_)) {
        wrong_place(expected, actual);
      } else {
        check_value(expected, actual, expected.value, actual.value, "stores");
      }
    }
    if (segment.size() >= all_.size()) return out_of_turn(segment.back(), *actual_);
    // An extra access by a later instruction is not the fault of the segment's last one.
    const Actual& extra = *all_[segment.size()];
    const bool is_later = instruction_behind(extra)->at.index > segment.back().at.index;
    out_of_turn(is_later ? expected_[segment.size()] : segment.back(), extra);
  }

  void compare_lone_access() {
    const Expected& expected = expected_.front();
    gather_segment(expected.at, true);
    const Accesses& accesses = sure_.empty() ? all_ : sure_;
    if (accesses.empty()) return out_of_turn(expected, *actual_);
    if (expected.faults) {
      compare_fault(expected, *accesses.front());
    } else if (expected.type == Expected::Type::atomic) {
      compare_atomic(expected, accesses);
    } else if (!same_place(expected, *accesses.front(), frames_)) {
      wrong_place(expected, *accesses.front());
    } else {
      check_value(expected, *accesses.front(), expected.value, accesses.front()->value, "stores");
    }
    if (accesses.size() > 1 && (expected.faults || expected.type != Expected::Type::atomic))
      out_of_turn(expected, *accesses[1]);
    check_gathered(expected);
    expected_ = expected_.subspan(1);
  }

  // How it lays out an object such as an iterator is up to the verifier.
  void compare_inlined_write() {
    const Expected& expected = expected_.front();
    gather_segment(expected.at, true);
    const auto start = frames_.resolve(expected.address);
    for (const Actual* access : sure_) {
      if (access->faults ||
          (start && !Range{*start, expected.size}.holds(access->address, access->size)))
        wrong_place(expected, *access);
    }
    check_gathered(expected);
    expected_ = expected_.subspan(1);
  }

  [[nodiscard]] bool is_guarded(const Expected& access) const {
    return code_.is_verified() && traces_.features.has(bpf::kUserAddressGuard) &&
           instruction_at(traces_.test_case(), access.at).form->space == bpf::Space::probed &&
           bpf::is_user_address(access.address.bits);
  }

  // A load from a page that user space has mapped would not be handled as a fault.
  void compare_guarded_load() {
    const Expected& expected = expected_.front();
    gather([](const Actual&) { return false; });
    const emulator::Origin* origin = actual_->is_access() ? instruction_behind(*actual_) : nullptr;
    if (origin != nullptr && origin->at == expected.at &&
        actual_->address == expected.address.bits) {
      const Violation rule = expected.address.bits >> 56 != 0
                                 ? Violation::probe_of_tagged_user_address
                                 : Violation::probe_of_user_address;
      Divergence found{FindingKind::abi, Symptom::word, rule,
                       std::format("{}: {}, {:#x}", describe(traces_.test_case(), expected.at),
                                   rule, actual_->address)};
      found.is_anywhere = true;
      fail(found, expected, *actual_);
    }
    expected_ = expected_.subspan(1);
  }

  void compare_fault(const Expected& expected, const Actual& access) {
    if (access.address != expected.address.bits) return wrong_place(expected, access);
    if (access.is_skipped) return;
    Divergence found{FindingKind::mismatch, Symptom::word, Violation::unhandled_fault,
                     std::format("{}: {}", describe(traces_.test_case(), expected.at),
                                 Violation::unhandled_fault)};
    found.is_anywhere = true;
    fail(found, expected, access);
  }

  // However it is emitted, it must touch only its place, indivisibly, and leave the right value.
  void compare_atomic(const Expected& expected, const Accesses& accesses) {
    const Actual* last_write = nullptr;
    for (const Actual* access : accesses) {
      if (!same_place(expected, *access, frames_)) return wrong_place(expected, *access);
      if (!code_.effects_at(access->pc).indivisible) {
        return mismatch(Symptom::word, expected, *access,
                        "uses a plain load or store, which is not atomic");
      }
      if (access->type == Actual::Type::write) last_write = access;
    }
    if (last_write != nullptr) {
      check_value(expected, *last_write, expected.value, last_write->value, "stores");
    } else if (expected.value.is_defined() &&
               frames_.resolve(expected.value) != frames_.resolve(expected.old)) {
      if (actual_->type > Actual::Type::ret) return out_of_turn(expected, *actual_);
      mismatch(Symptom::value, expected, *accesses.back(), "stores nothing");
    }
  }

  [[nodiscard]] static Actual::Type counterpart(Expected::Type type) {
    if (type == Expected::Type::helper) return Actual::Type::helper;
    if (type == Expected::Type::call) return Actual::Type::call;
    return type == Expected::Type::tail_call ? Actual::Type::tail_call : Actual::Type::ret;
  }

  void compare_transfer() {
    const Expected& expected = expected_.front();
    gather([](const Actual&) { return false; });
    const Actual& actual = *actual_;
    if (actual.type != counterpart(expected.type)) return out_of_turn(expected, actual);
    const emulator::Snapshot& state = state_at(actual);
    if (expected.type == Expected::Type::exit) {
      if (frames_.active().back().by_kernel)
        check_value(expected, actual, expected.value, state.registers[0], "returns");
      fail(check_return(actual, state, frames_), expected, actual);
      if (!divergence_) frames_.leave();
    } else if (expected.type == Expected::Type::helper) {
      compare_helper_call(expected, actual);
    } else {
      enter_function(expected, actual);
    }
    ++actual_;
    expected_ = expected_.subspan(1);
  }

  // Only the bits of its type count.
  void check_argument(const Expected& expected, const Actual& actual, unsigned index,
                      bpf::Value expected_value, Word got) {
    if (divergence_ || !expected_value.is_defined()) return;
    // For a case with no type of program, the loader keeps the real context in spare registers.
    if (code_.is_verified() && got == bpf::kContextAddress &&
        traces_.test_case().machine.program_type == bpf::ProgramType::none)
      return;
    const bpf::Case& test_case = traces_.test_case();
    if (const bpf::Prototype* prototype =
            test_case.prototype_of(instruction_at(test_case, expected.at)))
      got = zero_extend(got, prototype->arguments[index].size * 8);
    if (frames_.agrees(expected_value, got)) return;
    check_value(expected, actual, expected_value, got,
                std::format("passes {}{} =", index < bpf::kRegisterArguments ? "r" : "argument ",
                            index + 1));
    if (divergence_) divergence_->argument = index;
  }

  void compare_helper_call(const Expected& expected, const Actual& actual) {
    const bpf::HelperCall& call = traces_.trace().helper_calls[expected.index];
    if (actual.address != helper_address(traces_.test_case(), call.id))
      mismatch(Symptom::control, expected, actual, "calls another helper");
    const emulator::Snapshot& state = state_at(actual);
    for (unsigned index = 0; index < call.arguments.size(); ++index)
      check_argument(expected, actual, index, call.arguments[index], state.registers[index]);
    for (unsigned index = 0; index < call.stack_arguments.size() && !divergence_; ++index)
      check_argument(expected, actual, bpf::kRegisterArguments + index, call.stack_arguments[index],
                     state.stack_arguments[index]);
    fail(check_call(state_at(actual), frames_), expected, actual);
  }

  void enter_function(const Expected& expected, const Actual& actual) {
    if (!code_.origin_of(actual.address)
             ->at.in_same_function(traces_.trace().frames[expected.index])) {
      mismatch(Symptom::control, expected, actual, "enters the wrong function");
    } else if (expected.type == Expected::Type::tail_call) {
      for (unsigned left = expected.unwound; left != 0; --left) frames_.leave();
      frames_.tail_call(expected.index);
    } else {
      if (!expected.by_kernel) fail(check_call(state_at(actual), frames_), expected, actual);
      frames_.call(expected.index, state_at(actual).registers, expected.by_kernel);
    }
  }

  const TracePair& traces_;
  const emulator::CodeMap& code_;
  FrameMap frames_;
  std::span<const Expected> expected_;  // what is left of them
  const Actual* actual_ = traces_.execution.events.data();
  Accesses sure_;  // the program's accesses, from gather()
  Accesses all_;   // and the doubtful ones among them
  std::optional<Divergence> divergence_;
};

}  // namespace

Comparison compare(const TracePair& traces) { return Comparer(traces).run(); }

}  // namespace jitcheck::oracle

#include "triage/reproduce/observable.hpp"

#include <algorithm>
#include <ranges>

#include "bpf/case/editing.hpp"
#include "bpf/case/environment.hpp"
#include "bpf/case/liveness.hpp"
#include "bpf/case/stack_arguments.hpp"
#include "bpf/reference/interpreter.hpp"
#include "bpf/reference/verifier/forecast.hpp"
#include "triage/reproduce/concretize.hpp"

namespace jitcheck::reproducers {
namespace {

using bpf::Code;
using bpf::form_named;
using bpf::Instruction;
using bpf::Kind;
using bpf::Register;

// These two registers are free at an exit and at a tail call.
constexpr Register kPointer = 4, kWord = 5;
constexpr std::size_t kMostFoldedBytes = 128;
// In the region that keeps the sum.
constexpr std::int16_t kSumOffset = 0, kEntriesOffset = 8, kDetourOffset = 16;

// A kernel shows only the low half of a result.
void add_halves(Code& code) {
  code.insert(code.end(), {bpf::copy_of(kWord, 0), with_imm(form_named("rsh64_imm"), kWord, 32),
                           with_src(form_named("add64_reg"), 0, kWord)});
}

// A region lies elsewhere in a kernel.
bool is_plain_number(const std::optional<bpf::Value>& value) {
  return value && value->is_number() && !bpf::kRegionArea.holds(value->bits);
}

struct Means {
  bool folds_memory = false;         // frames and regions
  bool keeps_sum_in_memory = false;  // so that it outlives a tail call, and can count them
  bool changes_stores = false;
  // No result may depend on a stored address, and a verifier may decide a comparison of a register
  // with itself.
  bool changes_operands = false;
};

// Gives one function a register that sums up what it has seen.
class Folder {
 public:
  Folder(const bpf::Case& test_case, bpf::Location at, const bpf::Reference& reference,
         const FirstSteps& first_steps, Means means, std::span<const bpf::Location> watched)
      : case_(test_case),
        at_(at),
        reference_(reference),
        first_steps_(first_steps),
        means_(means),
        watched_(watched) {}

  bpf::Function run() && {
    bpf::Function folded = function_;
    bpf::Registers free = bpf::kCalleeSaved;
    if (std::ranges::none_of(function_.code,
                             [](const Instruction& each) { return each.form->calls(); }))
      free |= bpf::only(3) & ~liveness_.before(at_.function, 0);
    free &= ~named_in(function_);
    if (free == 0) return folded;
    sum_ = bpf::includes(free, 3) ? 3 : *bpf::last_of(free);
    Code prefix;
    code_ = &prefix;
    start();
    rewrite(folded, std::move(prefix), [&](std::uint32_t index, Code& code) {
      code_ = &code;
      at_.index = index;
      expand(function_.code[index]);
    });
    return folded;
  }

 private:
  void put(const Instruction& instruction) { code_->push_back(instruction); }
  void put(const char* form, Register dst, Register src, int off = 0, std::int64_t imm = 0) {
    put({&form_named(form), dst, src, static_cast<std::int16_t>(off), imm});
  }
  void fold(Register reg) {
    put("mul64_imm", sum_, 0, 0, 31);
    put("add64_reg", sum_, reg);
  }
  [[nodiscard]] int frame_size() const {
    return means_.folds_memory
               ? static_cast<int>(round_up(reference_.stack_depths[at_.program][at_.function], 8))
               : 0;
  }
  [[nodiscard]] Instruction pointer_to_sum(Register reg) const {
    return bpf::region_pointer(reg, case_.regions.size());
  }

  // The frame is reached through a copy of r10, which a JIT does not rebase.
  void start() {
    if (frame_size() != 0) put(bpf::copy_of(0, bpf::kFramePointer));
    for (int depth = 8; depth <= frame_size(); depth += 8)
      put("stdw", 0, 0, -depth, 0x11223300 + depth);
    put(bpf::constant(sum_, 1));
    if (at_.function != 0 || !means_.keeps_sum_in_memory) return put(bpf::constant(0, 0));
    // A JIT that loses the count of tail calls would else run on for hours.
    put(pointer_to_sum(kPointer));
    put("ldxdw", 0, kPointer, kEntriesOffset);
    put("add64_imm", 0, 0, 0, 1);
    put("stxdw", kPointer, 0, kEntriesOffset);
    put("jle64_imm", 0, 0, 0, reference_.traces[0].tail_calls + 1);
    put("exit", 0, 0);
  }

  void expand(const Instruction& instruction) {
    const bool is_watched = std::ranges::contains(watched_, at_);
    if (instruction.kind() == Kind::exit) finish();
    if (instruction.kind() == Kind::tail_call && means_.keeps_sum_in_memory) {
      fold_frame();
      save_sum();
    }
    if (instruction.kind() == Kind::branch && is_watched && means_.keeps_sum_in_memory)
      hide_value(instruction.dst);
    if (instruction.kind() == Kind::helper_call && is_watched) fold_arguments();
    put(means_.changes_operands && is_watched ? with_plain_operands(instruction) : instruction);
    if (instruction.kind() == Kind::tail_call) put(bpf::constant(0, 0));
    if (instruction.kind() == Kind::local_call) fold(0);
    if (!is_watched || successors(function_, at_.index).empty() || instruction.kind() == Kind::jump)
      return;
    put("add64_imm", sum_, 0, 0, 1);
    if (instruction.output() &&
        (gives_number(*instruction.output()) || gets_filling(instruction)) &&
        !gives_kernels_value(instruction, case_.machine.program_type))
      fold(*instruction.output());
    if (instruction.form->space == bpf::Space::arena && instruction.kind() != Kind::load)
      read_back(instruction);
  }

  // It may first put what the new operands need.
  Instruction with_plain_operands(Instruction instruction) {
    const auto other = spare(liveness_.before(at_.function, at_.index));
    if (!other || !bpf::includes(instruction.inputs(), instruction.src) ||
        instruction.form->has_imm)
      return instruction;
    if (instruction.kind() == Kind::store && !gives_number(instruction.src)) {
      put(bpf::constant(*other, 1));
      instruction.src = *other;
    } else if (instruction.kind() == Kind::branch && instruction.src == instruction.dst) {
      put(pointer_to_sum(*other));
      put("ldxdw", *other, *other, kDetourOffset);
      instruction.src = *other;
    }
    return instruction;
  }

  // The helper that a kernel has in its place does not read its arguments.
  void fold_arguments() {
    for (Register reg = 1; bpf::includes(bpf::kArguments, reg); ++reg) {
      if (is_plain_number(first_value(reg, &FirstStep::before))) fold(reg);
    }
  }

  // As the reference had it when it first ran this instruction; nothing if it never did.
  [[nodiscard]] std::optional<bpf::Value> first_value(Register reg,
                                                      bpf::RegisterFile FirstStep::* moment) const {
    const auto step = first_steps_.find(at_);
    if (step == first_steps_.end()) return std::nullopt;
    return (step->second.*moment)[reg];
  }

  [[nodiscard]] bool gives_number(Register reg) const {
    return is_plain_number(first_value(reg, &FirstStep::after));
  }

  // A load from a part of the frame that the case never writes finds what start() has put there.
  [[nodiscard]] bool gets_filling(const Instruction& instruction) const {
    if (instruction.kind() != Kind::load || frame_size() == 0) return false;
    const auto loaded = first_value(instruction.dst, &FirstStep::after);
    return loaded && !loaded->is_defined();
  }

  [[nodiscard]] std::optional<Register> spare(bpf::Registers live) const {
    return bpf::last_of((bpf::kArguments | bpf::only(0)) & ~live & ~bpf::only(sum_));
  }

  // The verifier removes a branch that it can decide, and the JIT never sees it.
  void hide_value(Register reg) {
    const auto pointer = spare(liveness_.before(at_.function, at_.index));
    if (!pointer || reg == bpf::kFramePointer) return;
    put(pointer_to_sum(*pointer));
    put("stxdw", *pointer, reg, kDetourOffset);
    put("ldxdw", reg, *pointer, kDetourOffset);
  }

  void read_back(const Instruction& store) {
    const auto word = spare(liveness_.after(at_.function, at_.index));
    if (!word || store.output() == store.base()) return;
    put(store.form->size >= 4 ? "arena_ldxw" : "arena_ldxb", *word, store.base(), store.off);
    fold(*word);
  }

  void fold_frame() {
    if (frame_size() != 0) put(bpf::copy_of(kPointer, bpf::kFramePointer));
    for (int depth = 8; depth <= frame_size(); depth += 8) {
      put("ldxdw", kWord, kPointer, -depth);
      fold(kWord);
    }
  }

  void fold_regions() {
    for (std::uint32_t region = 0; means_.folds_memory && region < case_.regions.size(); ++region) {
      // Only a lookup leads to the values of a map.
      if (case_.regions[region].map) continue;
      const int size =
          static_cast<int>(std::min(case_.regions[region].bytes.size(), kMostFoldedBytes));
      if (size != 0) put(bpf::region_pointer(kPointer, region));
      for (int offset = 0; offset < size; offset += size - offset >= 8 ? 8 : 1) {
        put(size - offset >= 8 ? "ldxdw" : "ldxb", kWord, kPointer, offset);
        fold(kWord);
      }
    }
  }

  void save_sum() {
    put(pointer_to_sum(kPointer));
    put("ldxdw", kWord, kPointer, kSumOffset);
    fold(kWord);
    put("stxdw", kPointer, sum_, kSumOffset);
  }

  void finish() {
    const bool is_callback = program_.has([&](const Instruction& each) {
      return each.kind() == Kind::load_function && each.target == at_.function;
    });
    if (is_callback && !means_.keeps_sum_in_memory) return;
    fold_frame();
    if (at_.function == 0) fold_regions();
    if (means_.keeps_sum_in_memory) save_sum();
    if (is_callback) return put("and64_imm", 0, 0, 0, 1);
    put("add64_reg", 0, sum_);
    if (at_.function != 0) return;
    if (means_.keeps_sum_in_memory) {
      put("ldxdw", kWord, kPointer, kEntriesOffset);
      put("add64_reg", 0, kWord);
    }
    add_halves(*code_);
  }

  const bpf::Case& case_;
  bpf::Location at_;
  const bpf::Reference& reference_;
  const FirstSteps& first_steps_;
  Means means_;
  std::span<const bpf::Location> watched_;
  const bpf::Program& program_ = case_.programs[at_.program];
  const bpf::Function& function_ = program_.functions[at_.function];
  bpf::Liveness liveness_{case_, program_};
  Register sum_ = 0;
  Code* code_ = nullptr;
};

// What a verifier makes of a program may depend on how many instructions come before a branch. So
// this variant adds only what brings the upper half of the result into the lower one.
bpf::Case with_upper_half_shown(bpf::Case test_case) {
  for (bpf::Program& program : test_case.programs) {
    bpf::Function& main = program.functions[0];
    rewrite(main, {}, [&](std::uint32_t index, Code& code) {
      if (main.code[index].kind() == Kind::exit) add_halves(code);
      code.push_back(main.code[index]);
    });
  }
  return test_case;
}

// With no failure to go by, all of a short case but for its loops.
std::vector<bpf::Location> places_to_watch(const bpf::Case& test_case,
                                           const std::optional<oracle::Failure>& failure) {
  constexpr std::size_t kLongestWatchedWhole = 64;
  std::vector<bpf::Location> watched;
  if (failure && failure->culprit) watched.push_back(*failure->culprit);
  if (failure && failure->shown_at) watched.push_back(*failure->shown_at);
  if (failure || test_case.slot_count() > kLongestWatchedWhole) return watched;
  for_each_instruction(test_case, [&](const Instruction& each, bpf::Location at) {
    if (each.kind() == Kind::branch ? each.target > at.index : each.inputs() != 0)
      watched.push_back(at);
  });
  return watched;
}

// So that a neighbour, or a place that was not written, differs from the right one.
void tell_bytes_apart(bpf::Case& test_case) {
  const auto mark = [](bpf::Bytes& bytes) {
    for (std::size_t at = 0; at < bytes.size(); ++at) {
      if (bytes[at] == 0) bytes[at] = static_cast<std::uint8_t>(1 + (at % 251));
    }
  };
  if (test_case.uses_arena())
    test_case.arena.resize(std::max(test_case.arena.size(), kMostFoldedBytes));
  mark(test_case.arena);
  for (bpf::Region& region : test_case.regions) mark(region.bytes);
}

// The minimizer has made each constant zero that it could, so a wrong place may hold the right
// value.
void tell_stores_apart(bpf::Case& test_case) {
  std::int64_t mark = 0x40;
  for_each_instruction(test_case, [&](Instruction& each, bpf::Location) {
    const bool stores = each.kind() == Kind::store || each.kind() == Kind::store_argument;
    if (stores && each.form->has_imm && each.imm == 0) each.imm = ++mark;
  });
}

// No result may depend on an address, so an argument that is one cannot show that it was mixed up.
bpf::Case with_constant_stack_arguments(bpf::Case test_case) {
  std::int32_t mark = 0x80;
  for_each_instruction(test_case, [&](Instruction& each, bpf::Location) {
    if (each.kind() == Kind::store_argument && !each.form->has_imm)
      each = bpf::store_constant_argument(each.argument(), ++mark);
  });
  return test_case;
}

bool is_valid(const bpf::Case& test_case, const bpf::TreeFeatures& features) {
  try {
    interpret(test_case, features);
  } catch (const bpf::InvalidCase&) {
    return false;
  }
  return true;
}

// A kernel runs a loop that only may_goto ends for a time of its own, so no sum may count its
// turns.
void drop_timed_places(std::vector<bpf::Location>& watched, bpf::Case test_case,
                       const bpf::Reference& reference, const bpf::TreeFeatures& features) {
  if (test_case.machine.may_goto_turns++ == bpf::Machine().may_goto_turns ||
      !is_valid(test_case, features))
    return;
  const bpf::Reference longer =
      interpret(test_case, features, {bpf::kMaxSteps, bpf::kMaxRecordedSteps});
  std::erase_if(watched, [&](bpf::Location at) {
    return std::ranges::count(reference.traces[0].steps, at, &bpf::Step::at) !=
           std::ranges::count(longer.traces[0].steps, at, &bpf::Step::at);
  });
}

std::vector<bpf::Case> folded_variants(const bpf::Case& test_case,
                                       const std::optional<oracle::Failure>& failure,
                                       const bpf::TreeFeatures& features) {
  const bpf::Reference reference =
      interpret(test_case, features, {bpf::kMaxSteps, bpf::kMaxRecordedSteps});
  const bool is_astray =
      !failure || failure->divergence.symptom == oracle::Divergence::Symptom::address;
  std::vector<bpf::Location> watched = places_to_watch(test_case, failure);
  drop_timed_places(watched, test_case, reference, features);
  const FirstSteps first_steps = first_steps_in(reference.traces[0]);
  std::vector<bpf::Case> variants;
  for (const Means means : {Means{is_astray, false},
                            {!is_astray, false},
                            {true, true},
                            {false, true},
                            {true, false, true},
                            {true, true, false, true}}) {
    bpf::Case variant = test_case;
    for_each_function(variant, [&](bpf::Function& function, bpf::Location at) {
      function = Folder(test_case, at, reference, first_steps, means, watched).run();
    });
    if (is_astray || means.changes_stores) tell_bytes_apart(variant);
    if (means.changes_stores) tell_stores_apart(variant);
    if (means.keeps_sum_in_memory)
      variant.regions.push_back({"sum", bpf::Bytes(kDetourOffset + 8)});
    variants.push_back(std::move(variant));
  }
  variants.push_back(with_upper_half_shown(test_case));
  if (is_astray && failure && failure->shown_at) {
    // A frame that lies in the wrong place may do no harm while it is small.
    constexpr unsigned kDeepFrame = 256;
    const bpf::Location at{failure->shown_at->program, failure->shown_at->function};
    bpf::Reference deeper = reference;
    unsigned& depth = deeper.stack_depths[at.program][at.function];
    depth = std::max(depth, kDeepFrame);
    variants.emplace_back(test_case).programs[at.program].functions[at.function] =
        Folder(test_case, at, deeper, first_steps, {true}, watched).run();
  }
  return variants;
}

}  // namespace

std::vector<bpf::Case> make_observable(const bpf::Case& test_case,
                                       const std::optional<oracle::Failure>& failure,
                                       const bpf::TreeFeatures& features) {
  std::vector<bpf::Case> variants = folded_variants(test_case, failure, features);
  if (const bpf::Case plain = with_constant_stack_arguments(test_case);
      plain != test_case && is_valid(plain, features))
    variants.append_range(folded_variants(plain, failure, features) | std::views::as_rvalue);
  const bpf::Forecast before = forecast_verifier(test_case);
  std::erase_if(variants, [&](const bpf::Case& variant) {
    if (!is_valid(variant, features)) return true;
    const bpf::Forecast after = forecast_verifier(variant);
    return (!before.rejection && after.rejection) || (!before.leak && after.leak);
  });
  return variants;
}

}  // namespace jitcheck::reproducers

#include "bpf/import/origins.hpp"

#include "bpf/case/environment.hpp"

namespace jitcheck::importers {
namespace {

using bpf::Kind;
using MaybeOrigin = std::optional<Origin>;

// A compiler puts an unaligned field together from its bytes.
void join(Origin& one, const Origin& other) {
  const bool are_adjacent =
      one.offset + one.size == other.offset || other.offset + other.size == one.offset;
  if (one.kind != Origin::Kind::bytes || other.kind != one.kind || one.region != other.region ||
      !are_adjacent || one.size + other.size > sizeof(Word))
    return;
  one.offset = std::min(one.offset, other.offset);
  one.size += other.size;
}

class Follower {
 public:
  Follower(const bpf::Case& test_case, const bpf::Attempt& attempt)
      : case_(test_case), attempt_(attempt), steps_(attempt.trace.steps) {}

  Origins run() && {
    for (std::size_t index = 0; index + 1 < steps_.size(); ++index) {
      follow(steps_[index], steps_[index + 1]);
      if (steps_[index + 1].nesting > steps_[index].nesting) callers_.push_back(registers_);
      for (; callers_.size() >= steps_[index + 1].nesting; callers_.pop_back())
        std::copy_n(&callers_.back()[6], 4, &registers_[6]);
    }
    if (attempt_.stray && steps_.size() == attempt_.trace.step_count + 1)
      found_.of_stray = registers_[attempt_.stray->pointer];
    return std::move(found_);
  }

 private:
  using Place = std::pair<std::int32_t, Word>;  // a frame, and an address

  void follow(const bpf::Step& step, const bpf::Step& next) {
    const bpf::Instruction& instruction = instruction_at(case_, step.at);
    const bpf::Form& form = *instruction.form;
    MaybeOrigin& dst = registers_[instruction.dst];
    const MaybeOrigin src = form.has_src ? registers_[instruction.src] : std::nullopt;
    const bpf::Value base = step.registers[instruction.base()];
    const Place place{base.frame, base.bits + as_word(instruction.off)};
    switch (form.kind) {
      case Kind::alu:
        if (!dst || form.op == bpf::Op::mov || form.op == bpf::Op::movsx) dst = src;
        if (form.op == bpf::Op::bit_or && dst && src) join(*dst, *src);
        break;
      case Kind::load: dst = origin_at(place, form.size, step.at); break;
      case Kind::store: store(place, form.size, src); break;
      case Kind::load_imm64: dst = Origin{.kind = Origin::Kind::constant, .load = step.at}; break;
      case Kind::branch: compare(instruction, step, next); break;
      case Kind::helper_call: call(instruction, step); break;
      default:
        if (const auto output = instruction.output()) registers_[*output].reset();
    }
  }

  [[nodiscard]] MaybeOrigin origin_at(Place place, unsigned size, bpf::Location at) const {
    if (const auto stored = memory_.find(place); stored != memory_.end()) {
      MaybeOrigin origin = stored->second;
      if (origin) origin->size = std::min(origin->size, size);
      return origin;
    }
    const Word region = (place.second - bpf::kRegionArea.start) / bpf::kObjectSpacing;
    if (place.first != bpf::Value::kNumber || region >= case_.regions.size()) return std::nullopt;
    return Origin{Origin::Kind::bytes, static_cast<std::uint32_t>(region),
                  place.second - bpf::region_address(region), size, at};
  }

  void store(Place place, std::size_t size, MaybeOrigin origin) {
    for (; size != 0; --size, ++place.second) {
      memory_[place] = origin;
      if (origin && origin->size <= 1) origin.reset();
      if (!origin) continue;
      ++origin->offset;
      --origin->size;
    }
  }

  void compare(const bpf::Instruction& branch, const bpf::Step& step, const bpf::Step& next) {
    const Word left = step.registers[branch.dst].bits;
    const Word right = branch.form->has_src ? step.registers[branch.src].bits : as_word(branch.imm);
    const bool is_taken = next.at.index == branch.target;
    if (registers_[branch.dst])
      found_.comparisons.push_back({step.at, is_taken, *registers_[branch.dst], left, right});
    if (branch.form->has_src && registers_[branch.src])
      found_.comparisons.push_back({step.at, is_taken, *registers_[branch.src], right, left});
  }

  void call(const bpf::Instruction& instruction, const bpf::Step& step) {
    registers_[0].reset();
    if (bpf::is_fixed_helper(instruction.imm) || instruction.imm == bpf::kLoopId) return;
    const auto found = attempt_.trace.effects.find(ordinal_++);
    if (found == attempt_.trace.effects.end()) return;
    const bpf::HelperEffect& effect = found->second;
    if (effect.missed_in) registers_[0] = Origin{Origin::Kind::miss, *effect.missed_in};
    if (!effect.streamed_from) return;
    registers_[0] =
        Origin{Origin::Kind::bytes, stream_, *effect.streamed_from, sizeof(Word), step.at};
    for (const bpf::HelperEffect::Write& write : effect.writes) {
      const bpf::Value buffer = step.registers[write.through];
      const auto size = static_cast<unsigned>(write.bytes.size());
      store({buffer.frame, buffer.bits}, size,
            Origin{Origin::Kind::bytes, stream_, *effect.streamed_from + sizeof(Word), size,
                   step.at});
    }
  }

  const bpf::Case& case_;
  const bpf::Attempt& attempt_;
  const std::vector<bpf::Step>& steps_;
  std::uint32_t stream_ = std::ranges::find(case_.regions, bpf::kStreamName, &bpf::Region::name) -
                          case_.regions.begin();
  std::array<MaybeOrigin, bpf::kRegisterCount> registers_;
  std::vector<decltype(registers_)> callers_;
  std::map<Place, MaybeOrigin> memory_;  // of each byte that the run has written
  unsigned ordinal_ = 0;
  Origins found_;
};

}  // namespace

Origins follow_origins(const bpf::Case& test_case, const bpf::Attempt& attempt) {
  return Follower(test_case, attempt).run();
}

}  // namespace jitcheck::importers

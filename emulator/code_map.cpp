#include "emulator/code_map.hpp"

#include <algorithm>

namespace jitcheck::emulator {

CodeMap::CodeMap(const bpf::Case& test_case, const std::vector<bpf::LoweredProgram>& lowered,
                 std::vector<std::vector<host::Image>> images, const host::HostedJit& jit,
                 std::optional<std::map<std::uint32_t, Word>> callees)
    : memory_(jit.memory()),
      callees_(std::move(callees)),
      has_lse_(test_case.machine.lse),
      options_(jit.options()),
      images_(std::move(images)),
      functions_(images_.size()),
      span_(memory_.used_part_of(test_case.machine.far_images ? host::kFarText : host::kNearText)),
      origins_((span_.size + 3) / 4),
      effects_(origins_.size()) {
  for (std::size_t program = 0; program < images_.size(); ++program) {
    for (std::size_t function = 0; function < images_[program].size(); ++function) {
      add_function({static_cast<std::uint16_t>(program), static_cast<std::uint16_t>(function)},
                   test_case.programs[program].functions[function], lowered[program][function]);
    }
  }
}

void CodeMap::add_function(bpf::Location at, const bpf::Function& source,
                           const bpf::LoweredFunction& lowered) {
  const host::Image& image = image_of(at);
  Function& function = functions_[at.program].emplace_back(
      Function{.stack_depth = lowered.stack_depth - lowered.hidden_stack});
  for (const std::uint32_t slot : lowered.starts)
    function.starts.push_back(image.address_of_slot(slot));
  const auto mark = [&](Word from, Word to, const Origin& origin) {
    for (Word address = from; address < to && span_.holds(address); address += 4) {
      origins_[(address - span_.start) / 4] = origin;
    }
  };
  mark(image.code.start, function.starts.front(), {Origin::Part::prologue, at});
  mark(function.starts.back(), image.code.end(), {Origin::Part::epilogue, at});
  function.segment_ends.resize(source.code.size());
  std::uint32_t segment_end = 0;
  for (at.index = source.code.size(); at.index-- > 0;) {
    const bool is_removed = lowered.starts[at.index] == lowered.starts[at.index + 1];
    if (source.code[at.index].ends_segment() && !is_removed) segment_end = at.index;
    function.segment_ends[at.index] = segment_end;
    const Origin origin{Origin::Part::body, at, segment_end};
    const Word start = function.starts[at.index];
    mark(start, function.starts[at.index + 1], origin);
    const bool follows_added_store =
        at.index == 0 ? lowered.hidden_stack != 0
                      : lowered.starts[at.index - 1] != lowered.starts[at.index] &&
                            (source.code[at.index - 1].kind() == bpf::Kind::may_goto ||
                             source.code[at.index - 1].form->calls());
    if (!follows_added_store || is_removed || start != function.starts[at.index + 1]) continue;
    for (Word address = image.address_of_slot(lowered.starts[at.index] - 1);
         address < start && span_.holds(address); address += 4) {
      sharers_[address] = origin;
    }
  }
}

std::optional<std::uint32_t> CodeMap::callee_at(const bpf::Case& test_case, Word from,
                                                Word to) const {
  const Origin* origin = callees_ ? body_origin_of(from) : nullptr;
  const auto id =
      origin != nullptr ? loader::callee_id(instruction_at(test_case, origin->at)) : std::nullopt;
  return id && callees_->at(*id) == to ? id : helper_at(test_case, to);
}

const Origin* CodeMap::origin_of(Word address) const {
  if (!span_.holds(address) || address % 4 != 0) return nullptr;
  const auto& origin = origins_[(address - span_.start) / 4];
  return origin ? &*origin : nullptr;
}

const Origin* CodeMap::body_origin_of(Word address) const {
  const Origin* origin = origin_of(address);
  return origin != nullptr && origin->part == Origin::Part::body ? origin : nullptr;
}

const Origin* CodeMap::sharer_of(Word address) const {
  const auto found = sharers_.find(address);
  return found != sharers_.end() ? &found->second : nullptr;
}

bool CodeMap::is_in_body(Word address) const {
  return body_origin_of(address) != nullptr || sharers_.contains(address);
}

const arm64::Effects& CodeMap::effects_at(Word address) const {
  static constexpr arm64::Effects kNone;
  if (origin_of(address) == nullptr) return kNone;
  auto& effects = effects_[(address - span_.start) / 4];
  if (!effects) effects = arm64::effects_of(word_at(address), has_lse_);
  return *effects;
}

Range CodeMap::code_of(bpf::Location at) const {
  const std::vector<Word>& starts = function_at(at).starts;
  return {starts[at.index], starts[at.index + 1] - starts[at.index]};
}

}  // namespace jitcheck::emulator

#include "solver/ir/looks.hpp"

#include <ranges>

#include "bpf/isa/encoding.hpp"

namespace jitcheck::solver::ir {

void Looks::follow_copy(Word to, Range from) {
  if (from.start == slots_.start && from.size == slots_.size) slots_.start = to;
}

bool Looks::pass_loop_head(std::size_t depth, const Block& head, Word counter, Word bound,
                           bool goes_on) {
  for (Word* number : {&counter, &bound}) {
    if (*number - slots_.start <= slots_.size)
      *number = (*number - slots_.start) / sizeof(bpf::Slot);
  }
  auto loop = std::ranges::find_if(
      loops_, [&](const Loop& each) { return each.depth == depth && each.head == &head; });
  if (loop == loops_.end()) {
    // A loop over pairs may leave out an instruction or two at either end.
    const auto is_first = [](Word slot) { return slot + 1 <= 2; };
    const auto is_last = [&](Word slot) { return (slots_.size / sizeof(bpf::Slot)) - slot <= 2; };
    loop = loops_.insert(
        loop, {depth, &head,
               (is_first(counter) && is_last(bound)) || (is_last(counter) && is_first(bound)), 0});
  }
  loop->counter = counter;
  const bool is_scan = loop->is_scan;
  loops_.erase(goes_on ? loop + 1 : loop, loops_.end());
  return is_scan;
}

void Looks::leave(std::size_t depth) {
  while (!loops_.empty() && loops_.back().depth >= depth) loops_.pop_back();
}

std::optional<Word> Looks::current() const {
  const auto inner_first = std::views::reverse(loops_);
  const auto scan = std::ranges::find_if(inner_first, &Loop::is_scan);
  return scan != inner_first.end() ? std::optional(scan->counter) : std::nullopt;
}

bool Looks::is_look(const Memory& memory, Word address) const {
  static const Word wide = bpf::form_named("lddw").opcode;
  const Word seen = (address - slots_.start) / sizeof(bpf::Slot);
  const Word own = current().value_or(seen);
  return seen != own && (seen != own + 1 ||
                         memory.peek(slots_.start + (own * sizeof(bpf::Slot)), 1) != Term(wide));
}

std::optional<Term> Looks::read(const Memory& memory, Word address, unsigned size,
                                const std::string& place) {
  const Word seen = (address - slots_.start) / sizeof(bpf::Slot);
  const unsigned offset = (address - slots_.start) % sizeof(bpf::Slot);
  if (seen == subject_ && !current())
    throw NotUnderstood("{} reads an instruction outside any loop over the program", place);
  if (!is_look(memory, address)) return std::nullopt;
  has_looked_from_subject_ = has_looked_from_subject_ || current() == subject_;
  const std::optional<Term> shown = view_({current().value_or(0), seen, offset + size > 2});
  return shown ? std::optional(field(*shown, offset * 8, size * 8)) : std::nullopt;
}

}  // namespace jitcheck::solver::ir

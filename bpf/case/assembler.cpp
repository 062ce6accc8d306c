#include "bpf/case/assembler.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>

#include "bpf/case/statement.hpp"
#include "support/text.hpp"

namespace jitcheck::bpf {
namespace {

constexpr const char* kNothingToRepeat = "an instruction must follow '.repeat'";

// A program's instructions in one row, before it is cut into functions.
class Listing {
 public:
  void add(Statement statement) {
    const Instruction& instruction = statement.unlinked.instruction;
    if (instruction.kind() == Kind::exit && !first_exit_) first_exit_ = statements_.size();
    positions_.push_back(positions_.back() + instruction.slots());
    if (positions_.back() > kMaxSlots) {
      throw InvalidCase(instruction.line,
                        std::format("the program is over the limit of {} instructions", kMaxSlots));
    }
    statements_.push_back(std::move(statement));
  }

  void add_label(std::string_view name, unsigned line) {
    if (!labels_.emplace(name, statements_.size()).second) {
      throw InvalidCase(line, std::format("the label {} is defined twice", excerpt(name)));
    }
  }

  void start_function() { functions_.try_emplace(statements_.size()); }
  // For the function that the next instruction is in.
  void describe_function(std::function<void(Function&)> change) {
    changes_.emplace_back(statements_.size(), std::move(change));
  }

  std::vector<Function> link() {
    functions_.try_emplace(0);
    for (std::size_t index = 0; index < statements_.size(); ++index) {
      Instruction& instruction = statements_[index].unlinked.instruction;
      const bool calls = instruction.form->names_function();
      if (calls || instruction.form->names_instruction()) instruction.target = target_of(index);
      if (calls) functions_.try_emplace(instruction.target);
    }
    if (functions_.size() > kMaxFunctions) {
      throw InvalidCase(statements_.back().unlinked.instruction.line,
                        std::format("the program has over {} functions", kMaxFunctions));
    }
    for (std::size_t index = 0; index < statements_.size(); ++index) place(index);
    for (const auto& [index, change] : changes_) change(holder_of(index)->second);
    std::vector<Function> functions;
    functions.reserve(functions_.size());
    for (auto& [start, function] : functions_) functions.push_back(std::move(function));
    return functions;
  }

 private:
  using Functions = std::map<std::size_t, Function>;  // by their first statement

  Functions::iterator holder_of(std::size_t index) { return --functions_.upper_bound(index); }

  [[nodiscard]] std::uint32_t target_of(std::size_t index) const {
    const Statement& statement = statements_[index];
    const unsigned line = statement.unlinked.instruction.line;
    std::size_t target = 0;
    if (statement.label.empty()) {
      const std::int64_t slot = positions_[index + 1] + statement.unlinked.distance;
      const auto found = std::ranges::lower_bound(positions_, slot);
      if (slot >= 0 && found != positions_.end() && *found != slot) {
        throw InvalidCase(line, "the target is the second half of a 64-bit load");
      }
      target = slot < 0 ? statements_.size() : found - positions_.begin();
    } else if (const auto label = labels_.find(statement.label); label != labels_.end()) {
      target = label->second;
    } else if (statement.label == "exit" && first_exit_) {
      target = *first_exit_;
    } else {
      throw InvalidCase(line, std::format("there is no label {}", excerpt(statement.label)));
    }
    if (target >= statements_.size()) throw InvalidCase(line, "the target is outside the program");
    return static_cast<std::uint32_t>(target);
  }

  void place(std::size_t index) {
    Instruction instruction = statements_[index].unlinked.instruction;
    const auto holder = holder_of(index);
    if (instruction.form->names_function()) {
      instruction.target = std::distance(functions_.begin(), holder_of(instruction.target));
    } else if (instruction.form->names_instruction()) {
      if (holder_of(instruction.target) != holder) {
        throw InvalidCase(instruction.line, "the jump leaves its function");
      }
      instruction.target -= holder->first;
    }
    holder->second.code.push_back(instruction);
  }

  std::vector<Statement> statements_;
  std::vector<std::int64_t> positions_{0};
  std::map<std::string, std::size_t, std::less<>> labels_;
  std::optional<std::size_t> first_exit_;
  std::vector<std::pair<std::size_t, std::function<void(Function&)>>> changes_;
  Functions functions_;
};

template <class Named>
std::uint32_t index_named(const std::vector<Named>& items, const Statement& statement,
                          std::string_view what) {
  const auto found = std::ranges::find(items, statement.name, &Named::name);
  if (found == items.end()) {
    throw InvalidCase(statement.unlinked.instruction.line,
                      std::format("there is no {} named {}", what, excerpt(statement.name)));
  }
  return static_cast<std::uint32_t>(found - items.begin());
}

// Takes off "name:", or the "12: (b7)" that starts a line of the verifier's log.
std::string_view take_label(const Line& line, Listing& listing) {
  const std::size_t colon = line.text.find(':');
  if (colon == std::string_view::npos) return line.text;
  const std::string_view label = trim(line.text.substr(0, colon));
  const std::string_view rest = trim(line.text.substr(colon + 1));
  if (label.empty() || !std::ranges::all_of(label, is_word_letter)) return line.text;
  if (!parse_number(label)) listing.add_label(label, line.number);
  return rest.size() > 4 && rest[0] == '(' && rest[3] == ')' ? trim(rest.substr(4)) : rest;
}

// Returns how many times the next instruction stands.
Word follow_directive(const Line& line, Listing& listing) {
  const auto words = split_words(line.text);
  const Word number = words.size() == 2 ? parse_number(words[1]).value_or(~Word{0}) : ~Word{0};
  if (words[0] == ".repeat" && number >= 1 && number <= kMaxSlots) return number;
  if (words[0] == ".function" && words.size() == 1) {
    listing.start_function();
  } else if (words[0] == ".stack" && number <= kMaxStackDepth) {
    listing.describe_function([number](Function& function) { function.min_stack_depth = number; });
  } else if (words[0] == ".stack_arguments" && number <= kMaxStackArguments) {
    listing.describe_function(
        [number](Function& function) { function.min_stack_arguments = number; });
  } else if (words[0] == ".private_stack" && words.size() == 1) {
    listing.describe_function([](Function& function) { function.private_stack = true; });
  } else if (words[0] == ".exception_callback" && words.size() == 1) {
    listing.start_function();
    listing.describe_function([](Function& function) { function.is_exception_callback = true; });
  } else {
    throw InvalidCase(
        line.number,
        std::format("{} is not '.function', '.exception_callback', '.private_stack', "
                    "'.stack N' with N up to {}, '.stack_arguments N' with N up to {}, or '.repeat "
                    "N' with N from 1 to {}",
                    excerpt(line.text), kMaxStackDepth, kMaxStackArguments, kMaxSlots));
  }
  return 1;
}

}  // namespace

std::vector<Function> assemble(std::span<const Line> lines, const Case& context) {
  Listing listing;
  Word repeats = 1;
  for (const Line& labelled : lines) {
    const Line line{labelled.number, take_label(labelled, listing)};
    if (line.text.empty()) continue;
    if (line.text.starts_with('.')) {
      if (repeats != 1) throw InvalidCase(line.number, kNothingToRepeat);
      repeats = follow_directive(line, listing);
      continue;
    }
    Statement statement = parse_statement(line);
    Instruction& instruction = statement.unlinked.instruction;
    if (instruction.kind() == Kind::load_array) {
      instruction.target = index_named(context.arrays, statement, "program array");
    } else if (instruction.kind() == Kind::load_region) {
      instruction.target = index_named(context.regions, statement, "region");
    }
    for (; repeats > 1; --repeats) listing.add(statement);
    listing.add(std::move(statement));
  }
  if (repeats != 1) throw InvalidCase(lines.back().number, kNothingToRepeat);
  return listing.link();
}

std::vector<Function> disassemble(std::span<const Slot> slots, std::span<const unsigned> lines,
                                  const Resolver& resolve) {
  Listing listing;
  for (std::size_t at = 0; at < slots.size();) {
    auto decoded = resolve ? resolve(slots.subspan(at)) : std::nullopt;
    if (!decoded) decoded = decode(slots.subspan(at));
    if (!decoded) {
      throw InvalidCase(lines[at],
                        std::format("{:#018x} is no known instruction, or sets a reserved field",
                                    std::bit_cast<Word>(slots[at])));
    }
    decoded->instruction.line = lines[at];
    at += decoded->instruction.slots();
    listing.add({*decoded});
  }
  return listing.link();
}

}  // namespace jitcheck::bpf

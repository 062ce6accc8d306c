#include "solver/ir/footprint.hpp"

#include <algorithm>
#include <cstring>

#include "support/digest.hpp"
#include "support/format.hpp"

namespace jitcheck::solver::ir {
namespace {

struct Met {
  std::size_t index = 0;  // in its function
  Use use = Use::none;
};

// `use_of` gets the place of a block in the walk, and the block.
std::vector<Met> walk(const Function& function, const auto& use_of) {
  std::vector<Met> met;
  std::vector<bool> is_met(function.blocks.size());
  if (!is_met.empty()) {
    met.emplace_back();
    is_met[0] = true;
  }
  for (std::size_t place = 0; place < met.size(); ++place) {
    const Block& block = function.blocks[met[place].index];
    met[place].use = use_of(place, block);
    if (met[place].use == Use::none) continue;
    for (const std::size_t next : block.code.back().blocks) {
      if (!is_met[next]) met.push_back({next});
      is_met[next] = true;
    }
  }
  return met;
}

void for_each_walk(const Program& program, const Footprint& footprint, const auto& take) {
  for (const auto& [name, digits] : footprint) {
    const auto function = std::ranges::find(program.functions, name, &Function::name);
    if (function == program.functions.end()) continue;
    take(*function, walk(*function, [&digits](std::size_t place, const Block&) {
      return place < digits.size() ? static_cast<Use>(digits[place] - '0') : Use::none;
    }));
  }
}

// A function's address changes whenever another is added before it.
std::string spell_constant(const Program& program, Word value) {
  const Word index = (value - kFirstFunction) / 4;
  if (index >= program.functions.size()) return std::format("{:x}", value);
  const Function& function = program.functions[index];
  return std::format("@{}+{}/{}/{}", function.name, value % 4, function.parameters,
                     function.blocks.empty());
}

class CodePrinter {
 public:
  CodePrinter(const Program& program, const Function& function, const std::vector<Met>& met)
      : program_(program),
        function_(function),
        met_(met),
        places_(function.blocks.size(), met.size()) {
    for (std::size_t place = 0; place < met.size(); ++place) places_[met[place].index] = place;
    for (std::size_t parameter = 0; parameter < function.parameters; ++parameter)
      number_of(parameter);
    find_needed_locals();
  }

  std::string print() {
    text_ = std::format("{}/{}\n", function_.name, function_.parameters);
    for (const auto& [index, use] : met_) {
      const Block& block = function_.blocks[index];
      text_ += use == Use::none ? "unused\n" : block.heads_loop ? "loop\n" : "block\n";
      if (use == Use::none) continue;
      for (const Instruction& instruction : block.code) {
        if (!only_computes(instruction) || is_needed_[instruction.result]) print(instruction);
      }
    }
    return std::move(text_);
  }

 private:
  // A value that only other blocks use, such as a new variable at the top of a long switch, changes
  // nothing in these.
  void find_needed_locals() {
    std::vector<const Instruction*> pending, makers(function_.locals);
    for (const auto& [index, use] : met_) {
      if (use == Use::none) continue;
      for (const Instruction& each : function_.blocks[index].code)
        only_computes(each) ? void(makers[each.result] = &each) : pending.push_back(&each);
    }
    while (!pending.empty()) {
      const Instruction& user = *pending.back();
      pending.pop_back();
      for (std::size_t way = 0; way < user.operands.size(); ++way) {
        const auto [kind, local] = user.operands[way];
        if (kind != Operand::Kind::local || is_needed_[local] ||
            (user.opcode == Opcode::phi && !is_used(user.blocks[way])))
          continue;
        is_needed_[local] = true;
        if (makers[local] != nullptr) pending.push_back(makers[local]);
      }
    }
  }

  [[nodiscard]] bool is_used(std::size_t block) const {
    return places_[block] < met_.size() && met_[places_[block]].use != Use::none;
  }

  std::size_t number_of(std::size_t local) {
    return locals_.try_emplace(local, locals_.size()).first->second;
  }

  std::string spell(const Operand& operand) {
    if (operand.kind == Operand::Kind::undefined) return " undefined";
    if (operand.kind == Operand::Kind::constant)
      return " " + spell_constant(program_, operand.value);
    return std::format(" %{}", number_of(operand.value));
  }

  void print(const Instruction& instruction) {
    // Named one by one, so that a new field cannot be forgotten.
    const auto& [opcode, bits, operand_bits, result, operands, numbers, blocks, increments, place,
                 column] = instruction;
    text_ += std::format("%{} = {} {} {} {} [{}]", number_of(result), static_cast<int>(opcode),
                         bits, operand_bits, increments, join(numbers, " "));
    if (opcode == Opcode::phi) {
      std::map<std::size_t, const Operand*> taken;
      for (std::size_t way = 0; way < blocks.size(); ++way) {
        if (is_used(blocks[way])) taken.emplace(places_[blocks[way]], &operands[way]);
      }
      for (const auto& [from, operand] : taken)
        text_ += std::format(" {}:{}", from, spell(*operand));
    } else {
      for (const Operand& operand : operands) text_ += spell(operand);
      for (const std::size_t next : blocks) text_ += std::format(" >{}", places_[next]);
    }
    text_ += '\n';
  }

  const Program& program_;
  const Function& function_;
  const std::vector<Met>& met_;
  std::vector<std::size_t> places_;  // in the walk, by index
  std::vector<bool> is_needed_ = std::vector<bool>(function_.locals);
  std::map<std::size_t, std::size_t> locals_;
  std::string text_;
};

}  // namespace

Footprint footprint_in(const Program& program) {
  Footprint footprint;
  for (const Function& function : program.functions) {
    const auto met =
        walk(function, [&](std::size_t, const Block& block) { return program.uses[block.number]; });
    if (met.empty() || met[0].use == Use::none) continue;
    for (const Met& each : met)
      footprint[function.name] += std::to_string(static_cast<int>(each.use));
  }
  return footprint;
}

std::string digest_of_code(const Program& program, const Footprint& footprint) {
  std::string text;
  for_each_walk(program, footprint, [&](const Function& function, const std::vector<Met>& met) {
    std::string& known = program.digests[function.name + " " + footprint.at(function.name)];
    if (known.empty()) known = digest(CodePrinter(program, function, met).print());
    text += known;
  });
  return digest(text);
}

std::string digest_of_data(const Program& program) {
  std::string text = std::format("{}\n", program.globals.size());
  for (const auto& [bytes, writable] : program.globals) {
    text += std::format("{} {}:", bytes.size(), writable);
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(Word)) {
      Word word = 0;
      std::memcpy(&word, &bytes[at], std::min(sizeof word, bytes.size() - at));
      text += " " + spell_constant(program, word);
    }
    text += '\n';
  }
  for (const auto& [name, value] : program.enumerators) text += std::format("{} {}\n", name, value);
  return digest(text);
}

void retrace(const Program& program, const Footprint& footprint) {
  for_each_walk(program, footprint, [&](const Function& function, const std::vector<Met>& met) {
    for (const auto& [index, use] : met) program.note(function.blocks[index], use);
  });
}

}  // namespace jitcheck::solver::ir

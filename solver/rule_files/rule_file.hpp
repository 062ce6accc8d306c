// Reads a user's rule. docs/rules.md describes the format.
#pragma once

#include <map>

#include "bpf/isa/instruction.hpp"
#include "support/text.hpp"

namespace jitcheck::solver {

struct RuleFile {
  // C, with the line at which it starts.
  struct Text {
    unsigned line = 0;
    std::string code;
  };

  // A statement whose operands may be names, or C.
  struct Pattern {
    bpf::Instruction instruction;  // with the operands that are written out
    std::string dst, src, off, imm;
    std::string exit;        // the name of a jump's target outside the statements
    std::size_t target = 0;  // else the statement that it goes to
  };

  // A register goes by its letter after an r.
  enum class Type : std::uint8_t { wide, immediate, offset, exit, reg };

  std::string path;
  std::map<std::string, Type> names;
  std::vector<Pattern> statements;
  unsigned names_line = 0;
  std::optional<Text> when, emit;
  std::vector<Pattern> replacement;       // unless it has `emit`
  std::map<std::string, unsigned> terms;  // the operands that are C, each with its line
};

bool is_rule_file(std::string_view content);
// Throws InputError, which names the file and the line.
RuleFile parse_rule_file(const std::string& path, std::string_view content);

}  // namespace jitcheck::solver

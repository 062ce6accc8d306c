// C arrays of the kernel's BPF_* macros. All around them is taken for prose.
#include "bpf/import/expression.hpp"
#include "bpf/import/formats.hpp"
#include "support/text.hpp"

namespace jitcheck::importers {
namespace {

// The fields of each slot, five at a time: opcode, dst, src, off, imm.
struct Macro {
  std::size_t parameters;
  std::string_view fields;
};

const std::map<std::string_view, Macro>& macros() {
  static const std::map<std::string_view, Macro> all{
      {"bpf_raw_insn", {5, "a, b, c, d, e"}},
      {"bpf_alu64_reg", {3, "a | 0x0f, b, c, 0, 0"}},
      {"bpf_alu32_reg", {3, "a | 0x0c, b, c, 0, 0"}},
      {"bpf_alu64_imm", {3, "a | 0x07, b, 0, 0, c"}},
      {"bpf_alu32_imm", {3, "a | 0x04, b, 0, 0, c"}},
      {"bpf_alu64_reg_off", {4, "a | 0x0f, b, c, d, 0"}},
      {"bpf_alu32_reg_off", {4, "a | 0x0c, b, c, d, 0"}},
      {"bpf_alu64_imm_off", {4, "a | 0x07, b, 0, d, c"}},
      {"bpf_alu32_imm_off", {4, "a | 0x04, b, 0, d, c"}},
      {"bpf_endian", {3, "a | 0xd4, b, 0, 0, c"}},
      {"bpf_bswap", {2, "0xd7, a, 0, 0, b"}},
      {"bpf_mov64_reg", {2, "0xbf, a, b, 0, 0"}},
      {"bpf_mov32_reg", {2, "0xbc, a, b, 0, 0"}},
      {"bpf_mov64_imm", {2, "0xb7, a, 0, 0, b"}},
      {"bpf_mov32_imm", {2, "0xb4, a, 0, 0, b"}},
      {"bpf_movsx64_reg", {3, "0xbf, a, b, c, 0"}},
      {"bpf_movsx32_reg", {3, "0xbc, a, b, c, 0"}},
      {"bpf_zext_reg", {1, "0xbc, a, a, 0, 0"}},
      {"bpf_ld_imm64", {2, "0x18, a, 0, 0, b, 0, 0, 0, 0, b >> 32"}},
      {"bpf_ld_imm64_raw", {3, "0x18, a, b, 0, c, 0, 0, 0, 0, c >> 32"}},
      {"bpf_ld_imm64_raw_full", {6, "0x18, a, b, c, e, 0, 0, 0, d, f"}},
      {"bpf_ld_map_fd", {2, "0x18, a, 1, 0, b, 0, 0, 0, 0, 0"}},
      {"bpf_ld_map_value", {3, "0x18, a, 2, 0, b, 0, 0, 0, 0, c"}},
      {"bpf_ld_abs", {2, "a | 0x20, 0, 0, 0, b"}},
      {"bpf_ld_ind", {3, "a | 0x40, 0, b, 0, c"}},
      {"bpf_ldx_mem", {4, "a | 0x61, b, c, d, 0"}},
      {"bpf_ldx_memsx", {4, "a | 0x81, b, c, d, 0"}},
      {"bpf_stx_mem", {4, "a | 0x63, b, c, d, 0"}},
      {"bpf_st_mem", {4, "a | 0x62, b, 0, c, d"}},
      {"bpf_stx_xadd", {4, "a | 0xc3, b, c, d, 0"}},
      {"bpf_atomic_op", {5, "a | 0xc3, c, d, e, b"}},
      {"bpf_jmp_reg", {4, "a | 0x0d, b, c, d, 0"}},
      {"bpf_jmp_imm", {4, "a | 0x05, b, 0, d, c"}},
      {"bpf_jmp32_reg", {4, "a | 0x0e, b, c, d, 0"}},
      {"bpf_jmp32_imm", {4, "a | 0x06, b, 0, d, c"}},
      {"bpf_jmp_a", {1, "0x05, 0, 0, a, 0"}},
      {"bpf_jmp32_a", {1, "0x06, 0, 0, 0, a"}},
      {"bpf_call_rel", {1, "0x85, 0, 1, 0, a"}},
      {"bpf_emit_call", {1, "0x85, 0, 0, 0, a"}},
      {"bpf_exit_insn", {0, "0x95, 0, 0, 0, 0"}}};
  return all;
}

using Operands = std::vector<std::span<const Token>>;

// Takes tokens up to the bracket that ends the list, or their end.
Operands take_operands(std::span<const Token>& tokens) {
  Operands operands;
  std::size_t start = 0, at = 0;
  for (int depth = 0; at < tokens.size() && (depth != 0 || tokens[at].text != ")"); ++at) {
    depth += (tokens[at].text == "(" ? 1 : 0) - (tokens[at].text == ")" ? 1 : 0);
    if (depth != 0 || tokens[at].text != ",") continue;
    operands.push_back(tokens.subspan(start, at - start));
    start = at + 1;
  }
  if (at != 0) operands.push_back(tokens.subspan(start, at - start));
  tokens = tokens.subspan(at);
  return operands;
}

class MacroReader {
 public:
  Draft draft{{{"main"}}};

  void expand(const Token& name, const Operands& operands) {
    const Macro& macro = macros().at(name.text);
    if (operands.size() != macro.parameters)
      throw bpf::InvalidCase(name.number, std::format("{} takes {}", excerpt(name.text),
                                                      counted(macro.parameters, "operand")));
    std::vector<Word> values, fields;
    for (const auto& operand : operands)
      values.push_back(name.text.contains("_map_") && values.size() == 1
                           ? map_id(operand)
                           : evaluate(operand, name.number));
    const auto tokens = tokenize_c(macro.fields);
    std::span<const Token> rest(tokens);
    for (const auto& field : take_operands(rest))
      fields.push_back(evaluate(field, name.number, values));
    for (std::span slot(fields); !slot.empty(); slot = slot.subspan(5)) {
      if (slot[0] > 0xff || slot[1] > 15 || slot[2] > 15)
        throw bpf::InvalidCase(
            name.number,
            std::format("an opcode or register of {} is out of range", excerpt(name.text)));
      draft.programs[0].add(
          {static_cast<std::uint8_t>(slot[0]), static_cast<bpf::Register>(slot[1]),
           static_cast<bpf::Register>(slot[2]), static_cast<std::int16_t>(slot[3]),
           static_cast<std::int32_t>(slot[4])},
          name.number);
    }
  }

 private:
  // A map's file descriptor is usually a variable, which cannot be evaluated.
  Word map_id(std::span<const Token> operand) {
    std::string text;
    for (const Token& token : operand) text += token.text;
    return maps_.try_emplace(text, maps_.size()).first->second;
  }

  std::map<std::string, Word> maps_;
};

}  // namespace

std::optional<Draft> read_macros(std::string_view text) {
  if (!text.contains("bpf_")) return std::nullopt;
  const auto tokens = tokenize_c(text);
  MacroReader reader;
  bool is_in_list = false;
  for (std::span rest(tokens); rest.size() > 1;) {
    const Token name = rest[0];
    rest = rest.subspan(1);
    if (rest[0].text == "(" && macros().contains(name.text)) {
      rest = rest.subspan(1);
      const Operands operands = take_operands(rest);
      if (rest.empty())
        throw bpf::InvalidCase(name.number,
                               std::format("{} has no closing bracket", excerpt(name.text)));
      rest = rest.subspan(1);
      // A sentence may name a macro too.
      if (!is_in_list && (rest.empty() || rest[0].text != ",")) continue;
      reader.expand(name, operands);
      is_in_list = !rest.empty() && rest[0].text == ",";
      if (is_in_list) rest = rest.subspan(1);
    } else if (std::exchange(is_in_list, false) && rest[0].text == "(" &&
               is_word_letter(name.text[0])) {
      throw bpf::InvalidCase(
          name.number, std::format("the macro {} is not known; write it out", excerpt(name.text)));
    }
  }
  return reader.draft.programs[0].slots.empty() ? std::nullopt
                                                : std::optional(std::move(reader.draft));
}

}  // namespace jitcheck::importers

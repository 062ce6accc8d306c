#include "bpf/case/statement.hpp"

#include <cctype>
#include <span>
#include <utility>

#include "bpf/case/case.hpp"
#include "support/text.hpp"

namespace jitcheck::bpf {
namespace {

bool is_digit(char letter) { return std::isdigit(static_cast<unsigned char>(letter)) != 0; }

struct Number {
  bool negative = false;
  Word magnitude = 0;

  [[nodiscard]] std::int64_t value() const {
    return as_signed(negative ? 0 - magnitude : magnitude);
  }
  [[nodiscard]] bool fits_signed(unsigned bits) const {
    return magnitude <= mask_of(bits - 1) + (negative ? 1 : 0);
  }
  [[nodiscard]] bool fits(unsigned bits) const {
    return negative ? fits_signed(bits) : magnitude <= mask_of(bits);
  }
};

// One attempt to read a line as one spelling.
class Match {
 public:
  Match(const Form& form, std::span<const std::string_view> tokens) : rest_(tokens) {
    statement.unlinked.instruction.form = &form;
  }

  bool follows(const Tokens& spelling) {
    for (const std::string_view expected : spelling) {
      if (!(expected.ends_with('}') ? take_slot(expected) : take(expected))) return false;
    }
    return rest_.empty();
  }

  Statement statement;
  Number immediate;
  const char* problem = nullptr;  // the shape fits, but an operand does not

 private:
  bool take(std::string_view token) {
    if (rest_.empty() || rest_.front() != token) return false;
    rest_ = rest_.subspan(1);
    return true;
  }

  bool take_slot(std::string_view slot) {
    Instruction& instruction = statement.unlinked.instruction;
    switch (slot[slot.size() - 2]) {
      case 'd': return take_register(slot.front(), instruction.dst, seen_dst_);
      case 's': return take_register(slot.front(), instruction.src, seen_src_);
      case 'o': return take_offset();
      case 't': return take_target();
      case 'n': return take_name(statement.name);
      default: return take_number(immediate);
    }
  }

  bool take_register(char letter, Register& reg, bool& seen) {
    if (rest_.empty() || !rest_.front().starts_with(letter)) return false;
    const auto number = parse_number(rest_.front().substr(1));
    if (!number) return false;
    // A dump from a kernel may have any that fits the field.
    if (*number > mask_of(4)) problem = "there is no such register";
    if (std::exchange(seen, true) && *number != reg) problem = "it must name one register twice";
    reg = static_cast<Register>(*number);
    return take(rest_.front());
  }

  bool take_number(Number& number) {
    take("+");
    number.negative = take("-");
    if (rest_.empty() || !is_digit(rest_.front().front())) return false;
    const auto magnitude = parse_number(rest_.front());
    if (!magnitude) problem = "a number is malformed or over 64 bits";
    number.magnitude = magnitude.value_or(0);
    return take(rest_.front());
  }

  bool take_offset() {
    if (rest_.empty() || (rest_.front() != "+" && rest_.front() != "-")) return true;
    Number offset;
    if (!take_number(offset)) return false;
    if (!offset.fits_signed(16)) problem = "the offset does not fit 16 signed bits";
    statement.unlinked.instruction.off = static_cast<std::int16_t>(offset.value());
    return true;
  }

  bool take_target() {
    if (!take("pc") && take_name(statement.label)) return true;
    Number distance;
    if (!take_number(distance)) return false;
    if (!distance.fits_signed(32)) problem = "the target is too far";
    statement.unlinked.distance = distance.value();
    return true;
  }

  bool take_name(std::string& name) {
    if (rest_.empty() || !is_word_letter(rest_[0][0]) || is_digit(rest_[0][0])) return false;
    name = rest_.front();
    return take(rest_.front());
  }

  std::span<const std::string_view> rest_;
  bool seen_dst_ = false;
  bool seen_src_ = false;
};

const std::vector<std::pair<const Form*, Tokens>>& all_spellings() {
  static const auto spellings = [] {
    std::vector<std::pair<const Form*, Tokens>> list;
    for (const Form& form : all_forms()) {
      for (const std::string& text : form.spellings) list.emplace_back(&form, tokenize(text, true));
    }
    return list;
  }();
  return spellings;
}

void set_immediate(Match& match, bool is_assignment) {
  Instruction& instruction = match.statement.unlinked.instruction;
  const Number& number = match.immediate;
  // The verifier prints a 64-bit load like a move, so "r1 = N" always gives r1 the value N.
  if (is_assignment && instruction.form->name == "mov64_imm" && !number.fits_signed(32)) {
    instruction.form = &form_named("lddw");
  }
  const unsigned bits = instruction.kind() == Kind::load_imm64 ? 64 : 32;
  if (!number.fits(bits)) match.problem = "the immediate is too large";
  instruction.imm = as_signed(sign_extend(as_word(number.value()), bits));
  const Form& tail_call = form_named("tail_call");
  if (instruction.form->name == "call_helper" && instruction.imm == tail_call.fixed_imm) {
    instruction = {.form = &tail_call};
  }
}

}  // namespace

std::string_view without_comment(std::string_view text) {
  // The verifier writes a helper call as "call name#12".
  const bool is_call = text.contains("call");
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_helper_id = is_call && at > 0 && at + 1 < text.size() &&
                              is_word_letter(text[at - 1]) &&
                              std::isdigit(text[at + 1] & 0x7f) != 0;
    if ((text[at] == '#' && !is_helper_id) || text[at] == ';' || text.substr(at, 2) == "//") {
      return trim(text.substr(0, at));
    }
  }
  return trim(text);
}

Tokens tokenize(std::string_view text, bool is_spelling) {
  Tokens tokens;
  for (text = trim(text); !text.empty(); text = trim(text.substr(tokens.back().size()))) {
    if (text.starts_with("%r") || text.starts_with("%w")) text.remove_prefix(1);
    std::size_t length = 0;
    while (length < text.size() && is_word_letter(text[length])) ++length;
    if (is_spelling && text.substr(length).starts_with('{')) length += 3;
    tokens.push_back(text.substr(0, std::max<std::size_t>(length, 1)));
  }
  return tokens;
}

Statement parse_statement(const Line& line) {
  const Tokens tokens = tokenize(line.text, false);
  for (const auto& [form, spelling] : all_spellings()) {
    Match match(*form, tokens);
    if (!match.follows(spelling)) continue;
    set_immediate(match, tokens.size() > 1 && tokens[1] == "=");
    if (match.problem != nullptr) {
      throw InvalidCase(line.number, std::format("in {}, {}", excerpt(line.text), match.problem));
    }
    match.statement.unlinked.instruction.line = line.number;
    return std::move(match.statement);
  }
  throw InvalidCase(line.number, std::format("{} is not a BPF instruction", excerpt(line.text)));
}

}  // namespace jitcheck::bpf

#include "bpf/import/expression.hpp"

#include <algorithm>
#include <map>

#include "bpf/import/helper_ids.hpp"
#include "support/text.hpp"

namespace jitcheck::importers {
namespace {

constexpr unsigned kDeepestExpression = 64;

std::optional<Word> constant_named(std::string_view name) {
  static const auto constants = [] {
    std::map<std::string, Word, std::less<>> all{
        {"s8_max", 0x7f},          {"u8_max", 0xff},          {"s16_max", 0x7fff},
        {"u16_max", 0xffff},       {"s32_max", mask_of(31)},  {"int_max", mask_of(31)},
        {"u32_max", mask_of(32)},  {"uint_max", mask_of(32)}, {"s64_max", mask_of(63)},
        {"u64_max", mask_of(64)},  {"s8_min", ~mask_of(7)},   {"s16_min", ~mask_of(15)},
        {"s32_min", ~mask_of(31)}, {"int_min", ~mask_of(31)}, {"s64_min", ~mask_of(63)},
        {"max_bpf_stack", 512}};
    const auto add = [&](std::string_view names, Word first, Word step,
                         std::string_view prefix = "bpf_") {
      for (const std::string_view each : split_words(names))
        all[std::string(prefix).append(each)] = std::exchange(first, first + step);
    };
    add("ld ldx st stx alu jmp jmp32 alu64", 0, 1);
    add("w h b dw", 0, 8);
    add("imm abs ind mem memsx", 0, 0x20);
    add("atomic xadd", 0xc0, 0);
    add("add sub mul div or and lsh rsh neg mod xor mov arsh end", 0, 0x10);
    add("ja jeq jgt jge jset jne jsgt jsge call exit jlt jle jslt jsle jcond", 0, 0x10);
    for (const char* pair : {"k x", "to_le to_be", "from_le from_be"}) add(pair, 0, 8);
    add("xchg cmpxchg", 0xe1, 0x10);
    add("load_acq store_rel", 0x100, 0x10);
    add("any noexist exist", 0, 1);
    add("fetch", 1, 0);
    add("pseudo_call pseudo_kfunc_call", 1, 1);
    add("map_fd map_value btf_id func map_idx map_idx_value", 1, 1, "bpf_pseudo_");
    for (const char* prefix : {"r", "bpf_reg_"}) add("0 1 2 3 4 5 6 7 8 9 10", 0, 1, prefix);
    add("arg1 arg2 arg3 arg4 arg5 ctx", 1, 1, "bpf_reg_");
    add("fp", 10, 0, "bpf_reg_");
    add("aborted drop pass tx redirect", 0, 1, "xdp_");
    return all;
  }();
  const auto found = constants.find(name);
  if (found != constants.end()) return found->second;
  return name.starts_with("bpf_func_") ? std::optional<Word>(helper_named(name)) : std::nullopt;
}

// Its bits, which are negative for a signed type.
std::optional<int> type_named(std::string_view name) {
  static const std::map<std::string_view, int> types{
      {"u8", 8},        {"u16", 16},      {"u32", 32},  {"u64", 64},    {"s8", -8},
      {"s16", -16},     {"s32", -32},     {"s64", -64}, {"uint8_t", 8}, {"uint16_t", 16},
      {"uint32_t", 32}, {"uint64_t", 64}, {"int", -32}, {"long", -64}};
  const auto found = types.find(name.starts_with("__") ? name.substr(2) : name);
  return found != types.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<Word> literal(std::string_view text) {
  text = text.substr(0, text.find_last_not_of("ul") + 1);
  if (text.size() < 2 || text[0] != '0' || text[1] == 'x') return parse_number(text);
  if (text.size() > 22 || text.find_first_not_of("01234567") != std::string_view::npos)
    return std::nullopt;
  Word octal = 0;
  for (const char digit : text) octal = (octal * 8) + (digit - '0');
  return octal;
}

class Evaluator {
 public:
  Evaluator(std::span<const Token> tokens, unsigned line, std::span<const Word> parameters)
      : rest_(tokens), line_(line), parameters_(parameters) {}

  Word whole() {
    const Word value = binary(0);
    if (!rest_.empty()) fail();
    return value;
  }

 private:
  [[nodiscard]] std::string_view next(std::size_t ahead = 0) const {
    return ahead < rest_.size() ? rest_[ahead].text : "";
  }
  void skip(std::size_t count) { rest_ = rest_.subspan(count); }
  bool take(std::string_view text) {
    const bool is_there = next() == text;
    if (is_there) skip(1);
    return is_there;
  }

  [[noreturn]] void fail() const {
    throw bpf::InvalidCase(
        rest_.empty() ? line_ : rest_[0].number,
        rest_.empty()
            ? "an operand is missing"
            : std::format("the value of {} is not known; write a number", excerpt(next())));
  }

  Word binary(std::size_t level) {
    static const std::vector<std::vector<std::string_view>> levels{
        {"|"}, {"^"}, {"&"}, {"<<", ">>"}, {"+", "-"}, {"*", "/"}};
    if (level == levels.size()) return unary();
    Word value = binary(level + 1);
    while (std::ranges::contains(levels[level], next())) {
      const char sign = next()[0];
      skip(1);
      value = apply(sign, value, binary(level + 1));
    }
    return value;
  }

  static Word apply(char sign, Word left, Word right) {
    switch (sign) {
      case '|': return left | right;
      case '^': return left ^ right;
      case '&': return left & right;
      case '<': return shift_left(left, right);
      case '>': return shift_right_signed(left, right);
      case '+': return left + right;
      case '-': return left - right;
      case '*': return left * right;
      default: return divide_signed(left, right, 64);
    }
  }

  Word unary() {
    if (++depth_ > kDeepestExpression)
      throw bpf::InvalidCase(line_,
                             std::format("an operand is nested over {} deep", kDeepestExpression));
    const Word value = primary();
    --depth_;
    return value;
  }

  Word primary() {
    if (take("-")) return 0 - unary();
    if (take("+")) return unary();
    if (take("~")) return ~unary();
    const bool is_size = take("sizeof");
    if (const auto bits = next() == "(" && next(2) == ")" ? type_named(next(1)) : std::nullopt) {
      skip(3);
      if (is_size) return std::abs(*bits) / 8;
      return *bits < 0 ? sign_extend(unary(), -*bits) : zero_extend(unary(), *bits);
    }
    if (!is_size && take("(")) {
      const Word value = binary(0);
      if (!take(")")) fail();
      return value;
    }
    auto value = literal(next()) ? literal(next()) : constant_named(next());
    if (next().size() == 1 && as_word(next()[0] - 'a') < parameters_.size())
      value = parameters_[next()[0] - 'a'];
    if (is_size || !value) fail();
    skip(1);
    return *value;
  }

  std::span<const Token> rest_;
  unsigned line_;
  std::span<const Word> parameters_;
  unsigned depth_ = 0;
};

}  // namespace

std::vector<Token> tokenize_c(std::string_view text) {
  std::vector<Token> tokens;
  unsigned line = 1;
  bool has_comment_end = true;
  while (!text.empty()) {
    std::size_t length = std::ranges::find_if_not(text, is_word_letter) - text.begin();
    bool is_token = true;
    // A stray mark in the prose around the code must not swallow the code.
    const std::size_t comment_end =
        has_comment_end && text.starts_with("/*") ? text.find("*/", 2) : 0;
    has_comment_end = comment_end != std::string_view::npos && has_comment_end;
    if (has_comment_end && comment_end != 0) {
      length = comment_end + 2;
      is_token = false;
    } else if (text.starts_with("//") || text.starts_with('#')) {
      length = std::min(text.find('\n'), text.size());
      is_token = false;
    } else if (length == 0) {
      length = text.starts_with("<<") || text.starts_with(">>") ? 2 : 1;
      is_token = !std::string_view(" \t\n\\").contains(text.substr(0, 1));
    }
    if (is_token) tokens.push_back({line, text.substr(0, length)});
    line += std::ranges::count(text.substr(0, length), '\n');
    text.remove_prefix(length);
  }
  return tokens;
}

Word evaluate(std::span<const Token> tokens, unsigned line, std::span<const Word> parameters) {
  return Evaluator(tokens, line, parameters).whole();
}

}  // namespace jitcheck::importers

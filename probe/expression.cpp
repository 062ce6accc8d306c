#include "probe/expression.hpp"

#include <algorithm>
#include <cctype>

#include "support/error.hpp"
#include "support/text.hpp"

namespace jitcheck::probe {
namespace {

constexpr std::size_t kLongestExpression = 256;

class ExpressionReader {
 public:
  explicit ExpressionReader(std::string_view text) : text_(text), rest_(trim(text)) {}

  Expression read() && {
    if (text_.size() > kLongestExpression)
      throw InputError("{}: it is longer than {} bytes", excerpt(text_), kLongestExpression);
    read_path();
    read_.text = trim(text_.substr(0, text_.find(':')));
    if (take(":")) {
      expect("string");
      read_.is_string = true;
    }
    if (!rest_.empty()) refuse("'.', '->', '[' or the end");
    return std::move(read_);
  }

 private:
  using Kind = Expression::Step::Kind;

  [[noreturn]] void refuse(std::string_view expected) const {
    throw InputError("{}, column {}: expected {}", excerpt(text_), rest_.data() - text_.data() + 1,
                     expected);
  }

  void skip(std::size_t count) {
    while (count < rest_.size() && std::isspace(static_cast<unsigned char>(rest_[count])) != 0)
      ++count;
    rest_.remove_prefix(count);
  }

  bool take(std::string_view token) {
    const bool is_next = rest_.starts_with(token);
    if (is_next) skip(token.size());
    return is_next;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse(std::format("'{}'", token));
  }

  [[nodiscard]] std::string_view next_word() const {
    return {rest_.begin(), std::ranges::find_if_not(rest_, is_name_letter)};
  }

  std::string read_name() {
    const std::string_view name = next_word();
    if (name.empty() || std::isdigit(name[0]) != 0) refuse("a name");
    skip(name.size());
    return std::string(name);
  }

  std::int64_t read_index() {
    const bool is_negative = take("-");
    const auto number = parse_number(next_word());
    if (!number || *number > INT32_MAX) refuse("a constant index below 2^31");
    skip(next_word().size());
    expect("]");
    return static_cast<std::int64_t>(*number) * (is_negative ? -1 : 1);
  }

  void read_path() {
    std::size_t stars = 0;
    while (take("*")) ++stars;
    if (take("(")) {
      read_path();
      expect(")");
    } else {
      read_.variable = read_name();
    }
    for (;;) {
      if (take(".")) {
        read_.steps.push_back({Kind::member, read_name()});
      } else if (take("->")) {
        read_.steps.push_back({Kind::arrow, read_name()});
      } else if (take("[")) {
        read_.steps.push_back({Kind::index, "", read_index()});
      } else {
        break;
      }
    }
    read_.steps.insert(read_.steps.end(), stars, {Kind::star});
  }

  std::string_view text_, rest_;
  Expression read_;
};

}  // namespace

bool is_name_letter(char letter) { return is_word_letter(letter) && letter != '.'; }

Expression parse_expression(std::string_view text) { return ExpressionReader(text).read(); }

}  // namespace jitcheck::probe

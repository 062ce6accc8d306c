// Splitting, parsing and formatting text.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.hpp"

namespace jitcheck {

// Takes text as people save it: drops a byte-order mark, decodes UTF-16, and ends lines with LF.
std::string normalize_text(std::string_view bytes);

std::vector<std::string_view> split(std::string_view text, char separator);
inline std::vector<std::string_view> split_lines(std::string_view text) {
  return split(text, '\n');
}

struct Line {
  unsigned number = 0;
  std::string_view text;
};
constexpr std::size_t kMaxFilledLines = 8'000'000;
// The lines that are not blank. Readers of users' files take these, so that blank lines cost no
// memory. Throws TooManyLines.
std::vector<Line> filled_lines(std::string_view text);
struct TooManyLines : InputError {
  TooManyLines() : InputError("it has over {} lines that are not blank", kMaxFilledLines) {}
};

std::vector<std::string_view> split_words(std::string_view text);
std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);
// The runs of letters, digits and underscores.
std::vector<std::string_view> identifiers_in(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
std::string last_lines(std::string_view text, std::size_t count);
bool is_word_letter(char letter);

// Quoted, shortened and free of control characters, for an error message.
std::string excerpt(std::string_view text);

// Replaces what a terminal would interpret by \xNN escapes: control characters other than newline
// and tab, bidirectional overrides, and bytes that are not valid UTF-8.
std::string escape_for_terminal(std::string_view text);

// As one word of a shell command.
std::string shell_word(std::string_view text);

// "1 case", "2 cases".
std::string counted(std::uint64_t count, std::string_view noun);

// "a, b, c and 4 more".
std::string listed(const std::vector<std::string>& names, std::size_t most);

// Decimal, or hexadecimal after 0x; no sign.
std::optional<std::uint64_t> parse_number(std::string_view text);

using Seconds = std::chrono::duration<double>;

// 30s, 5m, 1.5h, 2d, 1h30m; a bare number is seconds.
std::optional<Seconds> parse_duration(std::string_view text);

class Stopwatch {
 public:
  [[nodiscard]] Seconds elapsed() const { return std::chrono::steady_clock::now() - start_; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace jitcheck

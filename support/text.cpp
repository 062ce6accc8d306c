#include "support/text.hpp"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/ConvertUTF.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <span>

#include "support/format.hpp"

namespace jitcheck {
namespace {

constexpr std::string_view kBlanks = " \t\n\r\f\v";

std::optional<double> seconds_in(char unit) {
  switch (unit) {
    case 's': return 1;
    case 'm': return 60;
    case 'h': return 3600;
    case 'd': return 86400;
    default: return std::nullopt;
  }
}

}  // namespace

std::string normalize_text(std::string_view bytes) {
  const llvm::ArrayRef<char> raw(bytes.data(), bytes.size());
  std::string decoded;
  if (llvm::hasUTF16ByteOrderMark(raw) && llvm::convertUTF16ToUTF8String(raw, decoded)) {
    bytes = decoded;
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);
  std::string text = replace_all(bytes, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    parts.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::vector<Line> filled_lines(std::string_view text) {
  std::vector<Line> lines;
  for (unsigned number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (trim(line).empty()) continue;
    if (lines.size() == kMaxFilledLines) throw TooManyLines();
    lines.push_back({number, line});
  }
  return lines;
}

std::vector<std::string_view> split_words(std::string_view text) {
  std::vector<std::string_view> words;
  for (text = trim(text); !text.empty(); text = trim(text.substr(words.back().size()))) {
    words.push_back(text.substr(0, text.find_first_of(kBlanks)));
  }
  return words;
}

std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lowered;
}

std::string upper_case(std::string_view text) {
  std::string raised(text);
  for (char& letter : raised) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return raised;
}

std::vector<std::string_view> identifiers_in(std::string_view text) {
  const auto is_part = [](char letter) { return is_word_letter(letter) && letter != '.'; };
  std::vector<std::string_view> names;
  for (const auto* start = std::ranges::find_if(text, is_part); start != text.end();) {
    names.emplace_back(start, std::find_if_not(start, text.end(), is_part));
    start = std::find_if(names.back().end(), text.end(), is_part);
  }
  return names;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::string last_lines(std::string_view text, std::size_t count) {
  text = trim(text);
  const auto lines = split_lines(text);
  if (lines.size() > count) text.remove_prefix(lines[lines.size() - count].data() - text.data());
  return std::string(text);
}

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.';
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 80;
  std::string shown;
  for (const unsigned char letter : text.substr(0, kLongest)) {
    const bool plain = letter >= ' ' && letter < 0x7f;
    shown += plain ? std::string(1, static_cast<char>(letter)) : std::format("\\x{:02x}", letter);
  }
  return std::format("'{}{}'", shown, text.size() > kLongest ? "..." : "");
}

std::string escape_for_terminal(std::string_view text) {
  const auto is_control = [](llvm::UTF32 code) {
    return (code < ' ' && code != '\n' && code != '\t') || (code >= 0x7f && code <= 0x9f) ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  };
  std::string escaped;
  while (!text.empty()) {
    const auto* const start = reinterpret_cast<const llvm::UTF8*>(text.data());
    const llvm::UTF8* end = start;
    llvm::UTF32 code = 0;
    const bool is_printable =
        llvm::convertUTF8Sequence(&end, start + text.size(), &code, llvm::strictConversion) ==
            llvm::conversionOK &&
        !is_control(code);
    const std::size_t length = is_printable ? end - start : 1;
    if (is_printable) escaped += text.substr(0, length);
    if (!is_printable) escaped += std::format("\\x{:02x}", *start);
    text.remove_prefix(length);
  }
  return escaped;
}

std::string shell_word(std::string_view text) {
  const bool is_plain = !text.empty() && std::ranges::all_of(text, [](char letter) {
    return is_word_letter(letter) || std::string_view("./-+,:@").contains(letter);
  });
  return is_plain ? std::string(text) : "'" + replace_all(text, "'", R"('\'')") + "'";
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return std::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string listed(const std::vector<std::string>& names, std::size_t most) {
  if (names.size() <= most) return join(names, ", ");
  return std::format("{} and {} more", join(std::span(names).first(most), ", "),
                     names.size() - most);
}

std::optional<std::uint64_t> parse_number(std::string_view text) {
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  if (hexadecimal) text.remove_prefix(2);
  std::uint64_t number = 0;
  const auto [stop, error] =
      std::from_chars(text.begin(), text.end(), number, hexadecimal ? 16 : 10);
  if (error != std::errc{} || stop != text.end()) return std::nullopt;
  return number;
}

std::optional<Seconds> parse_duration(std::string_view text) {
  if (const auto bare = parse_number(text)) return Seconds(*bare);
  const std::string lowered = lower_case(trim(text));
  const char* at = lowered.data();
  const char* const end = at + lowered.size();
  double total = 0;
  do {
    double amount = 0;
    if (std::isdigit(static_cast<unsigned char>(*at)) == 0) return std::nullopt;
    const auto [stop, error] = std::from_chars(at, end, amount, std::chars_format::fixed);
    const auto unit = seconds_in(*stop);
    if (error != std::errc{} || !unit) return std::nullopt;
    total += amount * *unit;
    at = stop + 1;
  } while (at != end);
  return Seconds(total);
}

}  // namespace jitcheck

// Messages that are also data: they go into finding ids and `-- fails` lines, or select a branch.
//
// Each enum below is generated from a table in messages/, with one row for each enumerator:
//
//   MESSAGE(name, "key")
//   MESSAGE(name, "key", "display text")
//
// The key is frozen, because users have stored ids and `-- fails` lines that derive from it. To
// reword a message, add or edit its display text. Both are std::format strings.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "support/format.hpp"

namespace jitcheck {

#define MESSAGE(name, ...) name,
enum class Violation : std::uint8_t {
#include "reports/model/messages/violations.def"
};
enum class JitError : std::uint8_t {
#include "reports/model/messages/jit_errors.def"
};
enum class Effect : std::uint8_t {
#include "reports/model/messages/effects.def"
};
enum class Qualifier : std::uint8_t {
#include "reports/model/messages/qualifiers.def"
};
enum class Claim : std::uint8_t {
#include "reports/model/messages/claims.def"
};
enum class Gap : std::uint8_t {
#include "reports/model/messages/gaps.def"
};
#undef MESSAGE

struct MessageFormat {
  std::string_view key;
  std::string_view text = key;
};

// Returns the table of the argument's enum, indexed by enumerator.
std::span<const MessageFormat> get_formats(Violation);
std::span<const MessageFormat> get_formats(JitError);
std::span<const MessageFormat> get_formats(Effect);
std::span<const MessageFormat> get_formats(Qualifier);
std::span<const MessageFormat> get_formats(Claim);
std::span<const MessageFormat> get_formats(Gap);

template <class Code>
concept MessageCode = std::is_enum_v<Code> && requires(Code code) { get_formats(code); };

const MessageFormat& get_format(MessageCode auto code) {
  return get_formats(code)[static_cast<std::size_t>(code)];
}

// Returns the display text of a `code` that has no parameters.
std::string get_text(MessageCode auto code) { return std::string(get_format(code).text); }

// A format with its arguments substituted. Comparisons use `key`, and std::format prints `text`.
struct Message {
  Message() = default;

  // An argument that is a Message or an enumerator adds its key to `key` and its text to `text`.
  template <class... Arguments>
  explicit Message(const MessageFormat& format, const Arguments&... arguments)
      : key(format_at_runtime(format.key, get_key(arguments)...)),
        text(format_at_runtime(format.text, arguments...)) {}

  template <MessageCode Code, class... Arguments>
  Message(Code code, const Arguments&... arguments) : Message(get_format(code), arguments...) {}

  // For a string that is not jitcheck's wording, such as a register name or a kernel log line.
  static Message make_verbatim(std::string_view content);

  [[nodiscard]] bool empty() const { return key.empty(); }
  bool operator==(const Message& other) const { return key == other.key; }
  std::strong_ordering operator<=>(const Message& other) const { return key <=> other.key; }

  std::string key, text;

 private:
  static std::string get_key(const auto& argument) {
    if constexpr (std::is_convertible_v<decltype(argument), Message>) {
      return Message(argument).key;
    } else {
      return std::format("{}", argument);
    }
  }
};

// Returns the JitError with that `key`, or else `key` verbatim. The C glue cannot use the enum.
Message find_jit_error(std::string_view key);

}  // namespace jitcheck

template <>
struct std::formatter<jitcheck::Message> : std::formatter<std::string_view> {
  auto format(const jitcheck::Message& message, auto& context) const {
    return std::formatter<std::string_view>::format(message.text, context);
  }
};

template <jitcheck::MessageCode Code>
// NOLINTNEXTLINE(bugprone-std-namespace-modification): only jitcheck's enums are a MessageCode.
struct std::formatter<Code> : std::formatter<std::string_view> {
  auto format(Code code, auto& context) const {
    return std::formatter<std::string_view>::format(jitcheck::get_format(code).text, context);
  }
};

#include "kernel/guest/script.hpp"

#include <charconv>
#include <cstring>

#include "support/text.hpp"

namespace jitcheck::guest {

Word Script::place(const void* bytes, std::size_t size) {
  const Word address = JITCHECK_SCRIPT_ADDRESS + data_.size();
  if (size != 0) data_.append(static_cast<const char*>(bytes), size);
  data_.resize(round_up(data_.size(), 8));
  return address;
}

Script::Step Script::add(int action, std::initializer_list<Word> arguments, int when) {
  std::ranges::copy(arguments, steps_.emplace_back(jitcheck_step{action, when}).arguments);
  return steps_.size() - 1;
}

std::string Script::bytes() const {
  Script whole = *this;
  const jitcheck_script header{whole.place_all(steps_), steps_.size()};
  std::memcpy(whole.data_.data(), &header, sizeof header);
  return std::move(whole.data_);
}

Transcript::Transcript(std::string_view console) {
  constexpr std::size_t kPrefix = 10;  // a mark, the step and a space
  Script::Step step = 0;
  for (std::string_view line : split_lines(console)) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    const bool is_ours =
        line.size() >= kPrefix && (line[0] == '@' || line[0] == '!') && line[kPrefix - 1] == ' ';
    if (!is_ours) {
      messages_.emplace_back(step, line);
      continue;
    }
    std::from_chars(&line[1], &line[kPrefix - 1], step, 16);
    std::string& bytes = (line[0] == '@' ? printed_ : errors_)[step];
    for (std::size_t at = kPrefix; at + 2 <= line.size(); at += 2) {
      std::uint8_t byte = 0;
      std::from_chars(&line[at], &line[at] + 2, byte, 16);
      bytes += static_cast<char>(byte);
    }
  }
}

std::optional<std::string> Transcript::printed(Script::Step step) const {
  return printed_.contains(step) ? std::optional(printed_.at(step)) : std::nullopt;
}

int Transcript::error_of(Script::Step step) const {
  int error = 0;
  if (errors_.contains(step)) errors_.at(step).copy(reinterpret_cast<char*>(&error), sizeof error);
  return error;
}

std::string Transcript::messages_after(Script::Step step, Script::Step end) const {
  std::string text;
  for (const auto& [after, line] : messages_) {
    if (after >= step && after < end) text += line + "\n";
  }
  return text;
}

}  // namespace jitcheck::guest

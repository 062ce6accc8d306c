#include "bpf/import/log_prefix.hpp"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Regex.h>

#include <algorithm>

#include "support/text.hpp"

namespace jitcheck::importers {

std::string strip_colour_codes(std::string_view line) {
  std::string text;
  for (std::size_t start = line.find("\x1b["); start != std::string_view::npos;
       start = line.find("\x1b[")) {
    text += line.substr(0, start);
    line.remove_prefix(std::min(line.find_first_not_of("0123456789;", start + 2), line.size() - 1) +
                       1);
  }
  return text.append(line);
}

std::string strip_log_prefix(std::string_view line) {
  constexpr std::size_t kMaxPrefixLength = 256;
  static const llvm::Regex prefix(
      // A time of day, with the date, job or step before it. It is not part of b7:00:00:00.
      R"(^((.*[[t[:blank:]])?[0-9]{2}:[0-9]{2}:[0-9]{2}([.,][0-9]+)?(z|[+-][0-9:]+)?\]?)"
      R"(([[:blank:]]|$))"
      // GitLab's stream number, or syslog's host and tag.
      R"(([0-9]{2}[oe][ +]|[a-z][^ ]* [a-z][^ ]*: )?)?)"
      // dmesg's seconds, and its caller id.
      R"((\[ *[0-9]+\.[0-9]+\](\[ *[tc][0-9]+\])?)?)");
  std::string text = strip_colour_codes(line);
  // The regular expression is slow, and most lines of a large program have no timestamp.
  const std::string_view start = std::string_view(text).substr(0, kMaxPrefixLength);
  const std::size_t colon = start.find(':');
  const bool may_match =
      start.starts_with('[') ||
      (colon != std::string_view::npos && start.find(':', colon + 1) != std::string_view::npos);
  llvm::SmallVector<llvm::StringRef> groups;
  if (may_match && prefix.match(start, &groups)) text.erase(0, groups[0].size());
  return text;
}

}  // namespace jitcheck::importers

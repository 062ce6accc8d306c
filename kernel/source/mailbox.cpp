#include "kernel/source/mailbox.hpp"

#include "support/error.hpp"
#include "support/format.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "support/toolchain.hpp"

namespace jitcheck::tree {
namespace {

std::string output_of(Command command, const fs::path& file, std::string_view action) try {
  // git must not take a repository above TMPDIR for its own.
  command.environment = {"GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=/dev/null"};
  CommandResult result = run_sandboxed(std::move(command));
  if (!result.ok) throw InputError("{}: cannot {}: {}", file.string(), action, trim(result.errors));
  return std::move(result.output);
} catch (const SystemError& error) {
  throw SystemError("{}: cannot {}: {}", file.string(), action, error.what());
}

// gzip passes other files through as they are. ulimit counts blocks of 512 bytes.
std::string decompressed(const fs::path& file) {
  const std::string script = std::format("ulimit -f {}; exec gzip -cdf", kMaxFileBytes / 512);
  return output_of({{"sh", "-c", script}, {}, read_file(file)}, file,
                   std::format("unpack it to at most {} MiB", kMaxFileBytes >> 20));
}

// patch would also apply an indented diff, such as that of format-patch --interdiff, so whatever
// stands before the first one at the margin is cut off.
std::string from_first_diff(std::string_view text) {
  for (const auto& [number, line] : filled_lines(text)) {
    const std::string_view rest(line.begin(), text.end());
    const std::string_view next = rest.substr(line.size());
    if (line.starts_with("diff --git ") ||
        (line.starts_with("--- ") && next.starts_with("\n+++ ")) ||
        (line.starts_with("*** ") && next.starts_with("\n--- ")))
      return std::string(rest) + (rest.ends_with('\n') ? "" : "\n");
  }
  return "";
}

Mail decode_mail(const fs::path& mail, const fs::path& file) {
  constexpr std::string_view kSubject = "Subject: ";
  const TemporaryDirectory parts;
  const std::string headers =
      output_of({{"git", "mailinfo", "-k", "--no-scissors", "message", "patch"},
                 parts.path(),
                 read_file(mail)},
                file, "decode mail " + mail.filename().string());
  // A mail in base64 has line ends of its own.
  Mail decoded{.diff = from_first_diff(normalize_text(read_file(parts.path() / "patch")))};
  for (const std::string_view line : split_lines(headers)) {
    if (line.starts_with(kSubject)) decoded.subject = line.substr(kSubject.size());
  }
  return decoded;
}

}  // namespace

std::vector<Mail> read_mailbox(const fs::path& file) try {
  require_program("git", "git");
  const std::string text = normalize_text(decompressed(file));
  if (trim(text).empty()) return {};
  const TemporaryDirectory directory;
  const std::string count =
      output_of({{"git", "mailsplit", "-b", "-d8", "-o."}, directory.path(), text}, file,
                "split it into mails");
  if (parse_number(trim(count)).value_or(0) > kMostMails)
    throw InputError("{}: it has {} mails, and the limit is {}", file.string(), trim(count),
                     kMostMails);
  std::vector<Mail> mails;
  for (const fs::path& mail : files_below(directory.path()))
    mails.push_back(decode_mail(mail, file));
  return mails;
} catch (const TooManyLines& error) {
  throw InputError("{}: {}", file.string(), error.what());
}

}  // namespace jitcheck::tree

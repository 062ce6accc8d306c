#include "kernel/source/thread.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "support/error.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::tree {
namespace {

// What a subject such as "[PATCH bpf-next v2 3/5] title" says of its mail.
struct Posting {
  const Mail* mail = nullptr;
  std::string title;
  bool is_reply = false;
  std::uint64_t version = 1;
  std::optional<std::uint64_t> part;  // 0 for a cover letter
  std::uint64_t parts = 0;
};

void read_tags(std::string_view tags, Posting& posting) {
  const std::string spaced =
      replace_all(replace_all(replace_all(tags, "patch", " "), ",", " "), "-v", " v");
  for (const std::string_view tag : split_words(spaced)) {
    const auto numbers = split(tag, '/');
    if (tag.starts_with('v')) {
      posting.version = parse_number(tag.substr(1)).value_or(posting.version);
    } else if (numbers.size() == 2 && parse_number(numbers[0]) && parse_number(numbers[1])) {
      posting.part = parse_number(numbers[0]);
      posting.parts = parse_number(numbers[1]).value_or(0);
    }
  }
}

Posting posting_of(const Mail& mail) {
  Posting posting{&mail};
  const std::string subject = lower_case(mail.subject);
  std::string_view rest = trim(subject);
  while (rest.starts_with('[') && rest.contains("]")) {
    read_tags(rest.substr(1, rest.find(']') - 1), posting);
    rest = trim(rest.substr(rest.find(']') + 1));
  }
  // Mail programs put "Re:" in many languages before the tags of the subject that they answer.
  posting.is_reply =
      rest.starts_with("re:") || rest.contains(": [patch") || rest.contains(": [rfc");
  posting.title = rest;
  return posting;
}

// git takes the first diff for the start of the patch, even if it is only quoted in the commit
// message. The line of three dashes that ends the message then comes after it.
bool quotes_a_diff(const Mail& mail) {
  constexpr std::string_view kDashes = "\n---\n";
  const std::string_view diff = mail.diff;
  for (std::size_t at = diff.find(kDashes); at != std::string_view::npos;
       at = diff.find(kDashes, at + 1)) {
    // A hunk that removes two dashes has the same line, but no diffstat or prose follows there.
    const std::string_view rest = diff.substr(at + kDashes.size());
    const std::string_view next = rest.substr(0, rest.find('\n'));
    if (next.empty() || !std::string_view(" +-@\\").contains(next.substr(0, 1)) ||
        next.contains(" | "))
      return true;
  }
  return false;
}

class SeriesFinder {
 public:
  SeriesFinder(const std::vector<Mail>& mails, const fs::path& file) : mails_(mails), file_(file) {}

  std::vector<SeriesPatch> run() && {
    take_latest_version();
    const bool is_numbered =
        std::ranges::any_of(postings_, [](const Posting& each) { return each.part.has_value(); });
    // One mail alone is what the user has chosen, whichever part it is.
    if (is_numbered && mails_.size() > 1) put_in_order();
    std::vector<SeriesPatch> patches;
    for (const Posting& each : postings_) {
      if (each.part == 0) continue;
      if (!each.mail->subject.empty() && quotes_a_diff(*each.mail))
        fail("the commit message of '{}' holds a diff, which git am would apply too; indent it",
             each.mail->subject);
      patches.push_back({*each.mail, each.part ? std::nullopt : std::optional(each.title)});
    }
    if (patches.empty())
      fail("there is no -p1 diff in this file{}",
           std::ranges::all_of(mails_, &std::string::empty, &Mail::diff)
               ? ""
               : ", but for those in replies and cover letters; save the one that you mean as a "
                 "file");
    return patches;
  }

 private:
  template <class... Args>
  [[noreturn]] void fail(std::format_string<Args...> format, Args&&... args) const {
    throw InputError("{}: {}", file_.string(), std::format(format, std::forward<Args>(args)...));
  }

  void take_latest_version() {
    for (const Mail& mail : mails_) {
      Posting posting = posting_of(mail);
      if (posting.is_reply || (mail.diff.empty() && posting.part != 0)) continue;
      version_ = std::max(version_, posting.version);
      postings_.push_back(std::move(posting));
    }
    const std::vector<Posting> all = std::exchange(postings_, {});
    for (const Posting& posting : all) {
      if (posting.version != version_) continue;
      const auto same = std::ranges::find_if(
          postings_, [&](const Posting& each) { return each.part && each.part == posting.part; });
      if (same == postings_.end()) {
        postings_.push_back(posting);
      } else if (posting.part != 0 && same->mail->diff != posting.mail->diff) {
        fail("'{}' and '{}' differ, but claim the same place in the series", same->mail->subject,
             posting.mail->subject);
      }
    }
    // Without numbers, only the title shows that a patch is a later version of another.
    for (const Posting& posting : all) {
      if (!posting.part && !postings_[0].part &&
          !std::ranges::contains(postings_, posting.title, &Posting::title))
        fail("it is not clear whether '{}' replaces '{}'; give one mail to each --patch",
             postings_[0].mail->subject, posting.mail->subject);
    }
  }

  void put_in_order() {
    std::ranges::sort(postings_, {}, &Posting::part);
    const Posting& last = postings_.back();
    std::uint64_t next = 1;
    for (const Posting& each : postings_) {
      if (each.parts != last.parts)
        fail("'{}' and '{}' are not of one series", each.mail->subject, last.mail->subject);
      if (each.part == next) ++next;
    }
    if (next <= last.parts)
      fail(
          "part {}/{} of version {} is missing; to apply only some parts, give one mail to each "
          "--patch",
          next, last.parts, version_);
  }

  const std::vector<Mail>& mails_;
  const fs::path& file_;
  std::vector<Posting> postings_;
  std::uint64_t version_ = 0;
};

}  // namespace

std::vector<SeriesPatch> latest_series(const std::vector<Mail>& mails, const fs::path& file) {
  return SeriesFinder(mails, file).run();
}

}  // namespace jitcheck::tree

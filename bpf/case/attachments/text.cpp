#include "bpf/case/attachments/text.hpp"

#include <algorithm>
#include <utility>

#include "bpf/case/case.hpp"
#include "support/format.hpp"

namespace jitcheck::bpf {
namespace {

constexpr std::string_view kOriginalName = "original", kTailCallsWord = "tail-calls";

template <class Choice>
Choice choice_among(const auto& names, std::string_view word, const char* what, unsigned line) {
  const auto found = std::ranges::find(names, word);
  if (found != names.end()) return static_cast<Choice>(found - names.begin());
  throw InvalidCase(
      line, std::format("{} is no {}, which may be: {}", excerpt(word), what, join(names, ", ")));
}

// Words such as "far" and "seed=5". Spaces around '=' and ',' do not matter.
std::vector<std::pair<std::string, std::string>> options_in(std::string_view text) {
  std::string tight = join(split_words(text), " ");
  for (const char* spaced : {" =", "= ", " ,", ", "})
    tight = replace_all(tight, spaced, trim(spaced));
  std::vector<std::pair<std::string, std::string>> options;
  for (const std::string_view word : split_words(tight)) {
    const std::size_t equals = word.find('=');
    options.emplace_back(word.substr(0, equals),
                         equals == std::string_view::npos ? "" : word.substr(equals + 1));
  }
  return options;
}

Word number_in(std::string_view text, unsigned line) {
  const auto number = parse_number(text);
  if (!number) throw InvalidCase(line, std::format("{} is not a number", excerpt(text)));
  return *number;
}

class AttachmentParser {
 public:
  void read_target(const Line& line) {
    const auto words = split_words(line.text);
    if (words.size() < 2)
      throw InvalidCase(
          line.number, "write this header as '-- target KIND [tail-calls] RESULT (ARGUMENT, ...)'");
    read.target = choice_among<Attachments::Target>(Attachments::kTargetNames, words[0],
                                                    "kind of target", line.number);
    read.has_tail_calls = words[1] == kTailCallsWord;
    read.signature = parse_signature(
        trim({words[read.has_tail_calls ? 1 : 0].end(), line.text.end()}), line.number);
  }

  void read_link(const Line& line) {
    const std::size_t colon = line.text.find(':');
    const auto options = options_in(line.text.substr(colon + 1));
    if (colon == std::string_view::npos || options.empty())
      throw InvalidCase(line.number, "write a link as 'NAME: KIND [OPTION ...]'");
    Link link{.name = std::string(trim(line.text.substr(0, colon))),
              .kind = choice_among<Link::Kind>(Link::kKindNames, options[0].first, "kind of link",
                                               line.number),
              .line = line.number};
    declare(link);
    for (const auto& [key, value] : std::span(options).subspan(1)) {
      const auto* option =
          std::ranges::find(Link::kOptions, key, [](const auto& each) { return each.first; });
      if (key == "cookie") {
        link.cookie = number_in(value, line.number);
      } else if (option != Link::kOptions.end() && value.empty()) {
        link.*option->second = true;
      } else {
        throw InvalidCase(
            line.number,
            std::format("a link has no option {}",
                        excerpt(value.empty() ? key : std::format("{}={}", key, value))));
      }
    }
    read.links.push_back(std::move(link));
  }

  void read_step(const Line& line) {
    if (read.steps.size() == kMaxAttachmentSteps)
      throw InvalidCase(line.number,
                        std::format("over the limit of {} steps", kMaxAttachmentSteps));
    const auto options = options_in(line.text);
    AttachmentStep step{.type = choice_among<Type>(AttachmentStep::kTypeNames, options[0].first,
                                                   "step", line.number),
                        .line = line.number};
    if (step.names_link())
      step.link = link_named(options.size() > 1 ? options[1].first : "", line.number);
    for (const auto& [key, value] : std::span(options).subspan(step.names_link() ? 2 : 1))
      read_option(key, value, step);
    read.steps.push_back(std::move(step));
  }

  Attachments read;

 private:
  using Type = AttachmentStep::Type;

  void declare(const Link& link) const {
    if (link.name.empty() || !std::ranges::all_of(link.name, is_word_letter) ||
        link.name == kOriginalName)
      throw InvalidCase(
          link.line,
          std::format("{} is no name for a link: use letters, digits and '_', but not '{}'",
                      excerpt(link.name), kOriginalName));
    if (std::ranges::contains(read.links, link.name, &Link::name))
      throw InvalidCase(link.line, std::format("{} is defined twice", excerpt(link.name)));
    if (read.links.size() == kMaxLinks)
      throw InvalidCase(link.line, std::format("over the limit of {} links", kMaxLinks));
  }

  [[nodiscard]] std::uint32_t link_named(std::string_view name, unsigned line) const {
    const auto found = std::ranges::find(read.links, name, &Link::name);
    if (found == read.links.end())
      throw InvalidCase(line, std::format("there is no link named {}", excerpt(name)));
    return found - read.links.begin();
  }

  void read_option(const std::string& key, const std::string& value, AttachmentStep& step) const {
    const bool is_call = step.type == Type::call;
    if (key == "far" && value.empty() && step.type <= Type::detach) {
      step.is_far = true;
    } else if (key == "seed" && (is_call || step.type == Type::overflow)) {
      step.seed = number_in(value, step.line);
    } else if (key == "pause" && is_call) {
      step.pause = value == kOriginalName ? kOriginal : link_named(value, step.line);
    } else if ((key == "skip" || key == "override") && is_call) {
      for (const std::string_view name : split(value.empty() ? "," : std::string_view(value), ','))
        (key == "skip" ? step.skipped : step.overriding).insert(link_named(name, step.line));
    } else {
      throw InvalidCase(
          step.line, std::format("this step has no option {}",
                                 excerpt(value.empty() ? key : std::format("{}={}", key, value))));
    }
  }
};

}  // namespace

Attachments parse_attachments(const Line& target, std::span<const Line> links,
                              std::span<const Line> steps) {
  AttachmentParser parser;
  parser.read_target(target);
  for (const Line& line : links) parser.read_link(line);
  for (const Line& line : steps) parser.read_step(line);
  if (steps.empty())
    throw InvalidCase(target.number, "a case with a target needs a '-- steps' section with a step");
  check_form(parser.read, target.number);
  return std::move(parser.read);
}

std::string print_step(const Attachments& attachments, const AttachmentStep& step) {
  const auto name_of = [&](std::uint32_t link) {
    return link == kOriginal ? std::string(kOriginalName) : attachments.links[link].name;
  };
  std::string text = AttachmentStep::kTypeNames[std::to_underlying(step.type)];
  if (step.names_link()) text += " " + name_of(step.link);
  if (step.is_far) text += " far";
  if (step.seed != 0) text += std::format(" seed={:#x}", step.seed);
  for (const auto& [key, set] :
       {std::pair{" skip=", &step.skipped}, {" override=", &step.overriding}}) {
    for (const std::uint32_t link : *set)
      text += (link == *set->begin() ? key : ",") + name_of(link);
  }
  return step.pause ? text + " pause=" + name_of(*step.pause) : text;
}

std::string print_attachments(const Attachments& attachments) {
  std::string text =
      std::format("-- target {} {}{}\n-- links\n",
                  Attachments::kTargetNames[static_cast<std::size_t>(attachments.target)],
                  attachments.has_tail_calls ? std::string(kTailCallsWord) + " " : "",
                  print_signature(attachments.signature));
  for (const Link& link : attachments.links) {
    text += std::format("{}: {}", link.name, Link::kKindNames[static_cast<std::size_t>(link.kind)]);
    for (const auto& [name, member] : Link::kOptions)
      text += link.*member ? std::format(" {}", name) : "";
    text += link.cookie != 0 ? std::format(" cookie={:#x}\n", link.cookie) : "\n";
  }
  text += "-- steps\n";
  for (const AttachmentStep& step : attachments.steps) text += print_step(attachments, step) + "\n";
  return text;
}

}  // namespace jitcheck::bpf

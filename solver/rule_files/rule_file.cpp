#include "solver/rule_files/rule_file.hpp"

#include <ranges>

#include "bpf/case/case.hpp"
#include "bpf/case/statement.hpp"
#include "solver/pieces/statement.hpp"
#include "support/format.hpp"
#include "support/sections.hpp"

namespace jitcheck::solver {
namespace {

constexpr std::size_t kLargestRuleFile = 64 << 10, kMostRuleStatements = 32, kMostExits = 2;

bool is_register_token(std::string_view token) {
  return token.size() >= 2 && std::string_view("rRwW").contains(token.substr(0, 1)) &&
         ((token.size() == 2 && std::isupper(token[1] & 0x7f) != 0) ||
          parse_number(token.substr(1)));
}

bool is_plain_name(std::string_view text) {
  return !text.empty() && std::isdigit(text[0] & 0x7f) == 0 &&
         std::ranges::all_of(text, is_word_letter);
}

// Fits a line to one spelling. It gives the same line with a number for each name, which the reader
// of cases can take.
class PatternMatch {
 public:
  explicit PatternMatch(std::span<const std::string_view> tokens) : rest_(tokens) {}

  bool follows(const bpf::Tokens& spelling) {
    for (std::size_t at = 0; at < spelling.size(); ++at) {
      const std::string_view expected = spelling[at];
      const char slot = expected.ends_with('}') ? expected[expected.size() - 2] : '\0';
      if (slot == 'd' || slot == 's') {
        if (!take_register(expected[0], slot == 'd' ? pattern.dst : pattern.src,
                           slot == 'd' ? "1" : "2"))
          return false;
      } else if (slot != '\0') {
        if (!take_number(slot, at + 1 < spelling.size() ? spelling[at + 1] : "")) return false;
      } else {
        if (rest_.empty() || lower_case(rest_[0]) != expected) return false;
        pass(expected);
      }
    }
    return rest_.empty();
  }

  RuleFile::Pattern pattern;
  std::string line;

 private:
  void pass(std::string_view text, std::size_t tokens = 1) {
    line.append(text) += ' ';
    rest_ = rest_.subspan(tokens);
  }

  bool take_register(char letter, std::string& name, const char* stand_in) {
    if (rest_.empty() || !is_register_token(rest_[0]) || std::tolower(rest_[0][0]) != letter)
      return false;
    if (parse_number(rest_[0].substr(1))) {
      pass(lower_case(rest_[0]));
      return true;
    }
    const std::string found = std::format("r{}", rest_[0][1]);
    if (!name.empty() && name != found) return false;
    name = found;
    pass(letter + std::string(stand_in));
    return true;
  }

  bool take_number(char slot, std::string_view next) {
    std::size_t count = 0;
    for (int depth = 0; count < rest_.size() && (depth != 0 || lower_case(rest_[count]) != next);
         ++count)
      depth += (rest_[count] == "(" ? 1 : 0) - (rest_[count] == ")" ? 1 : 0);
    if (count == 0) return slot == 'o';
    const auto tokens = rest_.first(count);
    if (std::ranges::any_of(tokens, is_register_token) ||
        std::string_view("=<>*&|^/%").contains(tokens[0]) || lower_case(tokens.back()) == "ll" ||
        (slot == 'o' && !std::string_view("+-").contains(tokens[0])))
      return false;
    std::string_view text(tokens.front().begin(), tokens.back().end());
    if (text.starts_with('+')) text = trim(text.substr(1));
    if (count <= 2 && (count == 1 || std::string_view("+-").contains(tokens[0])) &&
        std::isdigit(tokens.back()[0] & 0x7f) != 0) {
      pass(lower_case(join(tokens, "")), count);
      return true;
    }
    (slot == 'o' ? pattern.off : (slot == 't' ? pattern.exit : pattern.imm)) = text;
    pass("+1", count);
    return true;
  }

  std::span<const std::string_view> rest_;
};

class RuleReader {
 public:
  explicit RuleReader(const std::string& path) : file_{path} {}

  RuleFile read(std::string_view text) && {
    const std::vector<Section> sections = split_sections(text);
    std::map<std::string, const Section*> own;
    for (const Section& section : std::span(sections).subspan(1)) {
      if (!std::set<std::string>{"jitcheck", "note", "bpf", "when", "emit", "becomes"}.contains(
              section.name))
        fail(section.line, std::format("a rule has no section named {}", excerpt(section.name)));
      if (!own.emplace(section.name, &section).second)
        fail(section.line, std::format("'{}' is given twice", section.name));
      if (section.name != "jitcheck" && !bpf::without_comment(section.arguments).empty())
        fail(section.line,
             std::format("the content of '{}' starts on the next line", section.name));
    }
    const Section& header = sections[1];
    const std::string version = lower_case(bpf::without_comment(header.arguments));
    if (split_words(version) != std::vector<std::string_view>{"rule", "1"})
      fail(header.line, "this jitcheck reads rules that start with '-- jitcheck rule 1'");
    for (const Line& line : header.lines) {
      if (!bpf::without_comment(line.text).empty()) fail(line.number, "this line is in no section");
    }
    if (!own.contains("bpf") || own.contains("emit") == own.contains("becomes"))
      fail(header.line, "a rule needs '-- bpf', and either '-- emit' or '-- becomes'");
    file_.names_line = own["bpf"]->line;
    file_.statements = read_patterns(*own["bpf"]);
    if (file_.statements.empty()) fail(file_.names_line, "there is no statement after '-- bpf'");
    if (own.contains("becomes")) file_.replacement = read_patterns(*own["becomes"]);
    std::ranges::for_each(file_.statements,
                          [this](const RuleFile::Pattern& each) { declare_names(each); });
    for (const auto* patterns : {&file_.statements, &file_.replacement})
      std::ranges::for_each(*patterns, [this](const RuleFile::Pattern& each) { use_names(each); });
    if (own.contains("when") && own["when"]->lines.empty())
      fail(own["when"]->line, "there is no condition after '-- when'");
    if (own.contains("when")) file_.when = text_of(*own["when"]);
    if (own.contains("emit")) file_.emit = text_of(*own["emit"]);
    return std::move(file_);
  }

 private:
  using Type = RuleFile::Type;

  [[noreturn]] static void fail(unsigned line, const std::string& reason) {
    throw bpf::InvalidCase(line, reason);
  }

  static RuleFile::Text text_of(const Section& section) {
    return {section.lines.empty() ? section.line : section.lines[0].number,
            std::string(section.body())};
  }

  // It sets `target` to the distance in slots of a jump that has one.
  static RuleFile::Pattern read_pattern(const Line& line) {
    const bpf::Tokens tokens = bpf::tokenize(line.text, false);
    for (const bpf::Form& form : bpf::all_forms()) {
      for (const std::string& spelling : form.spellings) {
        PatternMatch match(tokens);
        if (!match.follows(bpf::tokenize(spelling, true))) continue;
        if (!is_plain(form))
          fail(line.number,
               std::format(
                   "a rule may have arithmetic, plain loads and stores, and jumps, but not {}",
                   excerpt(line.text)));
        const bpf::Unlinked read = bpf::parse_statement({line.number, match.line}).unlinked;
        if (std::max(read.instruction.dst, read.instruction.src) > bpf::kAuxiliary)
          fail(line.number, "there is no such register");
        match.pattern.instruction = read.instruction;
        match.pattern.target = read.distance;
        return std::move(match.pattern);
      }
    }
    fail(line.number, std::format("{} is not a BPF instruction", excerpt(line.text)));
  }

  static std::vector<RuleFile::Pattern> read_patterns(const Section& section) {
    std::vector<RuleFile::Pattern> patterns;
    std::map<std::string, std::size_t> labels;
    std::vector<bpf::Instruction> code;
    for (const Line& line : section.lines) {
      const std::string_view text = bpf::without_comment(line.text);
      if (text.ends_with(':')) {
        if (!labels.emplace(lower_case(trim(text.substr(0, text.size() - 1))), patterns.size())
                 .second)
          fail(line.number, "this label is defined twice");
      } else if (!text.empty()) {
        if (patterns.size() == kMostRuleStatements)
          fail(line.number, std::format("over the limit of {} statements", kMostRuleStatements));
        code.push_back(patterns.emplace_back(read_pattern({line.number, text})).instruction);
      }
    }
    const std::vector<std::uint32_t> slots = bpf::slot_positions(code);
    for (std::size_t index = 0; index < patterns.size(); ++index) {
      RuleFile::Pattern& jump = patterns[index];
      const auto label = labels.find(lower_case(jump.exit));
      if (!jump.instruction.form->jumps() || (!jump.exit.empty() && label == labels.end()))
        continue;
      jump.target = jump.exit.empty()
                        ? std::ranges::find(slots, slots[index + 1] + jump.target) - slots.begin()
                        : label->second;
      jump.exit.clear();
      if (jump.target <= index || jump.target > patterns.size())
        fail(jump.instruction.line,
             "a jump goes to a later statement, to their end, or to a name, which is any other "
             "place");
    }
    return patterns;
  }

  void declare(std::string_view text, Type type, unsigned line) {
    const std::string name(text.starts_with('-') && type != Type::exit ? trim(text.substr(1))
                                                                       : text);
    if (!is_plain_name(name)) return;
    if (name == "ctx" || name == "tmp" || name == "tmp2")
      fail(line, std::format("the name {} is the JIT's", name));
    Type& known = file_.names.try_emplace(name, type).first->second;
    if ((known == Type::exit) != (type == Type::exit))
      fail(line, std::format("{} is both a target and a number", excerpt(name)));
    known = std::max(known, type);
    if (std::cmp_greater(std::ranges::count(std::views::values(file_.names), Type::exit),
                         kMostExits))
      fail(line, std::format("over the limit of {} targets outside the statements", kMostExits));
  }

  void declare_names(const RuleFile::Pattern& pattern) {
    const unsigned line = pattern.instruction.line;
    declare(pattern.dst, Type::reg, line);
    declare(pattern.src, Type::reg, line);
    declare(pattern.off, Type::offset, line);
    declare(pattern.imm, pattern.instruction.form->is_wide() ? Type::wide : Type::immediate, line);
    declare(pattern.exit, Type::exit, line);
  }

  void use_names(const RuleFile::Pattern& pattern) {
    const unsigned line = pattern.instruction.line;
    for (const auto& [name, type] : {std::pair{pattern.dst, Type::reg},
                                     {pattern.src, Type::reg},
                                     {pattern.exit, Type::exit}}) {
      if (!name.empty() && (!file_.names.contains(name) || file_.names[name] != type))
        fail(line, std::format("{} is no {} of '-- bpf'", excerpt(name),
                               type == Type::reg ? "register" : "label, and no target"));
    }
    for (const std::string& number : {pattern.off, pattern.imm}) {
      if (!number.empty() && !file_.names.contains(number)) file_.terms.try_emplace(number, line);
    }
  }

  RuleFile file_;
};

}  // namespace

bool is_rule_file(std::string_view content) {
  const std::string start = lower_case(normalize_text(content.substr(0, kLargestRuleFile)));
  const std::vector<Section> sections = split_sections(start);
  return sections.size() > 1 && sections[1].name == "jitcheck" &&
         sections[1].arguments.starts_with("rule") &&
         std::ranges::all_of(sections[0].lines, [](const Line& line) {
           return bpf::without_comment(line.text).empty();
         });
}

RuleFile parse_rule_file(const std::string& path, std::string_view content) try {
  if (content.size() > kLargestRuleFile)
    throw bpf::InvalidCase(0, std::format("a rule has at most {} bytes", kLargestRuleFile));
  if (!is_rule_file(content)) throw bpf::InvalidCase(1, "a rule starts with '-- jitcheck rule 1'");
  return RuleReader(path).read(replace_all(normalize_text(content), "\xc2\xa0", " "));
} catch (const bpf::InvalidCase& invalid) {
  throw InputError("{}", invalid.in_file(path));
}

}  // namespace jitcheck::solver

#include "bench/mutants/mutation.hpp"

#include <algorithm>
#include <regex>

namespace jitcheck::mutants {
namespace {

struct Operator {
  const char* kind;
  std::regex pattern;
  const char* replacement;
};

const std::vector<Operator>& operators() {
  using std::regex;
  static const std::vector<Operator> all{
      {"condition", regex(R"(\bif \((.*)\)( \{)?$)"), "if (!($1))$2"},
      {"condition", regex(" && "), " || "},
      {"condition", regex(R"( \|\| )"), " && "},
      {"condition", regex(" ([<>]) "), " $1= "},
      {"condition", regex(" ([<>])= "), " $1 "},
      {"condition", regex(R"( \? )"), " == 0 ? "},
      {"constant", regex(R"(\b(0x[0-9a-fA-F]+|\d+)[uUlL]*\b)"), "($& + 1)"},
      {"constant", regex(R"(\b(0x[0-9a-fA-F]+|[1-9]\d*)[uUlL]*\b)"), "($& - 1)"},
      {"operands", regex(R"(\b(?!is64|ctx)([A-Za-z]\w*), (?!ctx)([A-Za-z]\w*)(?=[,)]))"), "$2, $1"},
      {"operands", regex(R"(\b([a-z][\w>.]*) (-|<<|>>) ([a-z]\w*)(?=[;,)]))"), "$3 $2 $1"},
      {"width", regex(R"(\b(is64|isdw)\b(?! =))"), "!$1"},
      {"width", regex(R"(\b(A64_\w+)\(1,)"), "$1(0,"},
      {"width", regex(R"(\b(A64_\w+)\(0,)"), "$1(1,"},
      {"width", regex(R"(\b([us]|A64_[A-Z]+)64(I?)\b)"), "$0132$2"},
      {"width", regex(R"(\b([us])32\b)"), "$0116"},
      {"width", regex(R"(\b(A64_[A-Z]+)32(I?)\b)"), "$0164$2"},
      {"width", regex(R"(\b(A64_(LDR|STR|LDRS|SXT))B(I?)\b)"), "$1H$3"},
      {"width", regex(R"(\b(A64_(LDR|STR|LDRS|SXT))H(I?)\b)"), "$1B$3"},
      {"emit", regex(R"(^(\s*)emit\w*\(.*\);)"), "$1;"}};
  return all;
}

}  // namespace

std::vector<Mutation> mutations_of(std::string_view line) {
  // A comment or a message changes nothing.
  const std::string code(
      line.substr(0, std::min({line.find('"'), line.find("/*"), line.find("//")})));
  const std::string rest(line.substr(code.size()));
  std::vector<Mutation> found;
  for (const Operator& each : operators()) {
    std::smatch match;
    for (auto from = code.begin();
         std::regex_search(from, code.end(), match, each.pattern,
                           from == code.begin() ? std::regex_constants::match_default
                                                : std::regex_constants::match_prev_avail);
         from = match[0].first + 1) {
      const std::string changed = std::string(code.begin(), match[0].first) +
                                  match.format(each.replacement) + match.suffix().str() + rest;
      if (changed != line && !std::ranges::contains(found, changed, &Mutation::line))
        found.push_back({each.kind, changed});
    }
  }
  return found;
}

}  // namespace jitcheck::mutants

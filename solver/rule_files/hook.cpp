#include "solver/rule_files/hook.hpp"

#include <regex>

#include "bpf/case/statement.hpp"
#include "kernel/hosted/compiler.hpp"

namespace jitcheck::solver {
namespace {

// The prover writes these into one array, and the values of the names after them.
enum Setting : std::uint8_t { kActiveRule, kFirstSlot, kSlotCount, kFirstName };
constexpr const char* kSettings = "jitcheck_prove_settings";

// The compiler's errors then name the user's file and line.
std::string from_line(const RuleFile& file, unsigned line) {
  std::string name;
  for (const char letter : file.path)
    name += std::format("\\{:03o}", static_cast<unsigned char>(letter));
  return std::format("\n#line {} \"{}\"\n", line, name);
}

// The names that this code uses.
std::string declarations_for(const RuleFile& file, const std::string& code) {
  constexpr std::array kTypes{"s64", "s32", "s16", "s32", "u8"};
  const auto words = identifiers_in(code);
  std::string text = from_line(file, file.names_line);
  for (const std::string_view word : std::set(words.begin(), words.end())) {
    const bool may_be_register = word.size() >= 2 && (word[0] == 'r' || word[0] == 'w');
    auto name = file.names.find(std::string(word));
    if (name == file.names.end() && may_be_register && word.size() == 2)
      name = file.names.find(std::format("r{}", word[1]));
    if (name != file.names.end()) {
      const std::string value =
          std::format("{}[{}]", kSettings, kFirstName + std::distance(file.names.begin(), name));
      text +=
          std::format("const {} {} = {}; ", kTypes[static_cast<std::size_t>(name->second)], word,
                      name->second == RuleFile::Type::reg ? "bpf2a64[" + value + "]" : value);
    } else if (const Word number =
                   may_be_register ? parse_number(word.substr(1)).value_or(~Word{0}) : ~Word{0};
               number <= bpf::kAuxiliary) {
      text += std::format("const u8 {} = bpf2a64[{}]; ", word,
                          number == bpf::kAuxiliary ? "BPF_REG_AX" : std::to_string(number));
    }
  }
  return text;
}

std::string function_name(std::size_t number, const std::string& part) {
  return std::format("jitcheck_prove_rule{}_{}", number, part);
}

std::string term_name(std::size_t number, const RuleFile& file, const std::string& code) {
  return function_name(number,
                       std::to_string(std::distance(file.terms.begin(), file.terms.find(code))));
}

// What closes the user's code counts as its last line, where a missing bracket is then reported.
std::string enclose(const RuleFile& file, const RuleFile::Text& text, const char* opening,
                    const char* closing) {
  return declarations_for(file, text.code) + opening + from_line(file, text.line) + text.code +
         from_line(file, text.line + std::ranges::count(text.code, '\n')) + closing;
}

// Each value goes through a store, where the executor checks that C defines it.
std::string functions_for(std::span<const RuleFile> files) {
  std::size_t most_names = 0;
  for (const RuleFile& file : files) most_names = std::max(most_names, file.names.size());
  std::string text = std::format(
      "\ns64 {0}[{1}];\nvoid jitcheck_prove_set(long index, s64 value) {{ {0}[index] = value; }}\n",
      kSettings, kFirstName + most_names);
  for (std::size_t number = 0; number < files.size(); ++number) {
    const RuleFile& file = files[number];
    if (file.when)
      text += std::format("s64 {}(void) {{{}}}\n", function_name(number, "when"),
                          enclose(file, *file.when, "volatile s64 jitcheck_value = !!(",
                                  "); return jitcheck_value;"));
    for (const auto& [code, line] : file.terms)
      text += std::format("s64 {}(void) {{{}}}\n", term_name(number, file, code),
                          enclose(file, {line, code}, "volatile s64 jitcheck_value = (",
                                  "); return jitcheck_value;"));
  }
  return text;
}

std::string emitters_for(std::span<const RuleFile> files) {
  std::string text = std::format(
      "{{ extern s64 {0}[]; const u64 jitcheck_slot = insn - ctx->prog->insnsi - {0}[{1}];\n"
      "if (jitcheck_slot < {0}[{2}]) {{\n",
      kSettings, +kFirstSlot, +kSlotCount);
  for (std::size_t number = 0; number < files.size(); ++number) {
    if (const auto& emit = files[number].emit)
      text +=
          std::format("if (jitcheck_slot == 0 && {}[{}] == {}) {{{}}}\n", kSettings, +kActiveRule,
                      number, enclose(files[number], *emit, "do {", "} while (0);"));
  }
  return text + "return 0; } }\n";
}

}  // namespace

tree::Sources with_rules(tree::Sources sources, std::span<const RuleFile> files) {
  const std::regex head(R"(\bbuild_insn\s*\([^;{)]*\)\s*\{)");
  for (const std::string& unit : host::jit_units(sources)) {
    const std::string text = sources.read(unit).value_or("");
    std::smatch found;
    const std::size_t at = std::regex_search(text, found, head)
                               ? text.find("switch (", found.position())
                               : std::string::npos;
    if (at == std::string::npos) continue;
    const std::string before = text.substr(0, at);
    sources.change(unit, std::format("{}{}#line {} __BASE_FILE__\n{}{}", before,
                                     emitters_for(files), std::ranges::count(before, '\n') + 1,
                                     text.substr(at), functions_for(files)));
    return sources;
  }
  throw InputError("{}: the JIT has no build_insn() with a switch, where a rule's code would go",
                   sources.root().string());
}

Hook::Hook(ir::Executor& executor, std::size_t number, const RuleFile& file,
           const std::map<std::string, Term>& values)
    : executor_(executor), number_(number), file_(file) {
  Word index = kFirstName;
  for (const auto& [name, type] : file.names)
    executor.call("jitcheck_prove_set", {index++, values.at(name)});
}

Condition Hook::when() {
  return file_.when ? !equal(executor_.call(function_name(number_, "when"), {}), 0) : true;
}

Term Hook::term(const std::string& code) {
  return executor_.call(term_name(number_, file_, code), {});
}

void Hook::take_over(Range slots) {
  for (const auto& [index, value] : {std::pair<Word, Word>{kActiveRule, number_},
                                     {kFirstSlot, slots.start},
                                     {kSlotCount, slots.size}})
    executor_.call("jitcheck_prove_set", {index, value});
}

}  // namespace jitcheck::solver

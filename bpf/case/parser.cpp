#include "bpf/case/parser.hpp"

#include <algorithm>
#include <bit>
#include <cctype>
#include <set>

#include "bpf/case/assembler.hpp"
#include "bpf/case/attachments/text.hpp"
#include "bpf/case/editing.hpp"
#include "bpf/case/environment.hpp"
#include "bpf/case/helper_behaviour.hpp"
#include "bpf/case/printer.hpp"
#include "bpf/case/stack_arguments.hpp"
#include "bpf/case/statement.hpp"
#include "bpf/case/validity.hpp"
#include "support/files.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::bpf {
namespace {

template <class... Args>
[[noreturn]] void fail(unsigned line, std::format_string<Args...> format, Args&&... args) {
  throw InvalidCase(line, std::format(format, std::forward<Args>(args)...));
}

std::vector<Line> content_of(const Section& section) {
  std::vector<Line> lines;
  for (const Line& line : section.lines) {
    const std::string_view text = without_comment(line.text);
    if (!text.empty()) lines.push_back({line.number, text});
  }
  return lines;
}

Word number_up_to(Word most, const Line& line) {
  const auto number = parse_number(line.text);
  if (!number) fail(line.number, "{} is not a number", excerpt(line.text));
  if (*number > most) fail(line.number, "{} is over the limit of {}", line.text, most);
  return *number;
}

Word signed_word(const Line& line) {
  if (!line.text.starts_with('-')) return number_up_to(~Word{0}, line);
  return 0 - number_up_to(Word{1} << 63, {line.number, line.text.substr(1)});
}

void append_bytes(const Line& line, Bytes& bytes) {
  for (std::string_view word : split_words(line.text)) {
    if (word.starts_with("0x")) word.remove_prefix(2);
    for (std::size_t at = 0; at < word.size(); at += 2) {
      const auto byte = parse_number("0x" + std::string(word.substr(at, 2)));
      if (!byte || word.size() % 2 != 0) fail(line.number, "{} is not hex bytes", excerpt(word));
      bytes.push_back(static_cast<std::uint8_t>(*byte));
    }
  }
  if (bytes.size() > kMaxRegionSize) fail(line.number, "over {} bytes in a region", kMaxRegionSize);
}

// Calls `visit(key, value)` for each "key: value" line.
template <class Visit>
void for_each_setting(const Section& section, Visit visit) {
  std::set<std::string_view> seen;
  for (const auto& [number, text] : content_of(section)) {
    const std::size_t colon = text.find(':');
    if (colon == std::string_view::npos) fail(number, "{} is not 'key: value'", excerpt(text));
    const std::string_view key = trim(text.substr(0, colon));
    if (!seen.insert(key).second) fail(number, "{} is set twice", excerpt(key));
    visit(Line{number, key}, Line{number, trim(text.substr(colon + 1))});
  }
}

template <class Named>
std::uint32_t index_named(const std::vector<Named>& items, const Line& name, const char* what) {
  const auto found = std::ranges::find(items, name.text, &Named::name);
  if (found == items.end()) fail(name.number, "there is no {} named {}", what, excerpt(name.text));
  return static_cast<std::uint32_t>(found - items.begin());
}

template <class Named>
Named& declare(std::vector<Named>& items, const Line& name, std::size_t most) {
  if (!std::ranges::all_of(name.text, is_word_letter) || std::isdigit(name.text[0]) != 0) {
    fail(name.number, "{} is not a name: use letters, digits and '_'", excerpt(name.text));
  }
  if (std::ranges::contains(items, name.text, &Named::name)) {
    fail(name.number, "{} is defined twice", excerpt(name.text));
  }
  if (items.size() == most) fail(name.number, "over the limit of {} such sections", most);
  return items.emplace_back(Named{.name = std::string(name.text)});
}

// The words after a section's name; `usage` shows which it takes.
std::vector<Line> arguments_of(const Section& section, std::size_t least, std::size_t most,
                               std::string_view usage) {
  std::vector<Line> words;
  for (const auto word : split_words(without_comment(section.arguments))) {
    words.push_back({section.line, word});
  }
  if (words.size() < least || words.size() > most) {
    fail(section.line, "write this header as '-- {}{}'", section.name, usage);
  }
  return words;
}

std::string read_note(const Section& section) {
  constexpr std::size_t kLongestNote = 1 << 20;
  if (section.body().size() > kLongestNote) fail(section.line, "a note may have at most 1 MiB");
  const std::string note = replace_all("\n" + std::string(section.body()), "\n|", "\n");
  return std::string(trim(note));
}

class Parser {
 public:
  explicit Parser(std::string_view text)
      : text_(replace_all(normalize_text(text), "\xc2\xa0", " ")),
        lowered_(lower_case(text_)),
        sections_(split_sections(lowered_)) {}

  Case parse() {
    if (text_.contains(std::string_view("\0", 1))) fail(0, "a binary file is not a case");
    for (const Line& line : content_of(sections_.front())) {
      fail(line.number, "{} comes before any section, such as '-- program main'",
           excerpt(line.text));
    }
    case_.inputs.clear();
    // Names first, so that sections may come in any order.
    for (const Section& section : sections_) declare_names(section);
    for (const Section& section : sections_) read_content(section);
    read_attachments();
    if (case_.programs.empty() && !case_.attachments)
      fail(0, "there is no '-- program', '-- asm' or '-- target' section");
    if (case_.inputs.empty()) case_.inputs.emplace_back();
    for (Input& input : case_.inputs) {
      if (!input.expected_result) input.expected_result = result_;
    }
    for (Program& program : case_.programs) {
      if (!program.lowered) take_r11_for_arguments(program);
      add_default_exception_callback(program);
    }
    check_form(case_);
    return std::move(case_);
  }

 private:
  void declare_names(const Section& section) {
    const std::string& name = section.name;
    if (name == "jitcheck") {
      const Word version = number_up_to(~Word{0}, arguments_of(section, 1, 1, " VERSION")[0]);
      if (version == 0 || version > kCaseFormatVersion) {
        fail(section.line, "format version {} is unknown; this jitcheck reads up to version {}",
             version, kCaseFormatVersion);
      }
      versioned_ = true;
    } else if (name == "asm" || (name == "raw" && !has_section("asm"))) {
      declare(case_.programs, {section.line, "main"}, kMaxPrograms);
    } else if (name == "program") {
      declare_program(section);
    } else if (name == "array") {
      const auto words = arguments_of(section, 2, 2, " NAME SIZE");
      declare(case_.arrays, words[0], kMaxArrays).size = number_up_to(kMaxArraySize, words[1]);
    } else if (name == "mem" || name == "region") {
      read_region(section);
    }
  }

  void declare_program(const Section& section) {
    const auto words = arguments_of(section, 1, 3, " NAME [lowered] [classic]");
    Program& program = declare(case_.programs, words[0], kMaxPrograms);
    for (const Line& word : std::span(words).subspan(1)) {
      if (word.text != "lowered" && word.text != "classic")
        fail(word.number, "{} is neither 'lowered' nor 'classic'", excerpt(word.text));
      (word.text == "lowered" ? program.lowered : program.classic) = true;
    }
  }

  void read_content(const Section& section) {
    const std::string& name = section.name;
    if (name == "program" || name == "asm") {
      const Line program = name == "asm" ? Line{0, "main"} : arguments_of(section, 1, 3, "")[0];
      set_code(program, section, assemble(content_of(section), case_));
    } else if (name == "raw") {
      read_raw(section);
    } else if (name == "array") {
      read_array(section);
    } else if (name == "map") {
      read_map(section);
    } else if (name == "arena") {
      if (!case_.arena.empty()) fail(section.line, "'arena' is defined twice");
      for (const Line& line : content_of(section)) append_bytes(line, case_.arena);
      if (case_.arena.size() > kPageSize)
        fail(section.line, "an arena's page has {} bytes", kPageSize);
    } else if (name == "input") {
      read_input(section);
    } else if (name == "helpers") {
      read_helpers(section);
    } else if (name == "kfuncs") {
      read_kfuncs(section);
    } else if (name == "machine") {
      read_machine(section);
    } else if (name == "result") {
      const auto lines = content_of(section);
      if (lines.size() != 1 || result_) fail(section.line, "give one number as the result");
      result_ = signed_word(lines[0]);
    } else if (name == "note") {
      case_.note = read_note(split_sections(text_)[&section - sections_.data()]);
    } else if (name == "fixed-by") {
      case_.fixed_by = arguments_of(section, 1, 1, " COMMIT")[0].text;
    } else if (name == "refutes") {
      case_.refutes = arguments_of(section, 1, 1, " RULE")[0].text;
    } else if (name == "fails") {
      case_.fails = join(split_words(without_comment(section.arguments)), " ");
    } else if (versioned_ && !name.empty() && name != "jitcheck" && name != "mem" &&
               name != "region" && !is_of_attachments(name)) {
      // In a conformance file, other sections are comments.
      fail(section.line, "there is no section named {}", excerpt(name));
    }
  }

  static bool is_of_attachments(const std::string& name) {
    return name == "target" || name == "links" || name == "steps";
  }

  void read_attachments() {
    constexpr std::array kSharedSections{"",         "jitcheck", "machine", "note",
                                         "fixed-by", "refutes",  "fails"};
    std::map<std::string, const Section*> own;
    for (const Section& section : sections_) {
      // In a conformance file they are comments.
      if (!is_of_attachments(section.name) || (!versioned_ && !case_.programs.empty())) continue;
      if (!own.emplace(section.name, &section).second)
        fail(section.line, "'{}' is defined twice", section.name);
      if (!has_section("target"))
        fail(section.line, "'-- {}' needs a '-- target' section", section.name);
    }
    if (own.empty()) return;
    for (const Section& section : sections_) {
      if (!is_of_attachments(section.name) && !std::ranges::contains(kSharedSections, section.name))
        fail(section.line, "a case with a target has no section named {}", excerpt(section.name));
    }
    const auto lines_of = [&](const char* name) {
      return own.contains(name) ? content_of(*own[name]) : std::vector<Line>{};
    };
    for (const Line& line : lines_of("target"))
      fail(line.number, "{} comes before '-- links' or '-- steps'", excerpt(line.text));
    case_.attachments =
        parse_attachments({own["target"]->line, without_comment(own["target"]->arguments)},
                          lines_of("links"), lines_of("steps"));
  }

  [[nodiscard]] bool has_section(std::string_view name) const {
    return std::ranges::contains(sections_, name, &Section::name);
  }

  void set_code(const Line& name, const Section& section, std::vector<Function> functions) {
    for (const Function& function : functions) {
      if (function.code.empty()) fail(section.line, "a function here has no instructions");
    }
    Program& program = case_.programs[index_named(case_.programs, name, "program")];
    if (!program.functions.empty() && program.functions != functions) {
      fail(section.line, "the '-- asm' and '-- raw' sections give different programs");
    }
    program.functions = std::move(functions);
  }

  void read_raw(const Section& section) {
    std::vector<Slot> slots;
    std::vector<unsigned> lines;
    for (const Line& line : content_of(section)) {
      slots.push_back(std::bit_cast<Slot>(number_up_to(~Word{0}, line)));
      lines.push_back(line.number);
    }
    set_code({section.line, "main"}, section, disassemble(slots, lines));
  }

  void read_region(const Section& section) {
    const bool is_first = section.name == "mem";
    const auto words = is_first ? arguments_of(section, 0, 1, " [SIZE]")
                                : arguments_of(section, 1, 2, " NAME [SIZE]");
    if (!is_first && (words[0].text == "seed" || words[0].text == "result")) {
      fail(section.line, "'{}' is a key of '-- input', so it cannot name a region", words[0].text);
    }
    Bytes& bytes =
        (is_first ? case_.regions[0] : declare(case_.regions, words[0], kMaxRegions)).bytes;
    if (!bytes.empty()) fail(section.line, "'mem' is defined twice");
    for (const Line& line : content_of(section)) append_bytes(line, bytes);
    if (words.size() == (is_first ? 1 : 2)) {
      const Word size = number_up_to(kMaxRegionSize, words.back());
      if (size < bytes.size()) fail(section.line, "there are more bytes than the size given");
      bytes.resize(size);
    }
  }

  void read_array(const Section& section) {
    const Line name = arguments_of(section, 2, 2, "")[0];
    ProgramArray& array = case_.arrays[index_named(case_.arrays, name, "array")];
    for_each_setting(section, [&](const Line& key, const Line& value) {
      const Word slot = number_up_to(~Word{0}, key);
      if (slot >= array.size) fail(key.number, "the array has no slot {}", slot);
      array.programs[slot] = index_named(case_.programs, value, "program");
    });
  }

  void read_map(const Section& section) {
    constexpr const char* kUsage = " REGION array|hash KEY_SIZE VALUE_SIZE ENTRIES";
    const auto words = arguments_of(section, 5, 5, kUsage);
    const auto size = [&](std::size_t index, Word most) {
      return static_cast<std::uint32_t>(number_up_to(most, words[index]));
    };
    const MapShape shape{words[1].text == "hash", size(2, kMaxStackDepth), size(3, kMaxRegionSize),
                         size(4, mask_of(32))};
    if ((!shape.is_hash && words[1].text != "array") || shape.value_size == 0)
      fail(section.line, "write this header as '-- map{}', with a value of at least one byte",
           kUsage);
    case_.regions[index_named(case_.regions, words[0], "region")].map = shape;
  }

  void read_input(const Section& section) {
    if (case_.inputs.size() == kMaxInputs) fail(section.line, "over {} inputs", kMaxInputs);
    Input& input = case_.inputs.emplace_back();
    for_each_setting(section, [&](const Line& key, const Line& value) {
      if (key.text == "seed") {
        input.seed = signed_word(value);
      } else if (key.text == "result") {
        input.expected_result = signed_word(value);
      } else {
        const std::uint32_t region = index_named(case_.regions, key, "region");
        append_bytes(value, input.regions[region]);
        if (input.regions[region].size() > case_.regions[region].bytes.size()) {
          fail(key.number, "these are more bytes than the region {} has", excerpt(key.text));
        }
      }
    });
  }

  void read_helpers(const Section& section) {
    for_each_setting(section, [&](const Line& key, const Line& value) {
      const auto id = static_cast<std::uint32_t>(number_up_to(kMaxHelperId, key));
      if (is_fixed_helper(id)) fail(key.number, "a JIT may inline helper {}, so it is fixed", id);
      if (id == kLoopId) fail(key.number, "helper {} is bpf_loop, so it is fixed", id);
      const auto words = split_words(value.text);
      if (words.size() != 1 && (words.size() != 3 || words[1] != "at")) {
        fail(key.number, "write 'ID: RESULT' or 'ID: RESULT at ADDRESS'");
      }
      const auto named = parse_behaviour(words[0]);
      Helper& helper = case_.helpers[id] =
          named ? *named : Helper{Helper::Returns::constant, signed_word({key.number, words[0]})};
      if (words.size() == 1) return;
      helper.address = signed_word({key.number, words[2]});
      if (!can_hold_helper(*helper.address)) {
        fail(key.number,
             "a helper's address must be aligned, within 2 GiB of {:#x}, and not within {} KiB of "
             "it",
             kCallBase, kHelperArea.size / 2048);
      }
    });
  }

  void read_kfuncs(const Section& section) {
    for_each_setting(section, [&](const Line& key, const Line& value) {
      const auto id = static_cast<std::uint32_t>(number_up_to(kMaxHelperId, key));
      if (!case_.kfuncs.emplace(id, parse_prototype(value.text, key.number)).second)
        fail(key.number, "kfunc {} has two prototypes", id);
    });
  }

  void read_machine(const Section& section) {
    for_each_setting(section, [&](const Line& key, const Line& value) {
      const auto settings = machine_settings();
      const auto setting = std::ranges::find(settings, key.text, &Setting::name);
      if (setting == settings.end())
        fail(key.number, "there is no machine setting {}", excerpt(key.text));
      if (!setting->set(case_.machine, value.text))
        fail(key.number, "{} is no value of '{}', which takes: {}", excerpt(value.text), key.text,
             setting->values);
    });
  }

  std::string text_;
  std::string lowered_;
  std::vector<Section> sections_;
  Case case_;
  std::optional<Word> result_;
  bool versioned_ = false;
};

}  // namespace

Case parse_case(std::string_view text) try {
  return Parser(text).parse();
} catch (const TooManyLines& error) {
  throw InvalidCase(0, error.what());
}

Case read_case(const std::filesystem::path& path) {
  try {
    return parse_case(read_file(path));
  } catch (const InvalidCase& invalid) {
    throw InputError("{}", invalid.in_file(path.string()));
  }
}

}  // namespace jitcheck::bpf

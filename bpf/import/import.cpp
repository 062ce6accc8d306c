#include "bpf/import/import.hpp"

#include <algorithm>
#include <utility>

#include "bpf/import/formats.hpp"
#include "bpf/import/inputs.hpp"
#include "bpf/import/log_prefix.hpp"
#include "support/format.hpp"
#include "support/sections.hpp"
#include "support/text.hpp"

namespace jitcheck::importers {
namespace {

// Without the marks of a quoted e-mail or a log, and as a patch leaves the file. Each line keeps
// its number.
std::string plain_text(std::string_view content) {
  const std::string text = lower_case(replace_all(normalize_text(content), "\xc2\xa0", " "));
  const bool is_patch = text.contains("@@ -") || text.contains("+\tbpf_");
  std::string plain;
  unsigned next = 1;
  for (auto [number, line] : filled_lines(text)) {
    plain.append(number - std::exchange(next, number + 1), '\n');
    while (trim(line).starts_with('>') && !trim(line).starts_with(">>="))
      line = trim(line).substr(1);
    const std::string unprefixed = strip_log_prefix(trim(line));
    line = unprefixed;
    if (is_patch && trim(line).starts_with('-')) line = "";
    if (is_patch && trim(line).starts_with('+')) line = trim(line).substr(1);
    plain.append(line) += '\n';
  }
  return plain;
}

std::pair<const char*, std::vector<Draft>> read_drafts(std::string_view content) {
  if (auto drafts = read_object(content)) return {"an ELF object", std::move(*drafts)};
  if (auto draft = read_raw(content)) return {"raw instructions", {std::move(*draft)}};
  const std::string text = plain_text(content);
  for (const auto& [format, read] : {std::pair{"hex", &read_hex},
                                     {"a dump in JSON", &read_json_dump},
                                     {"a dump", &read_listing},
                                     {"C macros", &read_macros}}) {
    auto draft = read(text);
    if (draft)
      return {read == &read_listing && !draft->is_lowered ? "a verifier's log" : format,
              {std::move(*draft)}};
  }
  reject_prefixed_listing(text);
  throw bpf::InvalidCase(
      0,
      "this is none of: a case, which starts with a section such as '-- program main'; a BPF ELF "
      "object; "
      "an xlated dump; a verifier's log; instructions as bytes, in hex or as BPF_* macros");
}

void select_program(std::vector<Draft>& drafts, const std::string& name) {
  std::vector<std::string> names;
  names.reserve(drafts.size());
  for (const Draft& draft : drafts) names.push_back(draft.programs[0].name);
  std::erase_if(
      drafts, [&](const Draft& draft) { return !name.empty() && draft.programs[0].name != name; });
  if (drafts.empty())
    throw bpf::InvalidCase(
        0, std::format("there is no program {}. There are: {}", excerpt(name), join(names, ", ")));
}

void complete(Imported& imported, Draft& draft, const Request& request) {
  imported.test_case = link(draft);
  imported.notes = std::move(draft.notes);
  auto& functions = imported.test_case.programs[0].functions;
  if (request.stack_depths.size() > functions.size())
    throw bpf::InvalidCase(0, std::format("--stack-depth has more numbers than the {}",
                                          counted(functions.size(), "function")));
  for (std::size_t index = 0; index < request.stack_depths.size(); ++index)
    functions[index].min_stack_depth = request.stack_depths[index];
  if (draft.is_lowered && request.stack_depths.size() < functions.size())
    imported.notes.emplace_back(
        "a dump has no stack depth, so it is guessed from the code; --stack-depth gives it");
  if (!request.finds_inputs) return;
  const Reach reach = find_inputs(imported.test_case, request.seed, request.own);
  if (reach.failure)
    throw bpf::InvalidCase(
        0, "no input was found on which it stays in bounds and ends: " + *reach.failure);
  imported.notes.append_range(reach.notes);
  imported.reached = reach.reached;
  imported.total = reach.total;
}

}  // namespace

bool is_case(std::string_view content) {
  constexpr std::array kSections{"jitcheck", "program", "asm",    "raw",
                                 "mem",      "result",  "target", "steps"};
  if (content.starts_with("\177ELF")) return false;
  const std::string text = lower_case(replace_all(normalize_text(content), "\xc2\xa0", " "));
  return std::ranges::any_of(split_sections(text), [&](const Section& section) {
    return std::ranges::contains(kSections, section.name);
  });
}

std::vector<Imported> import(std::string_view content, const Request& request) {
  auto [format, drafts] = read_drafts(content);
  const bool is_object = content.starts_with("\177ELF");
  if (is_object) select_program(drafts, request.program);
  std::vector<Imported> all;
  for (Draft& draft : drafts) {
    Imported& imported =
        all.emplace_back(Imported{is_object ? draft.programs[0].name : "", format});
    try {
      complete(imported, draft, request);
    } catch (const bpf::InvalidCase& invalid) {
      if (!is_object) throw;
      imported.reason_to_skip = invalid.what();
    }
  }
  return all;
}

}  // namespace jitcheck::importers

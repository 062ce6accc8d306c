// `bpftool prog dump xlated` and the verifier's log, which print instructions alike.
#include <nlohmann/json.hpp>

#include <bit>
#include <cstring>
#include <deque>

#include "bpf/case/statement.hpp"
#include "bpf/import/formats.hpp"
#include "bpf/import/helper_ids.hpp"
#include "support/text.hpp"

namespace jitcheck::importers {
namespace {

using bpf::Slot;

// For a function that is no helper of the UAPI, such as one that the verifier has put in.
constexpr std::int32_t kFirstUnnamedHelper = 2000;

// Such as "12: (b7) r0 = 1 ; R0=1".
struct ListedLine {
  unsigned number = 0;
  Word index = 0;
  std::uint8_t opcode = 0;
  std::string_view text;
  std::string_view state;  // in a log, of the registers after it
  std::string bytes;       // if the dump has them
};

std::optional<ListedLine> listed_line(std::string_view line, unsigned number) {
  // Such as "12: bug_ldx_91", from a bpftool that is older than the instruction.
  if (const std::size_t colon = line.find(": bug_"); colon != std::string_view::npos) {
    const auto index = parse_number(trim(line.substr(0, colon)));
    return index ? std::optional(ListedLine{number, *index}) : std::nullopt;
  }
  const std::size_t colon = line.find(": (");
  if (colon == std::string_view::npos || line.substr(colon).size() < 7 || line[colon + 5] != ')')
    return std::nullopt;
  const auto index = parse_number(trim(line.substr(0, colon)));
  const auto opcode = parse_number("0x" + std::string(line.substr(colon + 3, 2)));
  if (!index || !opcode) return std::nullopt;
  const std::string_view rest = line.substr(colon + 6);
  return ListedLine{number, *index, static_cast<std::uint8_t>(*opcode),
                    trim(rest.substr(0, rest.find(';'))),
                    rest.substr(std::min(rest.find(';'), rest.size()))};
}

// The number that follows `mark`, with its sign.
std::int32_t number_after(std::string_view text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  if (at == std::string_view::npos) return 0;
  text.remove_prefix(at + mark.size());
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  const Word magnitude =
      parse_number(text.substr(0, std::ranges::find_if_not(text, is_word_letter) - text.begin()))
          .value_or(0);
  return static_cast<std::int32_t>(is_negative ? 0 - magnitude : magnitude);
}

class ListingReader {
 public:
  Draft read(const std::vector<ListedLine>& lines, bool is_log) {
    for (const ListedLine& line : lines) place(line);
    Draft draft{.programs = {{"main"}}, .is_lowered = !is_log};
    std::size_t missing = 0;
    for (std::size_t index = 0; index < slots_.size(); ++index) {
      if (lines_[index] == 0 && !is_log)
        throw bpf::InvalidCase(lines.back().number,
                               std::format("the dump lacks instruction {}", index));
      missing += lines_[index] == 0 ? 1 : 0;
      draft.programs[0].add(slots_[index],
                            lines_[index] != 0 ? lines_[index] : lines.back().number);
    }
    if (missing != 0)
      draft.notes.push_back(std::format("the log lacks {}, and an exit stands for each",
                                        counted(missing, "instruction")));
    if (!is_log && lines[0].bytes.empty())
      draft.notes.emplace_back(
          "an old bpftool prints a signed division or a sign-extending move as a plain one; "
          "'opcodes' would settle that");
    if (!is_log)
      draft.notes.emplace_back(
          "a dump shows faulting and arena accesses as plain ones, and they are compiled as such");
    return draft;
  }

 private:
  // A log shows only what the verifier has reached, in the order in which it did.
  void place(const ListedLine& line) {
    const bool is_repeated =
        line.index < texts_.size() && texts_[line.index] == line.text && !line.text.empty();
    if (is_repeated) return;
    const std::vector<Slot> slots = slots_of(line);
    reach(line.index, line);
    reach(line.index + slots.size() - 1, line);
    texts_[line.index] = line.text;
    for (std::size_t at = 0; at < slots.size(); ++at) {
      if (lines_[line.index + at] != 0 && slots_[line.index + at] != slots[at])
        throw bpf::InvalidCase(
            line.number,
            std::format("instruction {} differs from line {}; give one program at a time",
                        line.index, lines_[line.index + at]));
      slots_[line.index + at] = slots[at];
      lines_[line.index + at] = line.number;
    }
    const auto decoded = decode(slots);
    const bpf::Form* form = decoded ? decoded->instruction.form : nullptr;
    if (form != nullptr && (form->names_instruction() || form->names_function()) &&
        decoded->distance >= 0)
      reach(line.index + 1 + decoded->distance, line);
    if (form == nullptr || (form->kind != bpf::Kind::exit && form->kind != bpf::Kind::jump))
      reach(line.index + slots.size(), line);
  }

  void reach(Word index, const ListedLine& line) {
    if (index >= bpf::kMaxSlots)
      throw bpf::InvalidCase(
          line.number,
          std::format("the program is over the kernel's limit of {} instructions", bpf::kMaxSlots));
    if (index < slots_.size()) return;
    slots_.resize(index + 1, {kExitOpcode});
    lines_.resize(index + 1);
    texts_.resize(index + 1);
  }

  std::vector<Slot> slots_of(const ListedLine& line) {
    if (line.opcode == kCallOpcode) return {call_in(line)};
    if (line.opcode == kLoadImm64Opcode) return wide_load_in(line);
    std::vector<Slot> slots;
    // The opcode bytes are preferred to the text, as an old bpftool cannot print a new instruction.
    if (line.bytes.size() == sizeof(Slot)) {
      std::memcpy(&slots.emplace_back(), line.bytes.data(), sizeof(Slot));
      if (decode(slots)) return slots;
      slots.clear();
    }
    if (line.text.empty())
      throw bpf::InvalidCase(
          line.number,
          "that bpftool cannot print this instruction; dump the program with 'opcodes'");
    const bpf::Statement statement = bpf::parse_statement({line.number, line.text});
    encode(statement.unlinked, slots);
    if (slots[0].opcode != line.opcode || !statement.label.empty() ||
        !reaches(*statement.unlinked.instruction.form, statement.unlinked.distance))
      throw bpf::InvalidCase(line.number, std::format("{} is not what opcode {:#04x} does",
                                                      excerpt(line.text), line.opcode));
    return slots;
  }

  Slot call_in(const ListedLine& line) {
    const std::string_view target =
        trim(line.text.substr(std::min<std::size_t>(4, line.text.size())));
    if (target.starts_with("pc+") || target.starts_with("pc-"))
      return {kCallOpcode, 0, bpf::kPseudoCall, 0, number_after(target, "pc")};
    const std::string_view name = target.substr(0, target.find('#'));
    const auto id = helper_named(name);
    if (id.value_or(0) != 0) return {.opcode = kCallOpcode, .imm = static_cast<std::int32_t>(*id)};
    const auto ordinal = unnamed_.try_emplace(std::string(target), unnamed_.size()).first->second;
    return {.opcode = kCallOpcode, .imm = kFirstUnnamedHelper + (ordinal % 1000)};
  }

  static std::vector<Slot> wide_load_in(const ListedLine& line) {
    const std::string_view text = line.text;
    const std::int32_t dst = number_after(text, "r");
    if (!text.starts_with('r') || as_word(dst) > mask_of(4))
      throw bpf::InvalidCase(line.number, std::format("{} is not a 64-bit load", excerpt(text)));
    const auto reg = static_cast<bpf::Register>(dst);
    if (text.contains("map["))
      return {{kLoadImm64Opcode, reg, kPseudoMap, 0, number_after(text, ":")},
              {.imm = number_after(text, "[0]")}};
    if (text.contains("subprog["))
      return {{kLoadImm64Opcode, reg, bpf::kPseudoFunction, 0, number_after(text, "subprog[")}, {}};
    const std::string with_width = std::string(text) + (text.ends_with(" ll") ? "" : " ll");
    std::vector<Slot> slots;
    encode(bpf::parse_statement({line.number, with_width}).unlinked, slots);
    // A log prints a number, and says what it is only in the state.
    const auto holds = [&](const char* type) {
      return line.state.contains(std::format("r{}_w={}", reg, type)) ||
             line.state.contains(std::format("r{}={}", reg, type));
    };
    if (holds("func")) return {{kLoadImm64Opcode, reg, bpf::kPseudoFunction, 0, slots[0].imm}, {}};
    if (holds("map_")) return {{kLoadImm64Opcode, reg, kPseudoMap, 0, slots[0].imm}, {}};
    return slots;
  }

  std::vector<Slot> slots_;
  std::vector<unsigned> lines_;  // 0 for a slot that no line gives
  std::vector<std::string_view> texts_;
  std::map<std::string, std::int32_t> unnamed_;
};

// Such as {"code": "0xb7", "src_reg": "0x0", "dst_reg": "0x0", "off": ["0x00", ...], "imm": [...]}.
std::string bytes_in(const nlohmann::json& opcodes) {
  const auto byte = [](const nlohmann::json& text) {
    return static_cast<char>(parse_number(text.get<std::string>()).value_or(0));
  };
  std::string bytes{byte(opcodes.at("code")),
                    static_cast<char>(((byte(opcodes.at("src_reg")) & 15) * 16) |
                                      (byte(opcodes.at("dst_reg")) & 15))};
  for (const char* field : {"off", "imm"}) {
    for (const auto& each : opcodes.at(field)) bytes += byte(each);
  }
  return bytes;
}

}  // namespace

std::optional<Draft> read_listing(std::string_view text) {
  std::vector<ListedLine> lines;
  bool is_log = false;
  for (const auto& [number, line] : filled_lines(text)) {
    if (auto listed = listed_line(line, number)) {
      is_log =
          is_log || line.contains("; r") || (!lines.empty() && listed->index <= lines.back().index);
      lines.push_back(std::move(*listed));
    } else if (const auto bytes = bytes_in_hex(line); bytes && !lines.empty()) {
      lines.back().bytes += *bytes;
    } else {
      is_log = is_log || line.contains("r10=fp") || line.starts_with("processed ") ||
               line.starts_with("func#");
    }
  }
  return lines.empty() ? std::nullopt : std::optional(ListingReader().read(lines, is_log));
}

void reject_prefixed_listing(std::string_view text) {
  for (const auto& [number, line] : filled_lines(text)) {
    const std::size_t start = line.substr(0, line.find(": (")).find_last_not_of("0123456789") + 1;
    if (start != 0 && listed_line(line.substr(start), number)) {
      throw bpf::InvalidCase(
          number,
          std::format("the instruction follows the unknown prefix {}; remove it from each line",
                      excerpt(line.substr(0, start))));
    }
  }
}

std::optional<Draft> read_json_dump(std::string_view text) try {
  static constexpr int kDeepest = 16;
  if (!std::string_view("[{").contains(trim(text).substr(0, 1)) || !text.contains("\"disasm\""))
    return std::nullopt;
  auto json = nlohmann::json::parse(text, [](int depth, auto&&...) {
    if (depth > kDeepest)
      throw bpf::InvalidCase(0, std::format("its JSON is nested over {} deep", kDeepest));
    return true;
  });
  // For `dump xlated name NAME`, bpftool wraps each program in an object.
  if (json.is_array() && json.size() == 1 && json[0].contains("insns"))
    json = nlohmann::json(json[0]["insns"]);
  std::deque<std::string> texts;
  std::vector<ListedLine> lines;
  Word index = 0;
  for (const auto& entry : json) {
    auto line = listed_line(
        texts.emplace_back(std::format("{}: {}", index, entry.at("disasm").get<std::string>())),
        index + 1);
    if (!line)
      throw bpf::InvalidCase(0, std::format("{} is not an instruction", excerpt(texts.back())));
    if (entry.contains("opcodes")) line->bytes = bytes_in(entry["opcodes"]);
    index += line->opcode == kLoadImm64Opcode ? 2 : 1;
    lines.push_back(std::move(*line));
  }
  // JSON need have no lines, so errors name an instruction.
  try {
    Draft draft = lines.empty() ? Draft{{{"main"}}} : ListingReader().read(lines, false);
    draft.programs[0].lines.clear();
    return draft;
  } catch (const bpf::InvalidCase& invalid) {
    throw bpf::InvalidCase(0, std::format("instruction {}: {}", invalid.line - 1, invalid.what()));
  }
} catch (const nlohmann::json::exception& error) {
  throw bpf::InvalidCase(0, std::format("it is not bpftool's JSON: {}", error.what()));
}

}  // namespace jitcheck::importers

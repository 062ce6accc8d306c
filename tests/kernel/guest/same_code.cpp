#include "tests/kernel/guest/same_code.hpp"

#include "arm64/disassembly.hpp"
#include "arm64/effects.hpp"
#include "bpf/case/environment.hpp"
#include "support/format.hpp"

namespace jitcheck::tests {
namespace {

// Undoes what bpf(2) does to the instructions that it shows. Its calls hold a distance and an
// index.
bpf::LoweredProgram restore(const guest::BootedProgram& booted) {
  const std::uint8_t call = bpf::form_named("call_helper").opcode,
                     wide = bpf::form_named("lddw").opcode;
  std::vector<bpf::Slot> slots = booted.slots;
  std::set<std::size_t> ends{slots.size()};
  for (std::size_t at = 0; at < slots.size(); ++at) {
    bpf::Slot& slot = slots[at];
    if (slot.opcode == call && slot.src == bpf::kPseudoCall) {
      ends.insert(at + 1 + slot.off);
      slot.off = static_cast<std::int16_t>(slot.imm);
    } else if (slot.opcode == wide && slot.src == bpf::kPseudoFunction) {
      ends.insert(at + 1 + slot.imm);
      slot.off = static_cast<std::int16_t>(slots[at + 1].imm);
    } else if (slot.opcode == call && slot.imm == bpf::form_named("tail_call").fixed_imm) {
      slot = bpf::Numbering().slot_for(bpf::form_named("tail_call"));
    } else if (loader::names_map(slot)) {
      slot = {wide, slot.dst, 0, 0, static_cast<std::int32_t>(bpf::kArrayArea.start)};
      slots[at + 1].imm = static_cast<std::int32_t>(bpf::kArrayArea.start >> 32);
    }
  }
  constexpr std::string_view kDepths = "stack depth ";
  const auto depths =
      split(split_lines(
                std::string_view(booted.log).substr(booted.log.find(kDepths) + kDepths.size()))[0],
            '+');
  if (depths.size() != ends.size())
    throw ToolError("{} functions, but {}", ends.size(), booted.log);
  bpf::LoweredProgram program;
  for (std::size_t start = 0; const std::size_t end : ends) {
    program.push_back(
        {.slots = {slots.data() + std::exchange(start, end), slots.data() + end},
         .stack_depth = static_cast<unsigned>(parse_number(depths.at(program.size())).value())});
  }
  return program;
}

// The length of a sequence that sets a register to a kernel address, or 0.
std::size_t address_move(std::span<const std::uint32_t> words) {
  const auto part = [](Word word) { return field(word, 5, 16) << (16 * field(word, 21, 2)); };
  const bool is_movn = words[0] >> 23 == 0x125, is_movz = words[0] >> 23 == 0x1a5;
  if (!is_movn && !is_movz) return 0;
  Word value = is_movn ? ~part(words[0]) : part(words[0]);
  std::size_t length = 1;
  for (; length < words.size() && words[length] >> 23 == 0x1e5 &&
         field(words[length] ^ words[0], 0, 5) == 0;
       ++length)
    value = (value & ~part(words[length] | 0x1fffe0)) | part(words[length]);
  return value >> 48 == 0xffff && value >> 32 != 0xffffffff ? length : 0;
}

// An address or a call is one line, and a branch names a line. The PLT's padding is left out.
std::vector<std::string> lines_of(std::span<const std::uint32_t> words) {
  std::vector<std::string> lines;
  std::map<std::size_t, std::size_t> line_at, targets;
  for (std::size_t at = 0; at < words.size(); ++at) {
    line_at[at] = lines.size();
    const Word word = words[at];
    const bool is_short_branch = word >> 24 == 0x54 || field(word, 25, 6) == 0x1a;
    if (const std::size_t length = address_move(words.subspan(at))) {
      const bool calls = at + length < words.size() &&
                         words[at + length] == (0xd63f0000 | (field(word, 0, 5) << 5));
      lines.push_back(calls ? "call" : std::format("x{} = an address", field(word, 0, 5)));
      at += calls ? length : length - 1;
    } else if (word >> 26 == 0x25) {
      lines.emplace_back("call");
    } else if (is_short_branch || word >> 26 == 0x05) {
      targets[lines.size()] =
          at + (is_short_branch ? sign_extend(word >> 5, 19) : sign_extend(word, 26));
      lines.push_back(arm64::disassemble(word & (is_short_branch ? 0xff00001f : 0xfc000000)));
    } else if (word != arm64::kNop || at + 3 != words.size()) {
      lines.push_back(arm64::disassemble(word));
    }
  }
  for (const auto& [line, target] : targets)
    lines[line] += std::format(" to line {}", line_at[target]);
  return lines;
}

}  // namespace

std::optional<std::string> code_difference(const guest::BootedProgram& booted,
                                           const bpf::Machine& machine, host::HostedJit& jit) {
  const bpf::LoweredProgram program = restore(booted);
  const host::Compilation compilation = jit.compile({&program, 1}, machine, false);
  if (compilation.failure) return "the hosted JIT " + compilation.failure->message.text;
  return code_difference(booted, compilation.images[0], jit);
}

std::optional<std::string> code_difference(const guest::BootedProgram& booted,
                                           std::span<const host::Image> images,
                                           const host::HostedJit& jit) {
  if (images.size() != booted.function_sizes.size()) return "the numbers of functions differ";
  std::span rest(booted.words);
  for (std::size_t function = 0; function < images.size(); ++function) {
    const host::Image& image = images[function];
    std::vector<std::uint32_t> words;
    for (Word address = image.entry; address < image.code.end(); address += 4)
      words.push_back(jit.memory().word_at(address));
    const auto hosted = lines_of(words),
               real = lines_of(rest.first(booted.function_sizes[function] / 4));
    rest = rest.subspan(booted.function_sizes[function] / 4);
    const auto [here, there] = std::ranges::mismatch(hosted, real);
    if (hosted != real)
      return std::format("function {}, line {}: '{}' here and '{}' there", function,
                         here - hosted.begin(), here == hosted.end() ? "" : *here,
                         there == real.end() ? "" : *there);
  }
  return std::nullopt;
}

}  // namespace jitcheck::tests

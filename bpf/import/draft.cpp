#include "bpf/import/draft.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "bpf/case/assembler.hpp"
#include "bpf/case/stack_arguments.hpp"
#include "bpf/case/validity.hpp"
#include "support/text.hpp"

namespace jitcheck::importers {
namespace {

using bpf::form_named;
using bpf::Slot;

constexpr std::size_t kGuessedMapSize = 16 << 10;
constexpr std::uint32_t kGuessedArraySize = 16;
constexpr std::uint32_t kFirstKfunc = 3000;

bool names_map(const Slot& slot) {
  constexpr std::array kSources{1, 2, 3, 5, 6};  // by descriptor, BTF id or index
  return slot.opcode == kLoadImm64Opcode && std::ranges::contains(kSources, slot.src);
}

// The maps that reach r2 at a tail call, going by the order of the code.
std::set<std::int32_t> program_arrays_in(std::span<const Slot> slots) {
  std::set<std::int32_t> arrays;
  std::array<std::optional<std::int32_t>, 16> held;
  for (const Slot& slot : slots) {
    if (names_map(slot)) held[slot.dst] = slot.imm;
    if (slot.opcode == form_named("mov64_reg").opcode) held[slot.dst] = held[slot.src];
    if (slot == Slot{.opcode = kCallOpcode, .imm = form_named("tail_call").fixed_imm} && held[2])
      arrays.insert(*held[2]);
  }
  return arrays;
}

template <class Named>
std::string fresh_name(std::string_view wish, const std::vector<Named>& taken) {
  std::string name = lower_case(wish.substr(0, 40));
  std::ranges::replace_if(name, [](char letter) { return !is_word_letter(letter); }, '_');
  if (name.empty() || parse_number(name.substr(0, 1)) || name == "seed" || name == "result")
    name.insert(0, "_");
  while (std::ranges::contains(taken, name, &Named::name)) name += '_';
  return name;
}

// The verifier counts every place that a pointer is made to, whether or not a run gets there.
unsigned depth_of_pointers(const bpf::Function& function) {
  std::array<bool, bpf::kRegisterCount> is_frame_pointer{};
  unsigned depth = 0;
  for (const bpf::Instruction& each : function.code) {
    if (each.dst >= bpf::kRegisterCount) continue;
    if (each.form == &form_named("add64_imm") && is_frame_pointer[each.dst] &&
        as_word(-each.imm) <= bpf::kMaxStackDepth)
      depth = std::max<unsigned>(depth, -each.imm);
    if (each.output() == each.dst)
      is_frame_pointer[each.dst] = each == bpf::copy_of(each.dst, bpf::kFramePointer);
  }
  return depth;
}

// A file numbers its registers as its kernel does.
void name_registers(bpf::Program& program) {
  program.lowered ? renumber_kernel_registers(program) : take_r11_for_arguments(program);
}

// No file has the prototypes of its kfuncs. One that is called after stack arguments were stored is
// taken to have that many, all of them words.
void guess_prototypes(bpf::Case& test_case) {
  unsigned stored = 0;
  for_each_instruction(test_case, [&](const bpf::Instruction& each, bpf::Location at) {
    if (at.index == 0) stored = 0;
    if (each.kind() == bpf::Kind::store_argument) stored = std::max(stored, each.argument() + 1);
    if (each.form->calls_kfunc() && stored != 0)
      test_case.kfuncs[each.imm].arguments.resize(bpf::kRegisterArguments +
                                                  std::min(stored, bpf::kMaxStackArguments));
    if (each.form->calls()) stored = 0;
  });
}

class Linker {
 public:
  explicit Linker(Draft& draft) : draft_(draft) { case_.regions.push_back({bpf::kStreamName}); }

  bpf::Case run() && {
    for (const Draft::Code& code : draft_.programs) {
      if (code.slots.empty()) throw bpf::InvalidCase(0, "there is no instruction in this file");
      arrays_ = program_arrays_in(code.slots);
      bpf::Program program{fresh_name(code.name, case_.programs), functions_of(code),
                           draft_.is_lowered};
      name_registers(program);
      for (bpf::Function& function : program.functions)
        function.min_stack_depth = depth_of_pointers(function);
      case_.programs.push_back(std::move(program));
    }
    guess_prototypes(case_);
    check_form(case_);
    if (has_guessed_)
      draft_.notes.emplace_back(
          "the file does not describe its maps, so each is plain memory or an empty program array");
    return std::move(case_);
  }

 private:
  std::vector<bpf::Function> functions_of(const Draft::Code& code) {
    const auto resolver = [this](std::span<const Slot> slots) { return resolve(slots); };
    if (!code.lines.empty()) return disassemble(code.slots, code.lines, resolver);
    std::vector<unsigned> numbers(code.slots.size());
    std::iota(numbers.begin(), numbers.end(), 1);
    try {
      auto functions = disassemble(code.slots, numbers, resolver);
      bpf::Case alone{.programs = {{code.name, std::move(functions), draft_.is_lowered}},
                      .regions = case_.regions};
      name_registers(alone.programs[0]);
      check_form(alone);
      for_each_instruction(alone, [](bpf::Instruction& each, bpf::Location) { each.line = 0; });
      return std::move(alone.programs[0].functions);
    } catch (const bpf::InvalidCase& invalid) {
      if (invalid.line == 0) throw;
      throw bpf::InvalidCase(
          0, std::format("{}, instruction {}: {}", code.name, invalid.line - 1, invalid.what()));
    }
  }

  std::optional<bpf::Unlinked> resolve(std::span<const Slot> slots) {
    const Slot& slot = slots[0];
    if (slot.opcode == kCallOpcode && slot.src == kPseudoKfunc) {
      const auto ordinal = kfuncs_.try_emplace(slot.imm, kfuncs_.size()).first->second;
      return {{with_imm(form_named("call_kfunc"), 0, kFirstKfunc + (ordinal % 1000))}};
    }
    const bool loads_packet =
        (slot.opcode & 7) == 0 && ((slot.opcode & 0xe0) == 0x20 || (slot.opcode & 0xe0) == 0x40);
    if (loads_packet)
      throw bpf::InvalidCase(0,
                             "LD_ABS and LD_IND are not supported; give the program's xlated dump");
    if (slot.opcode != kLoadImm64Opcode || slots.size() < 2) return std::nullopt;
    if (slot.src == bpf::kPseudoFunction)
      return {
          {{.form = &form_named("lddw_function"), .dst = slot.dst}, std::int64_t{slot.imm} - 1}};
    if (!names_map(slot)) return std::nullopt;
    bpf::Instruction load = load_of(slot.imm);
    load.dst = slot.dst;
    if (load.kind() == bpf::Kind::load_region) {
      load.imm = as_signed(std::min<Word>(zero_extend(slots[1].imm, 32), bpf::kMaxRegionSize));
      bpf::Bytes& bytes = case_.regions[load.target].bytes;
      bytes.resize(
          std::max<std::size_t>(bytes.size(), std::min<Word>(load.imm + 8, bpf::kMaxRegionSize)));
    }
    return {{load}};
  }

  bpf::Instruction load_of(std::int32_t id) {
    if (loads_.contains(id)) return loads_[id];
    if (!draft_.maps.contains(id)) {
      has_guessed_ = true;
      draft_.maps[id] = {
          std::format("map_{}", static_cast<std::uint32_t>(id)), {}, bpf::Bytes(kGuessedMapSize)};
      if (arrays_.contains(id)) draft_.maps[id].programs = {"", kGuessedArraySize};
    }
    const Draft::Map& map = draft_.maps[id];
    if (case_.regions.size() == bpf::kMaxRegions || case_.arrays.size() == bpf::kMaxArrays)
      throw bpf::InvalidCase(0, std::format("the program uses over {} maps", bpf::kMaxRegions - 2));
    if (map.programs) {
      case_.arrays.push_back(
          {fresh_name(map.name, case_.arrays), map.programs->size, map.programs->programs});
      return loads_[id] = {.form = &form_named("lddw_array"),
                           .target = static_cast<std::uint32_t>(case_.arrays.size() - 1)};
    }
    case_.regions.push_back({fresh_name(map.name, case_.regions), map.bytes, map.shape});
    return loads_[id] = bpf::region_pointer(0, case_.regions.size() - 1);
  }

  Draft& draft_;
  bpf::Case case_;
  std::set<std::int32_t> arrays_;
  std::map<std::int32_t, bpf::Instruction> loads_;
  std::map<std::int32_t, std::uint32_t> kfuncs_;
  bool has_guessed_ = false;
};

}  // namespace

void Draft::Code::add(Slot slot, unsigned line) {
  if (slots.size() == bpf::kMaxSlots)
    throw bpf::InvalidCase(
        line,
        std::format("the program is over the kernel's limit of {} instructions", bpf::kMaxSlots));
  slots.push_back(slot);
  if (line != 0) lines.push_back(line);
}

bpf::Case link(Draft& draft) { return Linker(draft).run(); }

}  // namespace jitcheck::importers

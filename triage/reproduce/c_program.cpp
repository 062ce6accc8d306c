// A standalone program that loads the case through bpf(2).

#include "bpf/case/environment.hpp"
#include "bpf/case/printer.hpp"
#include "bpf/loader/requests.hpp"
#include "bpf/loader/test_functions.hpp"
#include "support/format.hpp"
#include "triage/reproduce/reproducer.hpp"
#include "triage_reproduce_templates.hpp"

namespace jitcheck::reproducers {
namespace {

using loader::kUserArena;
using loader::Loadable;

struct CParts {
  std::set<std::string> helpers;  // those that not every program needs
  std::string data, setup, filling;
};

bpf::Case fit_c(bpf::Case test_case, const bpf::TreeFeatures& features) {
  if (needs_module(test_case))
    throw Inexpressible("it traces or calls a function that only a module has: try --as selftest");
  if (test_case.machine.per_cpu_regions)
    throw Inexpressible("it has per-CPU maps: try --as selftest");
  return fit_kernel(std::move(test_case), features);
}

void add_c_jump_table(CParts& parts, const Loadable::Map& map, std::size_t index) {
  parts.helpers.insert(kCFreeze);
  parts.setup += std::format("\tmaps[{}] = make_map({} /* a jump table */, 16, {}, 0);\n", index,
                             loader::kJumpTableMapType, map.entries);
  for (const auto& [key, slot] : map.targets)
    parts.setup += std::format("\tset(maps[{}], {}, (__u32[4]){{ {} }});\n", index, key, slot);
  parts.setup += std::format("\tfreeze(maps[{}]);\n", index);
}

void add_c_map(CParts& parts, const Loadable::Map& map, std::size_t index) {
  if (map.type == Loadable::Map::Type::jump_table) return add_c_jump_table(parts, map, index);
  if (map.type == Loadable::Map::Type::programs) {
    parts.setup += std::format("\tmaps[{}] = make_map(BPF_MAP_TYPE_PROG_ARRAY, 4, {}, 0);\n", index,
                               map.entries);
    for (const auto& [slot, program] : map.targets)
      parts.filling += std::format("\tset(maps[{}], {}, &programs[{}]);\n", index, slot, program);
    return;
  }
  parts.data += std::format("\n/* {} */\nstatic const __u8 content{}[{}] = {{\n{}}};\n", map.name,
                            index, map.content.size(), c_bytes(map.content));
  if (map.type == Loadable::Map::Type::region) {
    const std::size_t size = map.content.size() / map.entries;
    parts.setup += std::format("\tmaps[{}] = make_map(BPF_MAP_TYPE_ARRAY, {}, {}, 0);\n", index,
                               size, map.entries);
    for (std::size_t key = 0; key < map.entries; ++key)
      parts.setup +=
          std::format("\tset(maps[{0}], {1}, content{0} + {2});\n", index, key, key * size);
    return;
  }
  parts.setup += std::format(
      "\tmaps[{0}] = make_map({1} /* an arena */, 0, {2}, {3:#x});\n\tmmap((void *){3:#x}, {4:#x}, "
      "PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, maps[{0}], 0);\n",
      index, loader::kArenaMapType, map.entries, kUserArena, bpf::kArenaSize);
  for (const Range& page : bpf::arena_pages(0))
    parts.setup += std::format("\tmemcpy((void *){1:#x}, content{0}, sizeof(content{0}));\n", index,
                               kUserArena + page.start);
}

// The instructions of that program as text, with `line` counted from 1 in each function.
std::string comment_for(const Loadable::Program& program, std::size_t slot,
                        const std::vector<std::vector<bpf::PrintedInstruction>>& printed) {
  if (slot != 0 && program.sources[slot] == program.sources[slot - 1]) return "";
  const auto [function, line] = program.sources[slot];
  return line == 0 ? "r0 = the arena" : printed[function][line - 1].text;
}

bool needs_own_btf(const Loadable::Program& program) {
  return program.functions.size() > 1 || !program.relocations.empty();
}

void add_c_program(CParts& parts, const Loadable::Program& program, const bpf::Case& test_case,
                   std::size_t index, const loader::ProgramBtf& btf) {
  const auto printed = print_instructions(test_case, static_cast<std::uint16_t>(index));
  parts.data +=
      std::format("\n/* {} */\nstatic struct bpf_insn code{}[] = {{\n", program.name, index);
  for (std::size_t at = 0; at < program.slots.size(); ++at) {
    const bpf::Slot& slot = program.slots[at];
    const std::string fields =
        std::format("{{ {:#04x}, {}, {}, {}, {} }},", slot.opcode, unsigned{slot.dst},
                    unsigned{slot.src}, slot.off, slot.imm);
    const std::string comment = comment_for(program, at, printed);
    parts.data += comment.empty() ? std::format("\t{}\n", fields)
                                  : std::format("\t{:<36}/* {} */\n", fields, comment);
  }
  parts.data += "};\n";
  std::string functions = "NULL, 0, 0";
  if (needs_own_btf(program)) {
    parts.data += std::format("\nstatic const struct bpf_func_info functions{}[] = {{\n", index);
    for (const bpf_func_info& function : function_info(program, btf))
      parts.data += std::format("\t{{ {}, {} }},\n", function.insn_off, function.type_id);
    parts.data += "};\n";
    functions = std::format("functions{0}, COUNT(functions{0}), load_btf()", index);
  }
  // A cast to the type 0, which is void, lets a program read any byte too.
  for (const auto& [slot, name] : program.relocations) {
    if (name == loader::kByteArrayStruct) continue;
    parts.helpers.insert(kCFindKfunc);
    parts.setup += std::format("\tcode{}[{}].imm = kfunc(\"{}\");\n", index, slot, name);
  }
  parts.setup += std::format("\tprograms[{0}] = load(code{0}, COUNT(code{0}), maps, {1});\n", index,
                             functions);
}

std::string print_c(const Reproducer& reproducer) {
  const Loadable loadable = loader::link(loader::with_lines_by_index(reproducer.test_case));
  CParts parts;
  const loader::ProgramBtf& btf = loader::program_btf(loadable.has_later_types());
  if (std::ranges::any_of(loadable.programs, needs_own_btf)) {
    parts.data = std::format(
        "\n/* The types of the functions. */\nstatic const __u8 btf[{}] = "
        "{{\n{}}};\n"
        "\nstatic int load_btf(void)\n{{\n\tunion bpf_attr *attr = fresh_attr();\n\n\tattr->btf = "
        "ADDRESS(btf);\n\tattr->btf_size = sizeof(btf);\n\treturn bpf(BPF_BTF_LOAD, attr, "
        "\"loading BTF\");\n}}\n",
        btf.bytes.size(), c_bytes(btf.bytes));
  }
  for (std::size_t index = 0; index < loadable.maps.size(); ++index)
    add_c_map(parts, loadable.maps[index], index);
  const bpf::Machine& machine = loadable.machine;
  if (machine.unprivileged) {
    parts.helpers.insert(kCUseCapabilities);
    parts.setup += std::format("\tuse_capabilities({:#x});\n", loader::capabilities_of(machine));
    parts.filling.insert(0, "\tuse_capabilities(~0ULL);\n");
  }
  for (std::size_t index = 0; index < loadable.programs.size(); ++index)
    add_c_program(parts, loadable.programs[index], reproducer.test_case, index, btf);
  const std::map<bpf_prog_type, const char*> types{{BPF_PROG_TYPE_SOCKET_FILTER, "SOCKET_FILTER"},
                                                   {BPF_PROG_TYPE_SCHED_CLS, "SCHED_CLS"},
                                                   {BPF_PROG_TYPE_XDP, "XDP"}};
  const std::string settings =
      std::format("#define PROGRAM_TYPE BPF_PROG_TYPE_{}\n#define PROGRAM_FLAGS {}\n\n",
                  types.at(loader::type_for(machine)),
                  machine.random_upper_halves ? "BPF_F_TEST_RND_HI32" : "0");
  auto remarks = reproducer.remarks;
  remarks.emplace_back(
      "Run it as root, on an arm64 machine that may crash, with the JIT on and one NUMA node.");
  remarks.emplace_back(
      "Its exit status is 0 for the right result, 1 for a wrong one, and 2 for none.");
  return std::format(
      "{}{}{}{}{}\nint main(void)\n{{\n\tint maps[{}], programs[{}];\n\n{}{}\treturn "
      "check(programs[0], {:#x});\n}}\n",
      c_comment(remarks), settings, kCHelpers, join(parts.helpers, ""), parts.data,
      loadable.maps.size(), loadable.programs.size(), parts.setup, parts.filling,
      reproducer.result);
}

}  // namespace

const Format kCFormat{"c", true, 32, kGetNumaNodeId, fit_c, print_c};

}  // namespace jitcheck::reproducers

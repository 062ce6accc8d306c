#include "bpf/loader/requests.hpp"

#include <linux/capability.h>

#include <algorithm>
#include <cstring>

#include "bpf/case/context.hpp"
#include "bpf/loader/test_functions.hpp"

namespace jitcheck::loader {
namespace {

// A value of a jump table, which older headers lack.
struct JumpTableValue {
  std::uint32_t slot = 0;
  std::array<std::uint32_t, 3> set_by_kernel{};
};

template <class Item>
Word place_all(const Place& place, const std::vector<Item>& items) {
  return place(items.data(), items.size() * sizeof(Item));
}

std::uint32_t id_in_kernel(const std::string& name, const Target& target) {
  const auto kind =
      name == kByteArrayStruct ? KernelBtf::Kind::structure : KernelBtf::Kind::function;
  const std::uint32_t id = target.btf != nullptr ? target.btf->find(kind, name) : 0;
  if (id == 0) throw bpf::Inexpressible("the kernel has no {}", name);
  return id;
}

class RequestWriter {
 public:
  RequestWriter(const Loadable& loadable, const Target& target)
      : loadable_(loadable), target_(target), btf_(program_btf(loadable.has_later_types())) {}

  Requests run() && {
    for (std::uint32_t map = 0; map < loadable_.maps.size(); ++map) make_map(map);
    bpf_attr attributes = no_attributes();
    attributes.btf = place_all(target_.place, btf_.bytes);
    attributes.btf_size = btf_.bytes.size();
    add(BPF_BTF_LOAD, attributes);
    requests_.first_program = btf_descriptor() + 1;
    requests_.end = requests_.first_program + loadable_.programs.size();
    for (std::size_t program = 0; program < loadable_.programs.size(); ++program) load(program);
    for (std::uint32_t map = 0; map < loadable_.maps.size(); ++map) {
      if (loadable_.maps[map].type != Loadable::Map::Type::programs) continue;
      for (const auto& [slot, program] : loadable_.maps[map].targets)
        update(map, slot, requests_.first_program + program);
    }
    return std::move(requests_);
  }

 private:
  [[nodiscard]] std::uint32_t btf_descriptor() const {
    return kFirstDescriptor + loadable_.maps.size();
  }

  void add(int command, const bpf_attr& attributes, std::size_t index = 0) {
    requests_.calls.push_back({command, target_.place(&attributes, sizeof attributes), index});
  }

  template <class Value>
  void update(std::uint32_t map, std::uint32_t key, const Value& value,
              std::size_t size = sizeof(Value)) {
    add(BPF_MAP_UPDATE_ELEM, element_attributes(target_.place, kFirstDescriptor + map, key,
                                                target_.place(&value, size)));
  }

  void make_map(std::uint32_t index) {
    const Loadable::Map& map = loadable_.maps[index];
    bpf_attr attributes = no_attributes();
    switch (map.type) {
      case Loadable::Map::Type::region: {
        const std::size_t size = map.content.size() / map.entries;
        const bpf_map_type type =
            loadable_.machine.per_cpu_regions ? BPF_MAP_TYPE_PERCPU_ARRAY : BPF_MAP_TYPE_ARRAY;
        add(BPF_MAP_CREATE, array_attributes(type, map.entries, size), index);
        for (std::uint32_t key = 0; loadable_.is_run && key < map.entries; ++key)
          update(index, key, map.content[key * size], size);
        return;
      }
      case Loadable::Map::Type::programs:
        return add(BPF_MAP_CREATE, array_attributes(BPF_MAP_TYPE_PROG_ARRAY, map.entries, 4),
                   index);
      case Loadable::Map::Type::arena:
        return add(BPF_MAP_CREATE, arena_attributes(target_.user_arena, target_.page_size), index);
      case Loadable::Map::Type::jump_table:
        add(BPF_MAP_CREATE,
            array_attributes(static_cast<bpf_map_type>(kJumpTableMapType), map.entries,
                             sizeof(JumpTableValue)),
            index);
        for (const auto& [key, slot] : map.targets) update(index, key, JumpTableValue{slot});
        attributes.map_fd = kFirstDescriptor + index;
        return add(BPF_MAP_FREEZE, attributes, index);
    }
  }

  void describe_functions(const Loadable::Program& program, bpf_attr& attributes) const {
    const std::vector<bpf_func_info> functions = function_info(program, btf_);
    attributes.prog_btf_fd = btf_descriptor();
    attributes.func_info = place_all(target_.place, functions);
    attributes.func_info_rec_size = sizeof(bpf_func_info);
    attributes.func_info_cnt = functions.size();
  }

  void describe_lines(const Loadable::Program& program, bpf_attr& attributes) const {
    std::vector<bpf_line_info> lines;
    for (std::uint32_t slot = 0; slot < program.slots.size(); ++slot) {
      // The second half of a wide load has no opcode.
      const bool is_due =
          !loadable_.machine.sparse_line_info || slot % 3 == 0 ||
          std::ranges::contains(program.functions, slot, &Loadable::Function::start);
      if (is_due && program.slots[slot].opcode != 0)
        lines.push_back({slot, btf_.file_name, 0, line_for(slot)});
    }
    attributes.line_info = place_all(target_.place, lines);
    attributes.line_info_rec_size = sizeof(bpf_line_info);
    attributes.line_info_cnt = lines.size();
  }

  void load(std::size_t index) {
    constexpr std::uint32_t kEachInstruction = 1, kStatistics = 4;
    const Loadable::Program& program = loadable_.programs[index];
    bpf_attr attributes = load_attributes(loadable_, program, target_);
    if (target_.log.size != 0)
      attributes.log_level = target_.logs_each_instruction ? kEachInstruction : kStatistics;
    attributes.log_buf = target_.log.start;
    attributes.log_size = target_.log.size;
    describe_functions(program, attributes);
    describe_lines(program, attributes);
    add(BPF_PROG_LOAD, attributes, index);
  }

  const Loadable& loadable_;
  const Target& target_;
  const ProgramBtf& btf_;
  Requests requests_;
};

}  // namespace

Requests requests_for(const Loadable& loadable, const Target& target) {
  return RequestWriter(loadable, target).run();
}

// An array that an unprivileged loader has made gets a mask for its index.
bool is_made_by_loader(const Request& request, const Loadable& loadable) {
  return request.command == BPF_PROG_LOAD ||
         (request.command == BPF_MAP_CREATE &&
          loadable.maps[request.index].type <= Loadable::Map::Type::programs);
}

std::vector<bpf_func_info> function_info(const Loadable::Program& program, const ProgramBtf& btf) {
  std::vector<bpf_func_info> functions;
  for (const Loadable::Function& each : program.functions) {
    functions.push_back({each.start, each.is_exception_callback
                                         ? btf.exception_callback
                                         : btf.static_functions[each.stack_arguments]});
    if (each.is_exception_callback) functions[0].type_id = btf.catching_main;
  }
  return functions;
}

bpf_prog_type type_for(const bpf::Machine& machine) {
  switch (machine.program_type) {
    case bpf::ProgramType::socket_filter: return BPF_PROG_TYPE_SOCKET_FILTER;
    case bpf::ProgramType::sched_cls: return BPF_PROG_TYPE_SCHED_CLS;
    case bpf::ProgramType::xdp: return BPF_PROG_TYPE_XDP;
    case bpf::ProgramType::fentry:
    case bpf::ProgramType::fexit: return BPF_PROG_TYPE_TRACING;
    default:
      return capabilities_of(machine) == 0 ? BPF_PROG_TYPE_SOCKET_FILTER : BPF_PROG_TYPE_SCHED_CLS;
  }
}

Word capabilities_of(const bpf::Machine& machine) {
  if (!machine.unprivileged) return mask_of(CAP_BPF + 1);
  return machine.has_cap_bpf ? (Word{1} << CAP_BPF) | (Word{1} << CAP_NET_ADMIN) : 0;
}

bpf_attr no_attributes() {
  bpf_attr attributes;
  std::memset(&attributes, 0, sizeof attributes);
  return attributes;
}

bpf_attr array_attributes(bpf_map_type type, std::uint32_t entries, std::uint32_t value_size) {
  bpf_attr attributes = no_attributes();
  attributes.map_type = type;
  attributes.max_entries = entries;
  attributes.key_size = 4;
  attributes.value_size = value_size;
  return attributes;
}

bpf_attr arena_attributes(Word user_arena, Word page_size) {
  bpf_attr attributes = no_attributes();
  attributes.map_type = kArenaMapType;
  // An arena may not cross a multiple of 4 GiB in user space.
  attributes.max_entries = (bpf::kArenaSize - zero_extend(user_arena, 32)) / page_size;
  attributes.map_flags = BPF_F_MMAPABLE;
  attributes.map_extra = user_arena;
  return attributes;
}

bpf_attr element_attributes(const Place& place, std::uint32_t map, std::uint32_t key, Word value) {
  bpf_attr attributes = no_attributes();
  attributes.map_fd = map;
  attributes.key = place(&key, sizeof key);
  attributes.value = value;
  return attributes;
}

bpf_attr load_attributes(const Loadable& loadable, const Loadable::Program& program,
                         const Target& target) {
  constexpr std::array kLicense{'G', 'P', 'L', '\0'};
  std::vector<bpf::Slot> slots = program.slots;
  for (bpf::Slot& slot : slots) slot.imm += names_map(slot) ? kFirstDescriptor : 0;
  for (const auto& [slot, name] : program.relocations)
    slots[slot].imm = static_cast<std::int32_t>(id_in_kernel(name, target));
  const bpf::Machine& machine = loadable.machine;
  bpf_attr attributes = no_attributes();
  attributes.prog_type = type_for(machine);
  attributes.insns = place_all(target.place, slots);
  attributes.insn_cnt = slots.size();
  attributes.license = target.place(kLicense.data(), kLicense.size());
  attributes.prog_flags = machine.random_upper_halves ? BPF_F_TEST_RND_HI32 : 0;
  if (bpf::traces_function(machine.program_type)) {
    attributes.expected_attach_type =
        machine.program_type == bpf::ProgramType::fentry ? BPF_TRACE_FENTRY : BPF_TRACE_FEXIT;
    attributes.attach_btf_id = id_in_kernel(kTracedFunctionName, target);
  }
  return attributes;
}

}  // namespace jitcheck::loader

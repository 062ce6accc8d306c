#include "bpf/loader/loadable.hpp"

#include <algorithm>
#include <set>

#include "bpf/case/context.hpp"
#include "bpf/case/stack_arguments.hpp"
#include "bpf/isa/builtins.hpp"
#include "bpf/loader/test_functions.hpp"
#include "bpf/reference/lowering.hpp"

namespace jitcheck::loader {
namespace {

using bpf::form_named;
using bpf::Kind;

// These take no arguments and change no memory, in every type of program.
bool is_real_helper(std::uint32_t id) {
  constexpr std::uint32_t kKtime = 5, kRandom = 7, kBootTime = 125;
  return id == kKtime || id == kRandom || id == kBootTime || id == bpf::kGetSmpProcessorId ||
         id == bpf::kGetCurrentTask || id == bpf::kLoopId;
}

Callee callee_of(const bpf::Instruction& call, const bpf::Case& test_case) {
  if (call.kind() == Kind::throw_call) return {0, "bpf_throw"};
  if (call.kind() == Kind::builtin_call) {
    const bpf::BuiltinFunction& function = builtin_of(*call.form);
    return {function.helper, function.helper == 0 ? function.name : ""};
  }
  const auto id = static_cast<std::uint32_t>(call.imm);
  if (helper_with_id(test_case, id).acts())
    throw bpf::Inexpressible("its helpers use maps or fill memory");
  if (test_case.machine.random_upper_halves &&
      helper_with_id(test_case, id).returns == bpf::Helper::Returns::argument)
    throw bpf::Inexpressible("a helper returns an argument whose upper half is random");
  if (id == bpf::kGetCurrentTaskBtf) return {bpf::kGetCurrentTask};
  // A kfunc without a prototype need not be given five numbers, so a helper stands in for it too.
  if (const bpf::Prototype* prototype = test_case.prototype_of(call))
    return {0, kfunc_name(*prototype)};
  return {is_real_helper(id) ? id : kGetNumaNodeId};
}

class ProgramLinker {
 public:
  ProgramLinker(const bpf::Case& test_case, const bpf::Program& program, Loadable& loadable)
      : case_(test_case),
        program_(program),
        loadable_(loadable),
        linked_{program.name},
        starts_(program.functions.size()) {}

  Loadable::Program run() && {
    // The verifier gives a program the arena that it names.
    if (case_.uses_arena(program_))
      put_wide(0, kPseudoMap, std::ssize(case_.regions) + std::ssize(case_.arrays));
    linked_.sources.resize(linked_.slots.size());
    const auto arguments = count_stack_arguments(case_, program_);
    for (std::size_t index = 0; index < program_.functions.size(); ++index) {
      const bpf::Function& function = program_.functions[index];
      if (is_default_exception_callback(function)) continue;
      if (arguments[index].stored > arguments[index].passed)
        throw bpf::Inexpressible("a function stores a stack argument that none of its calls takes");
      linked_.functions.push_back({index == 0 ? 0 : next_slot(), arguments[index].incoming,
                                   function.is_exception_callback});
      link_function(function, static_cast<std::uint16_t>(index));
    }
    for (const auto& [slot, callee] : calls_)
      linked_.slots[slot].imm = static_cast<std::int32_t>(starts_[callee].at(0) - slot - 1);
    return std::move(linked_);
  }

 private:
  [[nodiscard]] std::uint32_t next_slot() const { return linked_.slots.size(); }
  void put(const bpf::Instruction& instruction) { encode({instruction}, linked_.slots); }

  void put_wide(bpf::Register dst, bpf::Register src, std::int64_t first, std::int64_t second = 0) {
    linked_.slots.push_back(
        {form_named("lddw").opcode, dst, src, 0, static_cast<std::int32_t>(first)});
    linked_.slots.push_back({.imm = static_cast<std::int32_t>(second)});
  }

  void link_function(const bpf::Function& function, std::uint16_t number) {
    std::vector<std::uint32_t>& starts = starts_[number];
    labels_.clear();
    for (const bpf::Instruction& each : function.code) {
      if (each.kind() == Kind::load_label) labels_.insert(each.target);
    }
    for (const bpf::Instruction& each : function.code) {
      starts.push_back(next_slot());
      expand(each);
      linked_.sources.resize(next_slot(), {number, each.line});
    }
    std::vector<bpf::Slot> jump;
    for (std::size_t index = 0; index < function.code.size(); ++index) {
      const bpf::Instruction& each = function.code[index];
      if (!each.form->names_instruction() || each.kind() == Kind::load_label) continue;
      const std::int64_t distance = std::int64_t{starts[each.target]} - starts[index] - 1;
      if (!reaches(*each.form, distance))
        throw bpf::Inexpressible("what a loader adds puts a jump's target out of reach");
      encode({each, distance}, jump);
      linked_.slots[starts[index]] = jump.back();
    }
    if (labels_.empty()) return;
    Loadable::Map& table = loadable_.maps.emplace_back(Loadable::Map{
        Loadable::Map::Type::jump_table, "labels", static_cast<std::uint32_t>(labels_.size())});
    for (const std::uint32_t label : labels_)
      table.targets.emplace(table.targets.size(), starts[label]);
  }

  void expand(bpf::Instruction each) {
    if (const auto id = callee_id(each)) return call(each, *id);
    if (each.form->space != bpf::Space::plain) each.form = &plain_form_of(*each.form);
    if (each.form->names_function()) calls_.emplace_back(next_slot(), each.target);
    switch (each.kind()) {
      case Kind::load_region: return load_region(each);
      case Kind::load_array:
        return put_wide(each.dst, kPseudoMap, std::ssize(case_.regions) + each.target);
      case Kind::load_function: return put_wide(each.dst, bpf::kPseudoFunction, 0);
      case Kind::load_label:
        // This function's table will be the next map.
        put_wide(each.dst, kPseudoMapValue, std::ssize(loadable_.maps),
                 8 * std::distance(labels_.begin(), labels_.find(each.target)));
        return put(with_src(form_named("ldxdw"), each.dst, each.dst));
      default: put(each);
    }
  }

  void load_region(const bpf::Instruction& load) {
    const bool is_map = case_.regions[load.target].map.has_value();
    if (is_map && load.imm != 0) throw bpf::Inexpressible("it points into a map without a lookup");
    put_wide(load.dst, is_map ? kPseudoMap : kPseudoMapValue, load.target, load.imm);
  }

  void call(const bpf::Instruction& each, std::uint32_t id) {
    const Callee& callee = loadable_.callees[id] = callee_of(each, case_);
    if (callee.helper != 0) return put(with_imm(form_named("call_helper"), 0, callee.helper));
    if (id == id_of(bpf::Builtin::rdonly_cast)) {
      linked_.relocations.push_back({next_slot(), kByteArrayStruct});
      put(bpf::constant(2, 0));
    }
    linked_.relocations.push_back({next_slot(), callee.kfunc});
    put({.form = &form_named("call_kfunc")});
    if (const bpf::Prototype* prototype = case_.prototype_of(each)) {
      for (const bpf::Instruction& extension : extension_of_result(*prototype)) put(extension);
    }
  }

  const bpf::Case& case_;
  const bpf::Program& program_;
  Loadable& loadable_;
  Loadable::Program linked_;
  std::vector<std::vector<std::uint32_t>> starts_;              // by function and instruction
  std::vector<std::pair<std::uint32_t, std::uint32_t>> calls_;  // slots that name a function
  std::set<std::uint32_t> labels_;                              // of the current function
};

Loadable::Map map_for(const bpf::Region& region) {
  Loadable::Map map{Loadable::Map::Type::region, region.name, 1, region.bytes};
  if (!region.map) {
    // A pointer to a map's value may not point just past it, as one to a region may.
    map.content.resize(round_up(region.bytes.size() + 1, 8));
    return map;
  }
  const bpf::MapShape& shape = *region.map;
  if (shape.is_hash || shape.key_size != 4 || shape.value_size % 8 != 0 || shape.entries == 0 ||
      shape.entries * shape.slot_size() != region.bytes.size())
    throw bpf::Inexpressible("the map {} is no array of whole words that fills its region",
                             region.name);
  map.entries = shape.entries;
  return map;
}

}  // namespace

bool Loadable::needs_kernel_btf() const {
  return bpf::traces_function(machine.program_type) ||
         std::ranges::any_of(programs,
                             [](const Program& each) { return !each.relocations.empty(); });
}

bool Loadable::has_later_types() const {
  return std::ranges::any_of(programs, [](const Program& program) {
    return std::ranges::any_of(program.functions, [](const Function& each) {
      return each.is_exception_callback || each.stack_arguments != 0;
    });
  });
}

std::optional<std::uint32_t> callee_id(const bpf::Instruction& instruction) {
  if (instruction.kind() == Kind::helper_call) return instruction.imm;
  if (instruction.kind() == Kind::builtin_call || instruction.kind() == Kind::throw_call)
    return instruction.form->fixed_imm;
  return std::nullopt;
}

bool is_default_exception_callback(const bpf::Function& function) {
  return function.is_exception_callback && function.code.size() == 2 &&
         function.code[0] == bpf::copy_of(0, 1) && function.code[1].kind() == Kind::exit;
}

bpf::Case with_lines_by_index(bpf::Case test_case) {
  for_each_instruction(test_case,
                       [](bpf::Instruction& each, bpf::Location at) { each.line = at.index + 1; });
  return test_case;
}

Loadable link(const bpf::Case& for_kernel) {
  using Type = Loadable::Map::Type;
  Loadable loadable{for_kernel.machine};
  for (const bpf::Region& region : for_kernel.regions) loadable.maps.push_back(map_for(region));
  for (const bpf::ProgramArray& array : for_kernel.arrays)
    loadable.maps.push_back({Type::programs, array.name, array.size, {}, array.programs});
  if (for_kernel.uses_arena()) {
    loadable.maps.push_back(
        {Type::arena, "arena", bpf::kArenaSize / bpf::kPageSize, for_kernel.arena});
    loadable.maps.back().content.resize(std::max<std::size_t>(for_kernel.arena.size(), 1));
  }
  for (const bpf::Program& program : for_kernel.programs)
    loadable.programs.push_back(ProgramLinker(for_kernel, program, loadable).run());
  return loadable;
}

}  // namespace jitcheck::loader

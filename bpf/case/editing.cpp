#include "bpf/case/editing.hpp"

#include <algorithm>
#include <set>

#include "bpf/case/environment.hpp"

namespace jitcheck::bpf {
namespace {

using Indexes = std::set<std::uint32_t>;

std::uint32_t renumbered(const Indexes& kept, std::uint32_t index) {
  return static_cast<std::uint32_t>(std::distance(kept.begin(), kept.find(index)));
}

template <class Item>
void keep_only(std::vector<Item>& items, const Indexes& kept) {
  std::vector<Item> remaining;
  for (const std::uint32_t index : kept) remaining.push_back(std::move(items[index]));
  items = std::move(remaining);
}

class References {
 public:
  explicit References(const Case& test_case)
      : functions(test_case.programs.size()), case_(test_case) {
    visit(0, 0);
    const auto stream = std::ranges::find(test_case.regions, kStreamName, &Region::name);
    const auto acts = [&](std::uint32_t id) { return helper_with_id(test_case, id).acts(); };
    if (stream != test_case.regions.end() && std::ranges::any_of(helpers, acts))
      regions.insert(stream - test_case.regions.begin());
  }

  Indexes programs, arrays, helpers;
  Indexes regions{0};
  std::vector<Indexes> functions;

 private:
  void visit(std::uint32_t program, std::uint32_t function) {
    programs.insert(program);
    if (!functions[program].insert(function).second) return;
    for (const Instruction& each : case_.programs[program].functions[function].code) {
      if (each.form->names_function()) visit(program, each.target);
      if (each.kind() == Kind::throw_call)
        visit(program, case_.programs[program].exception_callback().value_or(0));
      if (each.kind() == Kind::load_region) regions.insert(each.target);
      if (each.kind() == Kind::helper_call) helpers.insert(each.imm);
      if (each.kind() == Kind::load_array && arrays.insert(each.target).second) {
        for (const auto& [slot, callee] : case_.arrays[each.target].programs) visit(callee, 0);
      }
    }
  }

  const Case& case_;
};

}  // namespace

void erase_instructions(Function& function, std::size_t first, std::size_t count) {
  const auto start = function.code.begin() + static_cast<std::ptrdiff_t>(first);
  function.code.erase(start, start + static_cast<std::ptrdiff_t>(count));
  for (Instruction& each : function.code) {
    if (each.form->names_instruction() && each.target > first)
      each.target -= std::min(count, each.target - first);
  }
}

void rewrite(Function& function, Code prefix,
             const std::function<void(std::uint32_t, Code&)>& expand) {
  Code code = std::move(prefix);
  std::vector<std::uint32_t> starts;
  for (std::uint32_t index = 0; index < function.code.size(); ++index) {
    starts.push_back(code.size());
    expand(index, code);
    for (Instruction& each : std::span(code).subspan(starts.back())) {
      if (each.line == 0) each.line = function.code[index].line;
    }
  }
  for (Instruction& each : code) {
    if (each.form->names_instruction()) each.target = starts[each.target];
  }
  function.code = std::move(code);
}

void prepend(Function& function, Code prefix) {
  rewrite(function, std::move(prefix),
          [&](std::uint32_t index, Code& code) { code.push_back(function.code[index]); });
}

void replace_instruction(Function& function, std::uint32_t index, const Code& replacement) {
  rewrite(function, {}, [&](std::uint32_t each, Code& code) {
    if (each != index) return code.push_back(function.code[each]);
    code.append_range(replacement);
  });
}

std::vector<std::uint32_t> successors(const Function& function, std::uint32_t index) {
  const Instruction& instruction = function.code[index];
  std::vector<std::uint32_t> next;
  switch (instruction.kind()) {
    case Kind::exit: return {};
    case Kind::jump: return {instruction.target};
    case Kind::branch:
    case Kind::may_goto: next.push_back(instruction.target); break;
    case Kind::indirect_jump:
      for (const Instruction& each : function.code) {
        if (each.kind() == Kind::load_label) next.push_back(each.target);
      }
      return next;
    default: break;
  }
  if (index + 1 < function.code.size()) next.push_back(index + 1);
  return next;
}

std::vector<bool> reachable(const Function& function) {
  std::vector<bool> reached(function.code.size());
  for (std::vector<std::uint32_t> pending{0}; !pending.empty();) {
    const std::uint32_t index = pending.back();
    pending.pop_back();
    if (index >= reached.size() || reached[index]) continue;
    reached[index] = true;
    pending.append_range(successors(function, index));
  }
  return reached;
}

void erase_unreachable(Function& function) {
  if (std::ranges::any_of(function.code, [&](const Instruction& each) {
        return each.form->names_instruction() && each.target >= function.code.size();
      }))
    return;
  const std::vector<bool> reached = reachable(function);
  rewrite(function, {}, [&](std::uint32_t index, Code& code) {
    if (reached[index]) code.push_back(function.code[index]);
  });
}

void start_in_program(Case& test_case, std::uint32_t program) {
  std::swap(test_case.programs[0], test_case.programs[program]);
  std::swap(test_case.programs[0].name, test_case.programs[program].name);
  for (ProgramArray& array : test_case.arrays) {
    for (auto& [slot, callee] : array.programs) {
      if (callee == 0 || callee == program) callee = program - callee;
    }
  }
}

void keep_only_input(Case& test_case, std::size_t index) {
  const Input input = test_case.inputs[index];
  for (const auto& [region, bytes] : input.regions)
    std::ranges::copy(bytes, test_case.regions[region].bytes.begin());
  test_case.inputs = {{.seed = input.seed}};
}

void add_default_exception_callback(Program& program) {
  if (!program.has(Kind::throw_call) || program.exception_callback()) return;
  program.functions.push_back(
      {.code = {with_src(form_named("mov64_reg"), 0, 1), {.form = &form_named("exit")}},
       .is_exception_callback = true});
}

void remove_unreferenced(Case& test_case) {
  const References used(test_case);
  for_each_instruction(test_case, [&](Instruction& each, Location at) {
    if (each.kind() == Kind::load_array) each.target = renumbered(used.arrays, each.target);
    if (each.kind() == Kind::load_region) each.target = renumbered(used.regions, each.target);
    if (each.form->names_function()) {
      each.target = renumbered(used.functions[at.program], each.target);
    }
  });
  for (const std::uint32_t program : used.programs) {
    keep_only(test_case.programs[program].functions, used.functions[program]);
  }
  keep_only(test_case.programs, used.programs);
  keep_only(test_case.arrays, used.arrays);
  keep_only(test_case.regions, used.regions);
  for (ProgramArray& array : test_case.arrays) {
    for (auto& [slot, program] : array.programs) program = renumbered(used.programs, program);
  }
  for (Input& input : test_case.inputs) {
    std::map<std::uint32_t, Bytes> regions;
    for (auto& [index, bytes] : input.regions) {
      if (used.regions.contains(index)) regions[renumbered(used.regions, index)] = std::move(bytes);
    }
    input.regions = std::move(regions);
  }
  if (!test_case.uses_arena()) {
    test_case.arena.clear();
    test_case.machine.kernel_arena = Machine().kernel_arena;
    test_case.machine.user_arena = Machine().user_arena;
  }
  const auto is_unused = [&](const auto& each) { return !used.helpers.contains(each.first); };
  std::erase_if(test_case.helpers, is_unused);
  std::erase_if(test_case.kfuncs, is_unused);
}

}  // namespace jitcheck::bpf

#include "generators/build.hpp"

#include <algorithm>
#include <cstring>

#include "bpf/case/context.hpp"
#include "bpf/case/editing.hpp"
#include "bpf/case/environment.hpp"
#include "bpf/reference/interpreter.hpp"
#include "generators/attachments.hpp"
#include "generators/edges.hpp"
#include "generators/function_builder.hpp"

namespace jitcheck::generators {
namespace {

constexpr std::size_t kInputs = 4;

struct FunctionGenes {
  Gene header;
  std::span<const Gene> body;
};
using ProgramGenes = std::vector<FunctionGenes>;

std::vector<ProgramGenes> outline(std::span<const Gene> genes) {
  std::vector<ProgramGenes> programs;
  while (!genes.empty() || programs.empty()) {
    FunctionGenes function{{.action = Action::new_program, .offset = 64}};
    if (!genes.empty() && genes.front().starts_function()) {
      function.header = genes.front();
      genes = genes.subspan(1);
    }
    function.body = {genes.begin(), std::ranges::find_if(genes, &Gene::starts_function)};
    genes = genes.subspan(function.body.size());
    if (programs.empty() || function.header.action == Action::new_program) programs.emplace_back();
    programs.back().push_back(function);
  }
  return programs;
}

// A chain of tail calls may run one program again and again, and the case must still end in time.
bool is_too_long_to_repeat(std::span<const Signature> signatures, const Forms& forms) {
  std::size_t steps = signatures[0].steps;
  for (const Signature& each : signatures) steps += each.is_exception_callback ? each.steps : 0;
  return steps * forms.limits().tail_calls * kInputs > bpf::kMaxSteps / 2;
}

void add_program(bpf::Case& test_case, const ProgramGenes& genes, Position position,
                 const Forms& forms) {
  bpf::Program program{position.program == 0 ? "main" : std::format("prog{}", position.program)};
  std::vector<Signature> signatures(genes.size());
  position.signatures = signatures;
  program.functions.resize(genes.size());
  position.program_throws =
      forms.has(bpf::kExceptions) && !bpf::traces_function(position.type) &&
      position.type != bpf::ProgramType::socket_filter &&
      std::ranges::any_of(genes, [](const FunctionGenes& function) {
        return std::ranges::contains(function.body, Action::throw_call, &Gene::action);
      });
  for (position.function = genes.size(); position.function-- > 0;) {
    const auto& [header, body] = genes[position.function];
    program.functions[position.function] = build_function(header, body, position, forms);
  }
  add_default_exception_callback(program);
  if (program.has(bpf::Kind::tail_call)) {
    for (bpf::Function& function : program.functions) function.private_stack = false;
  }
  test_case.programs.push_back(std::move(program));
  if (!is_too_long_to_repeat(signatures, forms)) return;
  for (bpf::ProgramArray& array : test_case.arrays)
    std::erase_if(array.programs,
                  [&](const auto& slot) { return slot.second == position.program; });
}

bool has_type(Settings wishes) {
  return wishes.heeds_verifier && wishes.has_type && !wishes.classic;
}

void choose_loader(bpf::Machine& machine, Settings wishes, const Machines& allowed, Word seed) {
  using bpf::ProgramType;
  const bool is_built = machine.options->others == allowed.options[0].others;
  machine.way =
      wishes.heeds_verifier && !wishes.classic && is_built ? bpf::Way::verifier : bpf::Way::direct;
  if (!has_type(wishes)) return;
  Random random(scramble(seed, 3));
  if (!is_built) machine.options = allowed.options[0];
  machine.way = bpf::Way::verifier;
  machine.unprivileged = machine.unprivileged && !wishes.may_be_large;
  machine.has_cap_bpf = machine.unprivileged && !random.one_in(3);
  // Each patch of the verifier allocates, so there are more than a recipe can count.
  if (machine.failing_allocation != 0 && random.one_in(3))
    machine.failing_allocation += random.below(32);
  machine.sparse_line_info = random.one_in(4);
  machine.random_upper_halves = !wishes.may_be_large && random.one_in(16);
  machine.program_type = random.pick(std::array{
      ProgramType::sched_cls, ProgramType::sched_cls, ProgramType::sched_cls,
      ProgramType::socket_filter, ProgramType::xdp, ProgramType::fentry, ProgramType::fexit});
  if (wishes.may_be_large || machine.has_cap_bpf) machine.program_type = ProgramType::sched_cls;
  if (machine.unprivileged && !machine.has_cap_bpf)
    machine.program_type = ProgramType::socket_filter;
}

Audience audience_for(Settings wishes, const bpf::Machine& machine) {
  if (wishes.classic) return Audience::classic;
  if (!has_type(wishes)) return wishes.heeds_verifier ? Audience::verifier : Audience::jit;
  if (!machine.unprivileged) return Audience::root;
  return machine.has_cap_bpf ? Audience::cap_bpf : Audience::anyone;
}

// A recipe has no bits for the CPU's later features, nor for more than four builds, so its seed
// decides those.
bpf::Machine machine_for(Settings wishes, const Machines& allowed, Word seed) {
  constexpr std::size_t kWishedBuilds = 4, kRcpcLevels = 3;
  Random random(scramble(seed, 2));
  const std::size_t builds = allowed.options.size();
  constexpr std::uint32_t kMitigations = 5;
  return {
      .lse = allowed.lse && !wishes.without_lse,
      .flaky_exclusives = wishes.flaky_exclusives != 0,
      .sb = !wishes.without_sb,
      .vhe = wishes.vhe != 0,
      .far_images = wishes.far_images != 0,
      .least_alignment = wishes.least_alignment != 0,
      .blinding =
          wishes.blinding && (!wishes.may_be_large || has_type(wishes)),  // it takes quadratic time
      .unprivileged = wishes.unprivileged != 0,
      .mitigation =
          static_cast<bpf::Mitigation>(allowed.mitigations ? wishes.mitigation % kMitigations : 0),
      .options =
          allowed.options[builds > kWishedBuilds ? random.below(builds) : wishes.options % builds],
      .failing_allocation = wishes.failing_allocation,
      .may_goto_turns = wishes.may_goto_turns,
      .rcpc = static_cast<bpf::Rcpc>(random.below(kRcpcLevels)),
      .other_capabilities = random.one_in(2)};
}

// Each halfword of an address decides how a JIT builds it.
void move_arena(bpf::Machine& machine, bool in_user_space_too, Random& random) {
  constexpr Word kPage = ~(bpf::kPageSize - 1);
  do {
    machine.kernel_arena = (edge_halfwords(random) | ~mask_of(47)) & kPage;
  } while (!bpf::can_hold_kernel_arena(machine.kernel_arena));
  if (!in_user_space_too) return;
  do {
    const Word address = random.one_in(2) ? random.next() : edge_halfwords(random);
    machine.user_arena = zero_extend(address, bpf::kUserAddressBits) & kPage;
  } while (!bpf::can_hold_user_arena(machine.user_arena));
}

// Puts a helper at the edge of a direct call's reach, so that only a part of the first image can
// call it directly.
void move_helper_to_edge(bpf::Case& test_case, bool is_above, Random& random) {
  constexpr Word kReach = 128 << 20;
  Word words = 40;  // a prologue, and what lies before an image
  for (const bpf::Instruction& each : test_case.programs[0].functions[0].code) {
    words += 2;
    const auto id = static_cast<std::uint32_t>(each.imm);
    if (each.kind() != bpf::Kind::helper_call || bpf::is_fixed_helper(id) || id == bpf::kLoopId)
      continue;
    bpf::Helper helper = helper_with_id(test_case, id);
    helper.address = bpf::kFirstImage + (4 * random.between(words / 2, words + 4)) +
                     (is_above ? kReach : 0 - kReach);
    test_case.helpers[id] = helper;
    return;
  }
}

// Some words lie next to the program's own immediates, so that its branches go both ways.
bpf::Bytes memory(std::size_t size, const Recipe& recipe, Random& random) {
  bpf::Bytes bytes(size);
  for (std::size_t at = 0; at < size; at += sizeof(Word)) {
    const bool is_near = !recipe.genes.empty() && random.one_in(3);
    const Word word = is_near
                          ? sign_extend(random.pick(recipe.genes).value, 32) + random.below(3) - 1
                          : edge_value(random);
    std::memcpy(&bytes[at], &word, sizeof word);
  }
  return bytes;
}

}  // namespace

bpf::Machine build_machine(const Recipe& recipe, const Machines& allowed, Random& random) {
  const Settings& wishes = recipe.settings;
  bpf::Machine machine = machine_for(wishes, allowed, recipe.seed);
  // A real kernel may have too few bits for the address in user space, and a program can see it.
  if (wishes.moves_arena) move_arena(machine, !wishes.heeds_verifier || has_type(wishes), random);
  return machine;
}

bpf::Case build_case(const Recipe& recipe, const InstructionSet& instructions) {
  const Settings& wishes = recipe.settings;
  if (wishes.has_attachments) return build_attachments(recipe, instructions);
  auto programs = outline(recipe.genes);
  if (wishes.classic) programs = {{programs[0][0]}};
  const auto count = static_cast<std::uint32_t>(programs.size());
  Random details(scramble(recipe.seed, 1));
  bpf::Case test_case{.arrays = program_arrays(count),
                      .machine = build_machine(recipe, instructions.machines, details)};
  choose_loader(test_case.machine, wishes, instructions.machines, recipe.seed);
  const Forms& forms = instructions.forms_for(audience_for(wishes, test_case.machine),
                                              test_case.machine.lse || wishes.classic);
  test_case.machine.per_cpu_regions =
      forms.has_type() && forms.has(bpf::kPerCpuValues) && details.one_in(8);
  // A large case is padded with tail calls, which rule out stack arguments.
  const unsigned most_stack_arguments =
      wishes.has_stack_arguments && !wishes.may_be_large ? forms.limits().stack_arguments : 0;
  if (wishes.has_prototypes && forms.has(bpf::kKfuncs) &&
      test_case.machine.program_type != bpf::ProgramType::socket_filter)
    test_case.kfuncs = (forms.has_type() ? some_loadable_prototypes : random_prototypes)(
        details, forms, most_stack_arguments);
  for (std::uint32_t index = 0; index < count; ++index) {
    const Position position{.program = index,
                            .program_count = count,
                            .may_be_large = wishes.may_be_large && !wishes.classic && index == 0,
                            .is_arena_moved = wishes.moves_arena != 0,
                            .most_stack_arguments = most_stack_arguments,
                            .kfuncs = &test_case.kfuncs,
                            .type = test_case.machine.program_type};
    add_program(test_case, programs[index], position, forms);
  }
  test_case.programs[0].classic = wishes.classic;
  Random random(recipe.seed);
  test_case.regions = {{"mem", bpf::Bytes(kContextSize)},
                       {"data", memory(kDataSize, recipe, random)}};
  test_case.inputs.resize(kInputs);
  for (bpf::Input& input : test_case.inputs) {
    input.seed = random.next();
    input.regions[kContextRegion] = memory(kContextSize, recipe, random);
  }
  test_case.arena = memory(kArenaDataSize, recipe, random);
  if (forms.has_type()) {
    const auto entries = static_cast<std::uint32_t>(random.between(1, 6));
    test_case.regions.push_back({"table",
                                 memory(std::size_t{entries} * kTableValueSize, recipe, random),
                                 bpf::MapShape{.value_size = kTableValueSize, .entries = entries}});
  }
  if (wishes.helper_at_edge != 0)
    move_helper_to_edge(test_case, wishes.helper_at_edge == 1, random);
  remove_unreferenced(test_case);
  return test_case;
}

}  // namespace jitcheck::generators

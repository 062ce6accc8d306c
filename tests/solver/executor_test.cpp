// The IR executor must emit what the same IR emits when it is compiled for the host.
#include <gtest/gtest.h>

#include "generators/build.hpp"
#include "generators/generate.hpp"
#include "kernel/source/locate.hpp"
#include "solver/compilation.hpp"
#include "solver/rule.hpp"

namespace jitcheck::solver {
namespace {

std::vector<FunctionSource> sources_of(const bpf::LoweredProgram& program) {
  std::vector<FunctionSource> functions;
  for (const bpf::LoweredFunction& function : program) {
    FunctionSource& source = functions.emplace_back(FunctionSource{{},
                                                                   function.stack_depth,
                                                                   function.tail_call_reachable,
                                                                   {},
                                                                   function.traits,
                                                                   function.incoming_arguments,
                                                                   function.outgoing_arguments});
    const auto term_for = [](const bpf::CType& type) {
      return CType{type.size, type.is_signed, type.is_arena, type.is_nullable};
    };
    for (const auto& [imm, prototype] : function.kfuncs) {
      Kfunc& kfunc = source.kfuncs.emplace_back(
          Kfunc{as_word(imm), term_for(prototype.result), {}, prototype.arguments.size()});
      std::ranges::transform(prototype.arguments, std::back_inserter(kfunc.arguments), term_for);
    }
    for (const bpf::Slot& slot : function.slots) source.slots.push_back(slot_for(slot));
  }
  return functions;
}

// Each image is moved to where the hosted JIT has it, as calls depend on that.
std::vector<Code> execute(const ProofContext& context, const oracle::CompiledCase& compiled) {
  Graph graph;
  Smt smt(graph, Seconds(600), {});
  std::vector<Code> code;
  explore(graph, smt, [&](Path& path) {
    path.assume(has_vhe(path) == compiled.test_case->machine.vhe &&
                has_sb(path) == compiled.test_case->machine.sb);
    const auto functions = sources_of(compiled.lowered[0]);
    ir::Stretch stretch;
    code = compile(context.jit, path, functions, compiled.test_case->machine.lse).functions;
    // Where the executor puts an image depends on what it ran for those before.
    for (bpf::Location at; at.function < functions.size(); ++at.function) {
      const Term words =
          path.variable(std::format("shift{}", at.function), 62, Dependence::stretch);
      const Term shift = stretch.image_shifts.emplace_back(shift_left(words, 2));
      path.assume(equal(shift + code[at.function].image, compiled.code->image_of(at).code.start));
      code =
          compile(context.jit, path, functions, compiled.test_case->machine.lse, stretch).functions;
    }
    const Model model = path.model();
    for (Code& function : code) {
      for (Term& word : function.words) word = model(word);
    }
  });
  return code;
}

void expect_same_code(const std::string& version) {
  const host::Build build = host::Build(tree::Sources(tree::locate_tree(version)));
  oracle::Oracle oracle(build);
  const ProofContext context = context_for(build, oracle);
  const generators::InstructionSet instructions(oracle.layout().features);
  Random random(1);
  std::size_t words = 0;
  for (int count = 0; count < 150; ++count) {
    generators::Recipe recipe = generators::generate(random);
    // Only these reach the prover.
    recipe.settings = {.without_lse = recipe.settings.without_lse,
                       .far_images = recipe.settings.far_images,
                       .vhe = recipe.settings.vhe,
                       .has_prototypes = 1,
                       .has_stack_arguments = 1};
    const bpf::Case generated = build_case(recipe, instructions);
    // The executor puts a private stack elsewhere, and the prover marks no target of a gotox.
    if (generated.programs[0].has(bpf::Kind::load_label) ||
        std::ranges::any_of(generated.programs[0].functions, &bpf::Function::private_stack))
      continue;
    const oracle::CompiledCase compiled = oracle.prepare(generated);
    ASSERT_TRUE(compiled.code);
    bpf::Location at;
    for (const Code& function : execute(context, compiled)) {
      const Range hosted = compiled.code->image_of(at).code;
      ASSERT_EQ(function.words.size() * 4, hosted.size);
      for (std::size_t index = 0; index < function.words.size(); ++index, ++words)
        ASSERT_EQ(function.words[index].constant(),
                  compiled.code->word_at(hosted.start + (index * 4)))
            << count << " " << index;
      ++at.function;
    }
  }
  EXPECT_GT(words, 10'000U);
}

TEST(Executor, EmitsWhatTheHostedJitDoesOnLinux61) { expect_same_code("6.1"); }
TEST(Executor, EmitsWhatTheHostedJitDoesOnLinux612) { expect_same_code("6.12"); }
TEST(Executor, EmitsWhatTheHostedJitDoesOnLinux73) { expect_same_code("7.3"); }

}  // namespace
}  // namespace jitcheck::solver

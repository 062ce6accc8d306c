#include "generators/generate.hpp"

#include <array>
#include <utility>

#include "generators/edges.hpp"

namespace jitcheck::generators {
namespace {

constexpr std::array<std::pair<Action, unsigned>, 19> kWeights{{
    {Action::arithmetic, 10},  {Action::constant, 2},      {Action::load, 6},
    {Action::store, 7},        {Action::atomic, 3},        {Action::spill, 1},
    {Action::branch, 4},       {Action::loop, 1},          {Action::helper_call, 2},
    {Action::local_call, 1},   {Action::tail_call, 1},     {Action::probed_load, 1},
    {Action::arena_access, 2}, {Action::cast, 1},          {Action::barrier, 1},
    {Action::may_goto, 1},     {Action::indirect_jump, 1}, {Action::neighbours, 3},
    {Action::related, 4},
}};

// For a case with a type of program.
constexpr std::array<std::pair<Action, unsigned>, 6> kRewriteWeights{{
    {Action::no_op, 2},
    {Action::dead_code, 2},
    {Action::context_access, 3},
    {Action::builtin_call, 3},
    {Action::indexed_access, 2},
    {Action::may_goto, 1},
}};

std::uint8_t any_byte(Random& random) { return static_cast<std::uint8_t>(random.next()); }

std::int16_t frame_size(Random& random) {
  return static_cast<std::int16_t>(random.pick(std::array<std::size_t, 8>{
      0, 8, 16, random.below(33), random.below(65), random.below(225), random.below(513), 512}));
}

void insert_somewhere(std::vector<Gene>& body, const Gene& gene, Random& random) {
  const std::size_t at = random.one_in(2) ? body.size() : random.below(body.size() + 1);
  body.insert(body.begin() + static_cast<std::ptrdiff_t>(at), gene);
}

struct Outline {
  std::size_t programs = 1;
  std::size_t longest_body = 0;
};

void add_program(Recipe& recipe, const Outline& outline, std::size_t program, Random& random) {
  const std::size_t functions = random.pick(std::array<std::size_t, 8>{
      1, 1, 1, 1, 2, 2, 3, random.between(1, random.one_in(6) ? 20 : 8)});
  bool is_callback = false;
  const std::size_t thrower = random.below(functions * 6);
  const std::size_t tail_caller = random.one_in(2) ? 0 : random.below(functions);
  for (std::size_t function = 0; function < functions; ++function) {
    const Style style(random, recipe.settings.has_type);
    Gene header = style.gene(random, function == 0 ? Action::new_program : Action::new_function);
    // All frames of a chain of calls share one limit.
    if (functions > 1 && !random.one_in(4))
      header.offset = static_cast<std::int16_t>(header.offset / functions);
    if (std::exchange(is_callback, random.one_in(4)))
      header.variant |= (1U << kCallback) | (1U << kAlsoCallback);
    std::vector<Gene> body(random.below((outline.longest_body / functions) + 2));
    for (Gene& gene : body) gene = style.gene(random);
    for (std::size_t calls = function + 1 < functions ? random.between(1, 2) : 0; calls != 0;
         --calls) {
      Gene call =
          style.gene(random, is_callback && calls == 1 ? Action::callback : Action::local_call);
      if (calls == 1) call.form = 0;  // the next function, so that each is called
      insert_somewhere(body, call, random);
    }
    if (function == thrower) insert_somewhere(body, style.gene(random, Action::throw_call), random);
    if (recipe.settings.may_be_large && recipe.genes.empty())
      insert_somewhere(body, style.gene(random, Action::padding), random);
    if (function == tail_caller && (program + 1 < outline.programs || random.one_in(6))) {
      Gene tail_call = style.gene(random, Action::tail_call);
      if (!random.one_in(4)) tail_call.form = tail_call.variant = 0;  // to the next program
      insert_somewhere(body, tail_call, random);
    }
    recipe.genes.push_back(header);
    recipe.genes.append_range(body);
  }
}

}  // namespace

Style::Style(Random& random, bool provokes_rewrites) {
  const std::size_t kept_in_eight = random.pick(std::array{2, 4, 6, 8});
  for (const auto& [action, weight] : kWeights) {
    if (random.below(8) < kept_in_eight) actions_.insert(actions_.end(), weight, action);
  }
  for (const auto& [action, weight] : kRewriteWeights) {
    if (provokes_rewrites && random.below(8) < kept_in_eight)
      actions_.insert(actions_.end(), weight, action);
  }
  if (actions_.empty()) actions_.push_back(random.pick(kWeights).first);
  registers_.resize(random.pick(std::array{1, 2, 3, 5, 12, 30}));
  for (std::uint8_t& reg : registers_) reg = static_cast<std::uint8_t>(random.below(10));
  forms_.resize(random.pick(std::array{0, 0, 0, 1, 4}));
  for (std::uint8_t& form : forms_) form = any_byte(random);
  places_.resize(random.between(1, 6));
  for (Place& place : places_)
    place = random.one_in(3) ? Place::stack : static_cast<Place>(random.below(kPlaceCount));
}

Gene Style::gene(Random& random) const { return gene(random, random.pick(actions_)); }

Gene Style::gene(Random& random, Action action) const {
  Gene gene{.action = action,
            .form = forms_.empty() ? any_byte(random) : random.pick(forms_),
            .first = random.pick(registers_),
            .second = random.pick(registers_),
            .variant = any_byte(random),
            .span = static_cast<std::uint8_t>(random.pick(places_)),
            .offset = edge_offset(random),
            .value = edge_value(random)};
  if (gene.has_body()) {
    gene.span = static_cast<std::uint8_t>(random.below(random.one_in(4) ? 16 : 5));
  }
  if (gene.starts_function()) gene.offset = frame_size(random);
  return gene;
}

Settings random_settings(Random& random) {
  const auto one_in = [&](std::size_t count) { return random.one_in(count) ? 1U : 0U; };
  const auto below = [&](std::size_t limit) {
    return static_cast<std::uint32_t>(random.below(limit));
  };
  Settings settings{.without_lse = one_in(3),
                    .far_images = one_in(3),
                    .flaky_exclusives = one_in(2),
                    .without_sb = one_in(2),
                    .vhe = one_in(2),
                    .least_alignment = one_in(30),
                    .blinding = one_in(8),
                    .unprivileged = one_in(2),
                    .mitigation = below(8),
                    .options = below(4),
                    .classic = one_in(16),
                    .helper_at_edge = one_in(4) * below(3),
                    .failing_allocation = one_in(40) * below(random.one_in(2) ? 5 : 16),
                    .may_goto_turns = below(8),
                    .may_be_large = one_in(500),  // one costs as much as a hundred others
                    .has_prototypes = 1 - one_in(4),
                    .has_stack_arguments = 1 - one_in(3),
                    .moves_arena = one_in(2)};
  settings.heeds_verifier = !settings.classic && below(8) < 4 ? 1 : 0;
  if (!settings.heeds_verifier) return settings;
  settings.has_type = settings.may_be_large || !random.one_in(8) ? 1 : 0;
  settings.unprivileged = settings.has_type * one_in(5);
  settings.blinding = one_in(settings.may_be_large ? 2 : 8);
  settings.failing_allocation = one_in(24) * below(random.one_in(2) ? 5 : 16);
  return settings;
}

Recipe generate(Random& random) {
  Recipe recipe{random.next(), random_settings(random)};
  Outline outline{random.pick(std::array<std::size_t, 8>{1, 1, 1, 2, 2, 2, 3, 5})};
  outline.longest_body = random.pick(std::array{4, 12, 30, 30, 80}) / outline.programs;
  // The verifier is slow on a large case, and the minimizer with it, so it gets little else.
  if (recipe.settings.may_be_large && recipe.settings.has_type) {
    const Style style(random);
    recipe.genes = {style.gene(random, Action::new_program), style.gene(random, Action::padding)};
    return recipe;
  }
  for (std::size_t program = 0; program < outline.programs; ++program)
    add_program(recipe, outline, program, random);
  if (recipe.genes.size() > kMaxGenes) recipe.genes.resize(kMaxGenes);
  return recipe;
}

Recipe generate_small(Random& random) {
  Recipe recipe{random.next(), random_settings(random)};
  recipe.settings.may_be_large = 0;
  const Outline outline{random.one_in(6) ? 2U : 1U, 1};
  for (std::size_t program = 0; program < outline.programs; ++program)
    add_program(recipe, outline, program, random);
  return recipe;
}

}  // namespace jitcheck::generators

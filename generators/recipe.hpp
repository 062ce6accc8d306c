// A recipe is what gets generated, mutated, crossed and shrunk. Every recipe builds a valid case
// that ends, so none of those has to know the rules, and nothing is ever discarded.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "support/word.hpp"

namespace jitcheck::generators {

// Stored recipes hold these numbers: add new ones at the end.
enum class Action : std::uint8_t {
  arithmetic,
  constant,
  load,
  store,
  atomic,
  spill,  // a stack pointer, to the stack and back
  branch,
  loop,
  helper_call,
  local_call,
  tail_call,
  new_function,
  new_program,
  probed_load,
  arena_access,
  cast,
  barrier,
  callback,  // through bpf_loop
  throw_call,
  may_goto,
  indirect_jump,
  padding,     // enough code to reach the limit of a branch
  neighbours,  // two accesses that a JIT might fuse
  // These provoke the verifier's rewrites. They do nothing in a case without a type of program.
  no_op,
  dead_code,
  context_access,
  builtin_call,
  indexed_access,
  // This one is for any case.
  related,  // two instructions, of which the second uses the result of the first
};
constexpr unsigned kActionCount = 29;

// The memory that a load, store or atomic goes to.
enum class Place : std::uint8_t { stack, stack_by_copy, context, data, argument };
constexpr unsigned kPlaceCount = 5;

// Its fields are wishes: the builder takes each modulo what is possible at that point.
struct Gene {
  Action action = Action::arithmetic;
  std::uint8_t form = 0;
  std::uint8_t first = 0;  // registers
  std::uint8_t second = 0;
  std::uint8_t variant = 0;
  std::uint8_t span = 0;  // genes in a branch's or loop's body; for an access, its Place
  std::int16_t offset = 0;
  Word value = 0;
  bool operator==(const Gene&) const = default;

  [[nodiscard]] bool starts_function() const {
    return action == Action::new_function || action == Action::new_program;
  }
  [[nodiscard]] bool has_body() const {
    return action == Action::branch || action == Action::loop || action == Action::may_goto ||
           action == Action::indirect_jump || action == Action::dead_code;
  }
  [[nodiscard]] bool has(unsigned variant_bit) const { return field(variant, variant_bit, 1) != 0; }
};

constexpr std::size_t kMaxGenes = 255;

// Wishes for the whole case. Stored recipes hold these bits: add new ones at the end.
struct Settings {
  std::uint32_t without_lse : 1 = 0;
  std::uint32_t far_images : 1 = 0;
  std::uint32_t flaky_exclusives : 1 = 0;
  std::uint32_t without_sb : 1 = 0;
  std::uint32_t vhe : 1 = 0;
  std::uint32_t least_alignment : 1 = 0;
  std::uint32_t blinding : 1 = 0;
  std::uint32_t unprivileged : 1 = 0;
  std::uint32_t mitigation : 3 = 0;
  std::uint32_t options : 2 = 0;
  std::uint32_t classic : 1 = 0;
  std::uint32_t helper_at_edge : 2 = 0;  // of direct-call range: 1 above, 2 below
  std::uint32_t failing_allocation : 4 = 0;
  std::uint32_t may_goto_turns : 3 = 0;
  std::uint32_t may_be_large : 1 = 0;
  std::uint32_t heeds_verifier : 1 = 0;
  std::uint32_t has_prototypes : 1 = 0;
  std::uint32_t has_stack_arguments : 1 = 0;
  std::uint32_t moves_arena : 1 = 0;
  std::uint32_t has_type : 1 = 0;         // of program; only if it heeds the verifier
  std::uint32_t has_attachments : 1 = 0;  // its genes are then read by attachments.cpp
  std::uint32_t unused : 2 = 0;

  bool operator==(const Settings&) const = default;
};

// Bits of the variant of a gene that starts a function.
enum HeaderVariant : std::uint8_t {
  kDeclaresFrame,
  kKeepsContext,
  kTakesBuffer,
  kBareExit,
  kAlsoBareExit,
  kPrivateStack,
  kCallback,
  kAlsoCallback
};

struct Recipe {
  Word seed = 0;  // of its inputs and memory
  Settings settings;
  std::vector<Gene> genes;
  bool operator==(const Recipe&) const = default;
};

constexpr std::size_t kMaxRecipeBytes = 16 + (kMaxGenes * sizeof(Gene));

std::vector<std::uint8_t> to_bytes(const Recipe& recipe);
// Whether they start as those of to_bytes() do.
bool is_recipe(std::span<const std::uint8_t> bytes);
// Any bytes are a recipe.
Recipe from_bytes(std::span<const std::uint8_t> bytes);

}  // namespace jitcheck::generators

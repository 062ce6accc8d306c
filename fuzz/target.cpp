#include "fuzz/target.hpp"

#include <algorithm>

#include "fuzz/coverage.hpp"
#include "fuzz/features.hpp"
#include "generators/attachments.hpp"
#include "generators/build.hpp"
#include "generators/generate.hpp"
#include "generators/mutate.hpp"
#include "generators/vary.hpp"
#include "support/digest.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" void __sanitizer_cov_8bit_counters_init(std::uint8_t* start, std::uint8_t* end);

namespace jitcheck::fuzz {
namespace {

constexpr std::size_t kLargeCaseSlots = 8000;

// ASan would put red zones into the section, which libFuzzer reads as a whole.
#ifdef __clang__
[[clang::no_sanitize("address")]]
#endif
[[gnu::used,
  gnu::section("__libfuzzer_extra_counters")]] std::array<std::uint8_t, 1 << 14> feature_counters;

// libFuzzer's mutators take no context.
bool mutation_has_begun = false;
bool has_mutant = false;  // that is not tested yet
const Steering* steering_of_mutator = nullptr;

// A long recipe is likelier to reach something new, and libFuzzer prefers what it has kept last. So
// without this the cases would grow longer and slower all through a campaign.
void keep_short(generators::Recipe& recipe, Random& random) {
  constexpr std::size_t kUsualGenes = 32;
  std::vector<generators::Gene>& genes = recipe.genes;
  if (genes.size() <= kUsualGenes || random.one_in(8)) return;
  const std::size_t left = random.between(kUsualGenes / 2, kUsualGenes);
  const auto first = genes.begin() + as_signed(random.between(1, left));
  genes.erase(first, first + as_signed(genes.size() - left));
}

std::size_t store(const generators::Recipe& recipe, std::uint8_t* data, std::size_t max_size) {
  mutation_has_begun = has_mutant = true;
  const auto bytes = to_bytes(recipe);
  const std::size_t size = std::min(bytes.size(), max_size);
  std::copy_n(bytes.begin(), size, data);
  return size;
}

}  // namespace

Drawn case_from(RecipeBytes bytes, const generators::InstructionSet& instructions,
                std::span<const bpf::Case> seeds) {
  Random random(
      seeds.empty() ? 0 : checksum({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
  if (seeds.empty() || !random.one_in(4))
    return {build_case(generators::from_bytes(bytes), instructions)};
  const bpf::Case& seed = seeds[random.below(seeds.size())];
  return {seed.attachments ? seed : generators::vary(seed, random, instructions), true};
}

Target::Target(oracle::Oracle& oracle, const generators::Machines& machines, const Focus& focus,
               SeenFeatures seen)
    : oracle_(oracle),
      instructions_(oracle.layout().features, machines),
      libraries_(load_libraries(oracle.jit(), machines)),
      steering_(focus, libraries_),
      seen_(std::move(seen)) {
  steering_of_mutator = &steering_;
  seen_.watch(feature_counters);
  for (const host::Library* library : libraries_) {
    const auto counters = library->fuzzer_counters();
    seen_.watch(counters);
    __sanitizer_cov_8bit_counters_init(counters.data(), counters.data() + counters.size());
  }
}

Target::Result Target::test(RecipeBytes bytes, std::span<const bpf::Case> seeds) {
  steering_.begin();
  Result result = run(bytes, seeds);
  steering_.end(bytes, result.may_breed);
  seen_.flatten();
  has_mutant = false;
  return result;
}

Target::Result Target::run(RecipeBytes bytes, std::span<const bpf::Case> seeds) {
  constexpr std::uint32_t kStepsOfAVariant = 50'000;
  auto [test_case, is_from_seed] = case_from(bytes, instructions_, seeds);
  Result result{std::move(test_case)};
  std::optional<oracle::CompiledCase> compiled;
  try {
    compiled.emplace(oracle_.prepare_quickly(result.test_case,
                                             is_from_seed ? kStepsOfAVariant : bpf::kMaxSteps));
  } catch (const bpf::InvalidCase& invalid) {
    if (is_from_seed) return result;
    throw ToolError("a generated case is invalid: {}", invalid.what());
  }
  // Large cases are slow, so they must not breed. Their jumps may rightly be out of reach.
  const bool is_plain = !is_from_seed && result.test_case.slot_count() <= kLargeCaseSlots;
  if (compiled->steps) result.executions = compiled->steps->calls;
  if (compiled->reason_to_skip && is_plain && !compiled->rewritten &&
      !result.test_case.needs_verifier())
    throw ToolError("a generated case is skipped: {}", *compiled->reason_to_skip);
  // One that the verifier rejects would breed more of its kind.
  result.may_breed = is_plain && !compiled->reason_to_skip &&
                     (result.test_case.machine.way != bpf::Way::verifier || compiled->rewritten);
  if (result.may_breed) mark_features(*compiled, feature_counters);
  // If another worker has kept a case for a feature, this one gets that case from the corpus.
  const auto is_new = [&] {
    return result.may_breed &&
           seen_.has_news(is_given_mutant() ? SeenFeatures::SeenBy::any_worker
                                            : SeenFeatures::SeenBy::this_worker);
  };
  // What is replayed from the corpus was judged when it was first kept.
  bool is_judged =
      !is_given_mutant() || !compiled->is_quick || (!compiled->code && !compiled->steps);
  result.divergence =
      oracle_.check(*compiled, [&] { return !is_judged && (is_judged = is_new()); });
  if (compiled->code)
    result.executions =
        result.divergence ? result.divergence->input + 1 : result.test_case.inputs.size();
  result.may_breed = result.may_breed && !result.divergence;
  result.is_kept = is_new();
  if (result.is_kept) seen_.add();
  // Attachments are run as they are compiled, and freeing may reach what no run has.
  if (!is_judged && result.is_kept)
    oracle::require_agreement(result.test_case, std::nullopt,
                              oracle_.check(oracle_.prepare(result.test_case)));
  return result;
}

void Target::share_coverage() const {
  for (const host::Library* library : libraries_) library->share_marks();
}

bool Target::has_mutated() { return mutation_has_begun; }
bool Target::is_given_mutant() { return has_mutant; }

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t max_size, unsigned seed) {
  Random random(seed);
  generators::Recipe recipe = generators::from_bytes({data, size});
  // Most bugs need no new branch of the JIT, so fresh programs must keep coming.
  if (recipe.genes.empty() || random.one_in(3))
    return store(
        random.one_in(8) ? generators::generate_attachments(random) : generators::generate(random),
        data, max_size);
  const auto steered = steering_of_mutator != nullptr && random.one_in(2)
                           ? steering_of_mutator->pick(random)
                           : std::nullopt;
  steered ? void(recipe = *steered) : keep_short(recipe, random);
  for (std::size_t left = random.between(1, 4); left != 0; --left) mutate(recipe, random);
  return store(recipe, data, max_size);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* first, std::size_t first_size,
                                                 const std::uint8_t* second,
                                                 std::size_t second_size, std::uint8_t* out,
                                                 std::size_t max_size, unsigned seed) {
  Random random(seed);
  generators::Recipe recipe = generators::from_bytes({first, first_size});
  cross_over(recipe, generators::from_bytes({second, second_size}), random);
  keep_short(recipe, random);
  return store(recipe, out, max_size);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace jitcheck::fuzz

#include "bpf/case/environment.hpp"

#include <algorithm>

#include "support/random.hpp"

namespace jitcheck::bpf {

Word current_cpu(const Input& input) { return scramble(input.seed, 0) % kCpuCount; }

Word current_jiffies(const Input& input) { return scramble(input.seed, kJiffiesAddress); }

Helper helper_with_id(const Case& test_case, std::uint32_t id) {
  const auto defined = test_case.helpers.find(id);
  if (defined != test_case.helpers.end()) return defined->second;
  return {id == kConformanceHelper ? Helper::Returns::argument : Helper::Returns::seeded};
}

Word helper_address(const Case& test_case, std::uint32_t id) {
  return helper_with_id(test_case, id).address.value_or(helper_address(id));
}

std::optional<std::uint32_t> helper_at(const Case& test_case, Word address) {
  for (const auto& [id, helper] : test_case.helpers) {
    if (helper.address == address) return id;
  }
  return helper_at(address);
}

Word helper_result(const Case& test_case, const Input& input, std::uint32_t id, Word r1,
                   unsigned ordinal) {
  if (id == kGetSmpProcessorId) return current_cpu(input);
  if (is_fixed_helper(id)) return kTask.start;
  const Helper helper = helper_with_id(test_case, id);
  if (helper.returns == Helper::Returns::argument) return r1;
  if (helper.returns == Helper::Returns::constant) return helper.constant;
  return scramble(input.seed, (Word{id} << 32) | ordinal);
}

void fill_arena_page(const Case& test_case, std::uint8_t* destination) {
  std::fill(std::ranges::copy(test_case.arena, destination).out, destination + kPageSize, 0);
}

void fill_region(const Case& test_case, const Input& input, std::uint32_t index,
                 std::uint8_t* destination) {
  std::ranges::copy(test_case.regions[index].bytes, destination);
  const auto replaced = input.regions.find(index);
  if (replaced != input.regions.end()) std::ranges::copy(replaced->second, destination);
}

}  // namespace jitcheck::bpf

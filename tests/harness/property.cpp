#include "tests/harness/property.hpp"

#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <sstream>

namespace jitcheck::tests {

testing::AssertionResult holds(int count, const std::function<void()>& property) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = count;
  rc::detail::TestListenerAdapter silent;
  const auto result = rc::detail::checkTestable([&] { property(); }, rc::detail::TestMetadata(),
                                                parameters, silent);
  std::ostringstream report;
  printResultMessage(result, report);
  return testing::AssertionResult(result.is<rc::detail::SuccessResult>()) << report.str();
}

Random any_random() {
  return Random(
      *rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>())));
}

}  // namespace jitcheck::tests

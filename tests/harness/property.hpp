// Runs RapidCheck properties repeatably.
#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "support/random.hpp"

namespace jitcheck::tests {

// Checks a RapidCheck property with a fixed seed and count, so that every machine gives one
// verdict.
testing::AssertionResult holds(int count, const std::function<void()>& property);

// Inside a property: a generator that RapidCheck seeds.
Random any_random();

}  // namespace jitcheck::tests

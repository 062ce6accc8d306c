// Keeps a test out of the user's cache.
#pragma once

#include <cstdlib>

#include "support/cache.hpp"

namespace jitcheck::tests {

// While it lives, this process has an empty cache in place of the user's.
class PrivateCache {
 public:
  PrivateCache() { setenv("JITCHECK_CACHE", directory_.path().c_str(), 1); }
  PrivateCache(const PrivateCache&) = delete;
  PrivateCache& operator=(const PrivateCache&) = delete;
  ~PrivateCache() { setenv("JITCHECK_CACHE", before_.c_str(), 1); }

 private:
  fs::path before_ = cache_root();
  TemporaryDirectory directory_;
};

}  // namespace jitcheck::tests

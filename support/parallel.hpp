// Spreads independent calls over several processes.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace jitcheck {

// Calls `work` for each index below `count`, in forks of this process. It cuts a result to about
// 1,000 bytes, and has none for a call whose process died.
std::vector<std::optional<std::string>> map_in_forks(
    std::size_t count, unsigned jobs, const std::function<std::string(std::size_t)>& work);

}  // namespace jitcheck

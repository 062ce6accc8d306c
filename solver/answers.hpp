// What Z3 has said, in a form that outlasts the proof that asked. Most rules ask much the same.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

namespace jitcheck::solver {

// The answers are facts about conditions, each named by its digest, so they hold for any JIT.
class Answers {
 public:
  using Core = std::vector<std::string>;                // sorted; these conditions cannot all hold
  using Values = std::map<std::string, std::uint64_t>;  // of variables, by name

  // Of the queries that end in one condition.
  struct Known {
    std::vector<Core> cores;
    std::vector<Values> models;  // each has satisfied such a query, and is worth a try on the next
  };

  [[nodiscard]] const Known* about(const std::string& condition) const;
  // These two are for other processes, as the proof that has asked has its own note of them.
  void add(const std::string& condition, Core core);
  void add(const std::string& condition, Values model);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::string serialize_all() const;
  // Serializes those that add() was given since the last call.
  std::string take_added();
  // Takes in what one of those two has written. A text that is cut short adds nothing.
  void merge(const std::string& text);

 private:
  using Table = std::unordered_map<std::string, Known>;

  Table all_, added_;
  std::size_t size_ = 0;
};

}  // namespace jitcheck::solver

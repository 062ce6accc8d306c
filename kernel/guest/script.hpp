// The system calls that the guest is to make, and the record of their results.
#pragma once

#include <cstring>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bpf/case/case.hpp"
#include "bpf/loader/requests.hpp"
#include "kernel/guest/init/steps.h"

namespace jitcheck::guest {

// System calls for the guest to make, with the data that they point to.
class Script {
 public:
  using Step = std::size_t;

  // The guest's address of a copy.
  Word place(const void* bytes, std::size_t size);
  Word place(std::string_view text) { return place(std::string(text).c_str(), text.size() + 1); }
  template <class Item>
  Word place_one(const Item& item) {
    return place(&item, sizeof item);
  }
  template <class Item>
  Word place_all(const std::vector<Item>& items) {
    return place(items.data(), items.size() * sizeof(Item));
  }

  [[nodiscard]] loader::Place placer() {
    return [this](const void* bytes, std::size_t size) { return place(bytes, size); };
  }

  Step add(int action, std::initializer_list<Word> arguments = {}, int when = 0);

  [[nodiscard]] std::string bytes() const;

 private:
  std::string data_ = std::string(sizeof(jitcheck_script), 0);
  std::vector<jitcheck_step> steps_;
};

// What came of them.
class Transcript {
 public:
  explicit Transcript(std::string_view console);

  // Nothing if the step did not run.
  [[nodiscard]] std::optional<std::string> printed(Script::Step step) const;
  // Likewise, as an array.
  template <class Item>
  [[nodiscard]] std::vector<Item> items(Script::Step step) const {
    const std::string bytes = printed(step).value_or("");
    std::vector<Item> all(bytes.size() / sizeof(Item));
    if (!all.empty()) std::memcpy(all.data(), bytes.data(), all.size() * sizeof(Item));
    return all;
  }
  // Zero unless it ran and failed.
  [[nodiscard]] int error_of(Script::Step step) const;
  // The kernel's own lines, from that step on and before the other.
  [[nodiscard]] std::string messages_after(
      Script::Step step, Script::Step end = std::numeric_limits<Script::Step>::max()) const;

 private:
  std::map<Script::Step, std::string> printed_, errors_;
  std::vector<std::pair<Script::Step, std::string>> messages_;
};

}  // namespace jitcheck::guest

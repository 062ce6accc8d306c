// From a place in the source to the addresses of its code.
#pragma once

#include "probe/dwarf/binary.hpp"
#include "probe/dwarf/line_table.hpp"
#include "probe/spot.hpp"
#include "support/error.hpp"

namespace jitcheck::probe {

// One copy of a function's code: the function itself, a clone, or a place where it is inlined.
struct Instance {
  Die die;
  std::vector<Die> callers;  // that it is inlined in, outermost first
  const LineTable* table = nullptr;
  // The addresses at which each line starts. The first is where it is probed.
  std::map<unsigned, std::vector<Word>> starts;

  [[nodiscard]] const Die& outermost() const { return callers.empty() ? die : callers.front(); }
};

struct Function {
  std::string name, file;
  unsigned line = 0;
  unsigned last_line = 0;  // that has code
  std::vector<Instance> instances;

  // Such as "build_insn:12".
  [[nodiscard]] std::string spot_at(unsigned absolute_line) const;
};

struct Site {
  const Function* function = nullptr;
  const Instance* instance = nullptr;
  unsigned line = 0;
  Word address = 0;
};

class FunctionFinder {
 public:
  // With a `mark`, the rows of that column are the starts of lines, and no others.
  explicit FunctionFinder(const Binary& binary, unsigned mark = 0) : binary_(binary), mark_(mark) {}

  [[nodiscard]] const Binary& binary() const { return binary_; }

  // These throw InputError rather than give nothing. Static functions can share a name.
  std::vector<Function> functions_for(const Spot& spot);
  // One for each instance that has the line.
  std::vector<Site> sites_for(const Spot& spot, const std::vector<Function>& functions);

  // The function with code at that address, with only that instance. An inlined one if `deepest`.
  std::optional<Function> function_at(Word address, bool deepest);

 private:
  std::vector<Function> functions_named(std::string_view name);
  std::vector<Function> functions_around(const Spot& spot);
  [[nodiscard]] Word address_of(const Spot& spot) const;
  [[nodiscard]] InputError unknown_function(const std::string& name) const;
  void add_instance(std::vector<Function>& functions, const Die& die,
                    const std::vector<Die>& callers);
  void find_starts(const Function& function, Instance& instance);
  unsigned line_after(const Function& function, const Die& unit);

  const Binary& binary_;
  unsigned mark_;
  std::map<const void*, LineTable> tables_;                          // by unit
  std::map<const void*, std::multimap<unsigned, Die>> definitions_;  // by unit, then by line
};

// "build_insn:12 (line 812), build_insn:14 (line 814)".
std::string nearest_lines(const Function& function, std::vector<unsigned> lines,
                          unsigned requested);

}  // namespace jitcheck::probe

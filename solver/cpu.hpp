// A symbolic machine for the semantics in arm64/.
#pragma once

#include <string>

#include "arm64/machine.hpp"
#include "solver/compilation.hpp"

namespace jitcheck::solver {

// A register's number may be unknown too. Where two numbers may be equal, the path forks.
class RegisterFile {
 public:
  struct Cell {
    Term number;
    Term initial;
    Term value;
  };

  // Files with the same name start with the same unknown values.
  RegisterFile(Path& path, std::string name);

  Term get(Term number) { return cell(number).value; }
  void set(Term number, Term value) { cell(number).value = value; }
  void start_with(Term number, Term value) { cell(number).initial = cell(number).value = value; }
  void forget(Term number) { set(number, path_->fresh("unknown")); }
  void forget_flags();

  Cell& cell(Term number);
  [[nodiscard]] const std::vector<Cell>& cells() const { return cells_; }

  arm64::Flags<Term> flags{false, false, false, false};

 private:
  Path* path_;
  std::string name_;
  std::vector<Cell> cells_;
};

// What the code's memory is, and what it may do there. By default it may do nothing.
class Bus {
 public:
  virtual ~Bus() = default;
  virtual Term load(Term address, arm64::Access access);
  virtual void store(Term address, arm64::Access access, Term value);
  // False if the store fails.
  virtual bool store_exclusive(Term address, arm64::Access access, Term value);
  virtual void barrier(arm64::Barrier /*kind*/) {}
  virtual void end_instruction(Term /*sp_before*/, Term /*sp_after*/) {}
};

// Thrown when a loop comes round to a state that has been covered already.
struct PathCovered : std::exception {};

// A Bus throws it for an access that faults.
struct AccessFaults : std::exception {};

struct Departure {
  Term address;
  arm64::Branch how = arm64::Branch::none;
  bool is_fault = false;  // of the instruction at that address
};

// Runs from word `first` until control leaves the words from `window.start` on, or calls. Without
// `follows_loops`, a jump backwards leaves them too.
Departure run_code(Path& path, RegisterFile& registers, Bus& bus, const Code& code,
                   std::size_t first, Range window, bool has_lse = true, bool follows_loops = true);

// What MRS gives for SP_EL0.
inline Term current_task(Path& path) { return path.variable("task", 64); }

}  // namespace jitcheck::solver

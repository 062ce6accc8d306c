// Marks for line and branch coverage. They go in before any pass has merged or moved lines.
#pragma once

#include <functional>

#include "kernel/hosted/coverage.hpp"

namespace llvm {
class Function;
class Instruction;
class Module;
}  // namespace llvm

namespace jitcheck::host {

// A call of this, with a mark's number, stands for the mark until the JIT is instrumented.
constexpr const char* kReachFunction = "jitcheck_host_reach";

// A comparison whose result is used as a value. It gets a mark for each result, as a branch would.
bool is_marked_comparison(const llvm::Instruction& instruction);

// In the kernel's functions that `is_selected` accepts. Those in other headers get no marks for the
// ways out of branches.
std::vector<CoveragePoint> mark_coverage(
    llvm::Module& module, const std::function<bool(const llvm::Function&)>& is_selected);

// Of those it keeps only the lines.
void flag_points_in_dead_code(std::vector<CoveragePoint>& points, const llvm::Module& module);

}  // namespace jitcheck::host

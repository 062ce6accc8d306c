#include "kernel/hosted/ir/marks.hpp"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <map>
#include <set>

#include "kernel/hosted/compiler.hpp"
#include "kernel/hosted/ir/branches.hpp"
#include "support/format.hpp"

namespace jitcheck::host {
namespace {

class Marker {
 public:
  void mark(llvm::Function& function) {
    source_ = function.getSubprogram();
    if (source_ == nullptr || source_->getFilename().contains(kGlueDirectory)) return;
    branches_.clear();
    for (llvm::BasicBlock* block : llvm::to_vector(llvm::make_pointer_range(function))) {
      mark_lines(*block);
      if (is_jit_source(source_->getFilename())) mark_ways(*block->getTerminator());
    }
    if (is_jit_source(source_->getFilename())) mark_comparisons(function);
  }

  std::vector<CoveragePoint> points;

 private:
  void add_point(unsigned line, std::string way) {
    points.push_back(
        {marks_, source_->getFilename().str(), source_->getName().str(), line, std::move(way)});
  }

  void call_host(llvm::Instruction& before) {
    llvm::IRBuilder<> builder(&before);
    const auto reach = before.getModule()->getOrInsertFunction(kReachFunction, builder.getVoidTy(),
                                                               builder.getInt32Ty());
    builder.CreateCall(reach, {builder.getInt32(marks_++)})->setCannotMerge();
  }

  void mark_lines(llvm::BasicBlock& block) {
    std::map<unsigned, std::set<unsigned>> lines;
    for (const llvm::Instruction& instruction : block) {
      const bool is_code = !instruction.isDebugOrPseudoInst();
      if (is_code && instruction.getDebugLoc() && instruction.getDebugLoc().getLine() != 0)
        lines[instruction.getDebugLoc().getLine()].insert(instruction.getDebugLoc().getCol());
    }
    for (const auto& [line, columns] : lines) {
      add_point(line, "");
      points.back().columns.assign(columns.begin(), columns.end());
    }
    call_host(*block.getFirstInsertionPt());
  }

  void mark_ways(llvm::Instruction& branch) {
    if (branch.getNumSuccessors() < 2 || !branch.getDebugLoc() ||
        !(is_br(branch) || llvm::isa<llvm::SwitchInst>(branch)))
      return;
    const unsigned line = branch.getDebugLoc().getLine();
    const unsigned ordinal = ++branches_[line];
    for (unsigned index = 0; index < branch.getNumSuccessors(); ++index) {
      llvm::BasicBlock* target = branch.getSuccessor(index);
      llvm::BasicBlock* edge =
          llvm::BasicBlock::Create(branch.getContext(), "", branch.getFunction());
      branch.setSuccessor(index, edge);
      target->replacePhiUsesWith(branch.getParent(), edge);
      add_point(line, std::format("test {}: {}", ordinal, name_of_way(branch, index)));
      points.back().columns = {branch.getDebugLoc().getCol()};
      call_host(*llvm::IRBuilder<>(edge).CreateBr(target));
    }
  }

  void mark_comparisons(llvm::Function& function) {
    std::vector<llvm::Instruction*> comparisons;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (is_marked_comparison(instruction)) comparisons.push_back(&instruction);
    }
    for (llvm::Instruction* comparison : comparisons) {
      const llvm::DebugLoc at = comparison->getDebugLoc();
      const unsigned ordinal = ++branches_[at.getLine()];
      llvm::BasicBlock* before = comparison->getParent();
      llvm::BasicBlock* after = before->splitBasicBlock(std::next(comparison->getIterator()));
      before->getTerminator()->eraseFromParent();
      const auto edge_for = [&](const char* truth) {
        llvm::BasicBlock* edge = llvm::BasicBlock::Create(function.getContext(), "", &function);
        add_point(at.getLine(), std::format("test {}: {}", ordinal, truth));
        points.back().columns = {at.getCol()};
        call_host(*llvm::IRBuilder<>(edge).CreateBr(after));
        return edge;
      };
      llvm::BasicBlock* if_true = edge_for("true");
      llvm::IRBuilder<>(before).CreateCondBr(comparison, if_true, edge_for("false"));
    }
  }

  static std::string name_of_way(llvm::Instruction& branch, unsigned index) {
    auto* choice = llvm::dyn_cast<llvm::SwitchInst>(&branch);
    if (choice == nullptr) return index == 0 ? "true" : "false";
    if (index == 0) return "default";
    return std::format("case {:#x}",
                       (choice->case_begin() + (index - 1))->getCaseValue()->getZExtValue());
  }

  const llvm::DISubprogram* source_ = nullptr;
  std::map<unsigned, unsigned> branches_;  // by line
  unsigned marks_ = 0;
};

}  // namespace

bool is_marked_comparison(const llvm::Instruction& instruction) {
  const auto is_branch = [](const llvm::User* user) {
    return llvm::cast<llvm::Instruction>(user)->isTerminator();
  };
  // clang gives this name to a number that is only taken for a truth.
  return llvm::isa<llvm::ICmpInst>(instruction) && !instruction.getName().starts_with("tobool") &&
         instruction.getDebugLoc() && std::ranges::none_of(instruction.users(), is_branch);
}

std::vector<CoveragePoint> mark_coverage(
    llvm::Module& module, const std::function<bool(const llvm::Function&)>& is_selected) {
  Marker marker;
  for (llvm::Function& function : module) {
    if (is_selected(function)) marker.mark(function);
  }
  return std::move(marker.points);
}

void flag_points_in_dead_code(std::vector<CoveragePoint>& points, const llvm::Module& module) {
  const llvm::Function* reach = module.getFunction(kReachFunction);
  if (reach == nullptr) return;
  std::set<std::uint64_t> live;
  for (const llvm::User* call : reach->users()) {
    if (const auto* mark = llvm::dyn_cast<llvm::ConstantInt>(call->getOperand(0)))
      live.insert(mark->getZExtValue());
  }
  for (CoveragePoint& point : points) point.is_dead = !live.contains(point.mark);
  std::erase_if(points,
                [](const CoveragePoint& point) { return point.is_dead && !point.way.empty(); });
}

}  // namespace jitcheck::host

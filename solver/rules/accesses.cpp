// Loads, stores and atomics: rebase/ rules through r10, insn/ rules through any other register, and
// order/ rules.
#include <algorithm>
#include <bit>
#include <cstring>

#include "bpf/case/environment.hpp"
#include "bpf/isa/semantics.hpp"
#include "solver/rules/families.hpp"
#include "solver/rules/instruction.hpp"
#include "solver/rules/watch.hpp"

namespace jitcheck::solver {
namespace {

using bpf::form_named;
using bpf::kFramePointer;
using bpf::Kind;

constexpr Word kWitnessOffset = 16;  // in its region

enum class Family : std::uint8_t { insn, rebase, private_rebase, order };

Shape shape_for(const bpf::Form& form, Family family, Path& path,
                const bpf::TreeFeatures& features) {
  if (family == Family::order || form.space != bpf::Space::plain) return Shape::full();
  Shape shape = Shape::with_any_frame(path, features);
  shape.private_stack = family == Family::private_rebase;
  if (family != Family::insn) shape.pass_any_arguments(path, features);
  return shape;
}

class AccessProof : public InstructionProof {
 public:
  AccessProof(const ProofContext& context, Path& path, const bpf::Form* form, Family family,
              bool lse)
      : InstructionProof(context, path, *form,
                         shape_for(*form, family, path, context.conventions.features)),
        family_(family),
        watch_(path, *form) {
    lse_ = lse;
    tries_subprogram_ = family != Family::order;
    Term& base = form_.kind == Kind::load ? src_ : dst_;
    if (form_.space == bpf::Space::arena) {
      arena_.emplace();
      if (family == Family::insn) place_arena_anywhere();
    }
    if (is_rebased()) base = kFramePointer;
    if (family == Family::insn || form_.space != bpf::Space::plain)
      path.assume(!equal(base, kFramePointer));
  }

  bool check() override {
    if (!compile_and_enter({function_with({slot()})})) {
      path_.require(equal(base(), kFramePointer) && !is_in_frame(), Claim::program_accepted);
      return false;
    }
    try {
      check_access(watch_);
    } catch (const ClaimViolation&) {
      if (family_ != Family::order) throw;
      throw PathCovered();  // by the insn/ or rebase/ rule, which has the same claim
    }
    // The proof of a program has no such claim. As it comes last, a fault that both see breaks the
    // same claim in both.
    if (fault_report_) check_report(*fault_report_);
    if (family_ == Family::order) check_order(watch_);
    return true;
  }

  Witness witness(const ClaimViolation& violation) override {
    Witness found = InstructionProof::witness(violation);
    if (!violation.runs_show_it && family_ == Family::order) found.cases.clear();
    return found;
  }

 private:
  [[nodiscard]] Term base() const { return statement().base(); }
  [[nodiscard]] bool is_rebased() const {
    return family_ == Family::rebase || family_ == Family::private_rebase;
  }
  [[nodiscard]] Term origin() const { return arena_ ? arena_->kernel : 0; }

  void check_report(const FaultReport& report) {
    if (!conventions_.features.has(bpf::kArenaFaultReports) || family_ == Family::order) return;
    path_.require(equal(report.count, arena_ ? 1 : 0), Claim::fault_report_count_correct);
    if (!arena_) return;
    path_.require(equal(report.address, before(base()) + off_),
                  Claim::fault_report_address_correct);
    path_.require(equal(report.is_write, 0) == (form_.kind == Kind::load),
                  Claim::fault_report_direction_correct);
    path_.require(less_unsigned(report.pc - code_[0].image, code_[0].words.size() * 4),
                  Claim::fault_report_pc_correct);
  }

  // Where a case can make such an access, for some offset. They count from origin().
  [[nodiscard]] std::vector<Word> witness_places() const {
    if (watch_.has_faulted) return {(arena_ ? 0 : bpf::kHoles[0].start) + 0x10'0000};
    if (!arena_) return {bpf::region_address(0) + kWitnessOffset};
    return {kWitnessOffset, bpf::arena_pages(0)[1].start + kWitnessOffset};
  }

  [[nodiscard]] Condition is_in_frame() const {
    return between(Term(0) - shape_.depth, off_, Term(0) - form_.size);
  }

  void prefer_replayable() override {
    if (is_rebased()) {
      path_.prefer(is_in_frame());
      path_.prefer(equal(off_ & (form_.size - 1), 0));
    } else if (!code_.empty()) {
      for (const Word place : witness_places())
        path_.prefer(equal(watch_.address - origin(), place));
    }
  }

  void prepare_witness(const Model& model, std::map<unsigned, Word>& values,
                       bpf::Case& test_case) const override {
    const Word content = model(watch_.loaded.value_or(0));
    if (model(base()) != kFramePointer) {
      const auto places = witness_places();
      values[model(base())] =
          (as_signed(model(off_)) > as_signed(kWitnessOffset) ? places.back() : places.front()) -
          model(off_);
      if (is_faithful(model) && !code_.empty())
        values[model(base())] = model(watch_.address - origin()) - model(off_);
      std::memcpy(&test_case.regions[0].bytes[kWitnessOffset], &content, sizeof content);
      if (form_.space == bpf::Space::arena) test_case.arena = test_case.regions[0].bytes;
      return;
    }
    // Through a copy of r10, which leaves the frame's bottom as it is.
    constexpr std::array kStores{"stxb", "stxh", "stxw", "stxdw"};
    auto& code = test_case.programs[0].functions[0].code;
    code.push_back(with_src(form_named("mov64_reg"), 1, kFramePointer));
    code.push_back(with_imm(form_named("lddw"), 2, as_signed(content)));
    code.push_back({&form_named(kStores[std::countr_zero(form_.size)]), 1, 2,
                    static_cast<std::int16_t>(model(off_))});
  }

  [[nodiscard]] bool is_faithful(const Model& model) const override {
    if (form_.kind != Kind::load && model(src_) == kFramePointer) return false;
    if (model(base()) != kFramePointer)
      return code_.empty() ||
             std::ranges::contains(witness_places(), model(watch_.address - origin()));
    return model.holds(is_in_frame()) &&
           (!form_.must_be_aligned() || model(off_) % form_.size == 0);
  }

  Family family_;
  Watch watch_;
};

}  // namespace

void add_access_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features) {
  for (const bpf::Form& form : bpf::all_forms()) {
    if (!form.accesses_memory() || !features.has(form)) continue;
    for (const bool lse : {true, false}) {
      if (!features.has(form, lse) || (!lse && form.kind != Kind::atomic)) continue;
      std::string name = form.name;
      if (form.kind == Kind::atomic) name += lse ? "/lse" : "/llsc";
      const auto add = [&](const std::string& rule, Family family) {
        rules.push_back(make_rule<AccessProof>(rule, &form, family, lse));
      };
      add("insn/" + name, Family::insn);
      if (form.space == bpf::Space::plain) add("rebase/" + name, Family::rebase);
      if (!form.stands_alone() && features.has(bpf::kPrivateStacks))
        add("rebase/" + name + "/private", Family::private_rebase);
      if (form.fetches || form.ordered) add("order/" + name, Family::order);
    }
  }
}

}  // namespace jitcheck::solver

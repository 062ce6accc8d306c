#include "check/own_proofs.hpp"

#include "bpf/case/printer.hpp"
#include "check/corpus.hpp"
#include "check/input.hpp"
#include "check/proofs.hpp"
#include "reports/journal/summary.hpp"
#include "solver/pool.hpp"
#include "solver/programs/program.hpp"
#include "solver/rule_files/hook.hpp"
#include "solver/rule_files/proof.hpp"
#include "support/digest.hpp"
#include "support/format.hpp"
#include "support/process.hpp"
#include "support/progress.hpp"
#include "triage/blame/diagnose.hpp"

namespace jitcheck::check {
namespace {

constexpr const char* kInputsDirectory = "inputs";

// They are read before anything is built, so that a mistake is reported at once.
struct OwnFiles {
  explicit OwnFiles(const Options& options) {
    for (const fs::path& file : find_cases(options.files, ".rule")) {
      const std::string content = read_file(file);
      if (solver::is_rule_file(content) || lower_case(file.extension().string()) == ".rule") {
        rules.push_back(solver::parse_rule_file(file, content));
      } else {
        programs.emplace_back(file, options);
      }
    }
  }

  std::vector<solver::RuleFile> rules;
  std::vector<Input> programs;
};

class OwnProofs {
 public:
  explicit OwnProofs(Run& run) : run_(run), limits_(limits_for(options_)) {}

  void prove_rule_files(const std::vector<solver::RuleFile>& files) {
    if (files.empty()) return;
    const host::Build& build = run_.trees().tree;
    const solver::ProofContext context{
        solver::ir::read_program(build.linked_ir_of(with_rules(build.sources(), files))),
        solver::learn_conventions(run_.oracle()), run_.oracle()};
    std::vector<solver::Rule> rules;
    rules.reserve(files.size());
    for (const solver::RuleFile& file : files)
      rules.push_back(rule_for(file, rules.size(), context, limits_));
    prove(rules, context, [this](solver::RuleResult& result) {
      for (const solver::Refutation& each : result.refutations) {
        std::string origin = each.values;
        if (!each.expected.empty())
          origin += std::format("\nexpected:   {}\nin Unicorn: {}", each.expected, each.actual);
        add_caseless(result.record, each, origin);
      }
    });
  }

  void prove_programs(const std::vector<Input>& inputs) {
    std::map<bpf::KernelOptions, std::vector<solver::Rule>> by_options;
    for (const Input& input : inputs) {
      for (NamedCase& each : input.cases_for(run_)) {
        if (each.test_case.attachments)
          each.reason_to_skip = "it has attachments, which the trampoline/ and poke/ rules are for";
        if (each.reason_to_skip) {
          records_.push_back({.name = each.name,
                              .status = RuleRecord::Status::unknown,
                              .doubt = *each.reason_to_skip});
          continue;
        }
        by_options[run_.trees().tree.options_for(each.test_case.machine.options)].push_back(
            solver::rule_for(each.name, each.test_case));
      }
    }
    for (const auto& [kernel_options, rules] : by_options) {
      const host::Build build(run_.trees().tree.sources(), kernel_options);
      // The workers would each build it.
      if (needs_verifier_) build.prepare_system_call(std::array{kernel_options});
      oracle::Oracle oracle(build, needs_verifier_ ? oracle::Ways::all : oracle::Ways::direct_only);
      prove(rules, solver::context_for(build, oracle),
            [&](solver::RuleResult& result) { add_program_findings(result, kernel_options); });
    }
  }

  Report finish() {
    Report report = run_.finish();
    std::ranges::sort(records_, {}, &RuleRecord::name);
    journal::point_to_findings(records_, report.findings);
    report.findings.insert(report.findings.begin(), caseless_.begin(), caseless_.end());
    if (auto gap = journal::gap_in(records_)) report.gaps.push_back(std::move(*gap));
    // A known bug refutes a program as much as a new one does.
    if (const auto refuted =
            std::ranges::count(records_, RuleRecord::Status::refuted, &RuleRecord::status))
      report.unmet.push_back(std::format("{} of {} refuted", refuted, records_.size()));
    report.rules = std::move(records_);
    return report;
  }

 private:
  void prove(const std::vector<solver::Rule>& rules, const solver::ProofContext& context,
             const std::function<void(solver::RuleResult&)>& add_findings) {
    prove_rules(rules, context, limits_, options_.jobs, [&](solver::RuleResult result) {
      add_findings(result);
      records_.push_back(std::move(result.record));
      show_status(std::format("proving: {} done", records_.size()));
      return !options_.fail_fast || result.refutations.empty();
    });
    clear_status();
  }

  void add_caseless(RuleRecord& record, const solver::Refutation& refutation,
                    const std::string& origin) {
    const std::string& id = record.findings.emplace_back(
        std::format("rule-{:.8}", digest(record.name + refutation.claim.key + refutation.form)));
    const std::string file =
        fs::exists(record.name) ? record.name : record.name.substr(0, record.name.rfind(':'));
    caseless_.push_back(
        {.id = id,
         .kind = FindingKind::rule,
         .message = std::format("{}: it is not always so that {}", record.name, refutation.claim),
         .origin = origin,
         .expected = refutation.expected,
         .actual = refutation.actual,
         .configuration = "options: " + bpf::print_options(run_.trees().tree.options_for({})),
         .replay = std::format("{} prove {} {}", shell_word(program_path().string()),
                               shell_word(file), run_.tree_options()),
         .rule = record.name});
  }

  void add_program_findings(solver::RuleResult& result, const bpf::KernelOptions& kernel_options) {
    std::vector<std::string> remarks;
    for (solver::Refutation& each : result.refutations) {
      remarks.push_back(each.values);
      if (each.test_case && kernel_options != run_.trees().tree.options_for({}))
        each.test_case->machine.options = kernel_options;
      const auto failure = each.test_case ? examine(run_.oracle(), *each.test_case) : std::nullopt;
      if (each.test_case && failure) {
        result.record.findings.push_back(run_.store().add(*each.test_case, *failure));
      } else {
        add_caseless(result.record, each, each.values);
      }
    }
    for (const bpf::Case& each : result.examples) {
      const std::string text = print_case(each);
      const fs::path file = run_.out() / kInputsDirectory / std::format("{:.8}.case", digest(text));
      write_file(file, text);
      remarks.push_back(
          std::format("{} has the program with an input on which it goes wrong", file.string()));
    }
    if (!remarks.empty()) result.record.remark = join(remarks, "\n");
  }

  Run& run_;
  const Options& options_ = run_.options();
  solver::ProofLimits limits_;
  bool needs_verifier_ = run_.oracle().has_verifier();
  std::vector<RuleRecord> records_;
  std::vector<FindingRecord> caseless_;
};

}  // namespace

Report prove_files(const Options& options) {
  if (options.list || !options.rules.empty() || options.shard.count != 1)
    throw InputError(
        "--list, --rule and --shard are for the built-in rules, and cannot go with a file");
  const OwnFiles files(options);
  const bool needs_verifier = std::ranges::any_of(files.programs, &Input::asks_for_verifier);
  Run run(options, Journaling::off, needs_verifier ? oracle::Ways::all : oracle::Ways::direct_only);
  OwnProofs proofs(run);
  proofs.prove_rule_files(files.rules);
  proofs.prove_programs(files.programs);
  return proofs.finish();
}

}  // namespace jitcheck::check

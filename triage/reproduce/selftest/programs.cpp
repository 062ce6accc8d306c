#include "triage/reproduce/selftest/programs.hpp"

#include "bpf/case/context.hpp"
#include "bpf/case/stack_arguments.hpp"
#include "bpf/isa/builtins.hpp"
#include "bpf/loader/test_functions.hpp"
#include "support/format.hpp"
#include "support/text.hpp"
#include "triage/reproduce/selftest/assembly.hpp"
#include "triage_reproduce_templates.hpp"

namespace jitcheck::reproducers {
namespace {

class ProgramsPrinter {
 public:
  explicit ProgramsPrinter(const Reproducer& reproducer) : reproducer_(reproducer) {}

  std::string print() && {
    for (std::uint32_t region = 0; region < case_.regions.size(); ++region) add_region(region);
    for (const bpf::ProgramArray& array : case_.arrays) add_array(array);
    if (case_.uses_arena()) add_arena();
    if (!preparation_.empty()) add_preparation();
    add_kfuncs();
    for_each_function(case_, [&](const bpf::Function& function, bpf::Location at) {
      if (!loader::is_default_exception_callback(function)) add_function(function, at);
    });
    std::string text = std::format("\n{}{}{}", declarations_, data_, functions_);
    // A skeleton would lack the programs, so a test with a runner has no dummy.
    if (!compiler_features_.empty() && !needs_module(case_))
      text = std::format("\n#if defined({})\n{}{}", join(compiler_features_, ") && defined("), text,
                         kDummyTest);
    return kProgramsHeaders + text + kProgramsLicense;
  }

 private:
  // Older kernels let only a program that may sleep give an arena its pages.
  [[nodiscard]] std::string section() const {
    switch (case_.machine.program_type) {
      case bpf::ProgramType::socket_filter: return "socket";
      case bpf::ProgramType::sched_cls: return "tc";
      case bpf::ProgramType::xdp: return "xdp";
      case bpf::ProgramType::fentry: return std::format("fentry/{}", loader::kTracedFunctionName);
      case bpf::ProgramType::fexit: return std::format("fexit/{}", loader::kTracedFunctionName);
      default: break;
    }
    if (case_.uses_arena() && case_.arrays.empty() && !needs_module(case_)) return "syscall";
    return case_.uses_arena() || !kfunc_uses_.empty() || case_.machine.has_cap_bpf ? "tc"
                                                                                   : "socket";
  }

  void add_region(std::uint32_t index) {
    const bpf::Region& region = case_.regions[index];
    if (!has_instruction(case_, [&](const bpf::Instruction& each) {
          return each.kind() == bpf::Kind::load_region && each.target == index;
        }))
      return;
    const bool is_per_cpu = case_.machine.per_cpu_regions && region.name != kResultRegion;
    if (!region.map) {
      data_ += std::format("\n__u8 {}[{}] SEC(\"{}\") __attribute__((aligned(8))) = {{\n{}}};\n",
                           region_name(region), round_up(region.bytes.size() + 1, 8),
                           is_per_cpu ? ".percpu" : ".data", c_bytes(region.bytes));
      return;
    }
    data_ += fill_template(kMapDefinition, {{"TYPE_PREFIX", is_per_cpu ? "PERCPU_" : ""},
                                            {"ENTRY_COUNT", region.map->entries},
                                            {"VALUE_SIZE", region.map->value_size},
                                            {"NAME", region_name(region)},
                                            {"CONTENT", c_bytes(region.bytes)}});
    preparation_ += std::format(
        "\tfor (__u32 i = 0; i < {0}; i++) {{\n\t\t__u32 key = i;\n\n"
        "\t\tbpf_map_update_elem(&{1}, &key, first_{1} + i * {2}, BPF_ANY);\n\t}}\n",
        region.map->entries, region_name(region), region.map->value_size);
  }

  void add_array(const bpf::ProgramArray& array) {
    std::string values;
    for (const auto& [slot, program] : array.programs)
      values += std::format("\t\t[{}] = (void *)&{},\n", slot,
                            function_name(case_, {static_cast<std::uint16_t>(program)}));
    data_ += fill_template(kProgramArrayDefinition,
                           {{"ENTRY_COUNT", array.size}, {"NAME", array.name}, {"VALUES", values}});
  }

  void add_arena() {
    compiler_features_.insert("__BPF_FEATURE_ADDR_SPACE_CAST");
    data_ += fill_template(kArenaDefinition,
                           {{"START", std::format("{:#x}", loader::kUserArena)},
                            {"PAGE_COUNT", std::format("{:#x}", bpf::kArenaSize / bpf::kPageSize)},
                            {"PAGE_SIZE", bpf::kPageSize},
                            {"CONTENT_SIZE", std::max<std::size_t>(case_.arena.size(), 1)},
                            {"CONTENT", c_bytes(case_.arena)}});
    preparation_ += "\tadd_page(0);\n\tadd_page(ARENA_PAGES - 1);\n";
  }

  // A tail call may come back to the first program, which must then leave all as it is.
  void add_preparation() {
    if (case_.machine.unprivileged && !case_.machine.has_cap_bpf)
      throw Inexpressible(
          "a loader with no capabilities cannot call the function that fills its maps");
    data_ += std::format(
        "\nstatic __noinline __used int prepare(void)\n{{\n\tstatic volatile int calls;\n\n"
        "\tif (calls++)\n\t\treturn 0;\n{}\treturn 0;\n}}\n",
        preparation_);
  }

  void add_kfunc(const std::string& name, const std::string& declarator, std::size_t arguments) {
    declarations_ += std::format("extern {} __ksym;\n", declarator);
    kfunc_uses_ += std::format("\t{}({});\n", name, join(std::vector(arguments, 0), ", "));
  }

  void add_kfuncs() {
    using bpf::Builtin;
    const std::map<Builtin, const char*> declarators{
        {Builtin::rdonly_cast, "void *bpf_rdonly_cast(const void *obj, __u32 btf_id)"},
        {Builtin::iter_num_new,
         "int bpf_iter_num_new(struct bpf_iter_num *it, int start, int end)"},
        {Builtin::iter_num_next, "int *bpf_iter_num_next(struct bpf_iter_num *it)"},
        {Builtin::iter_num_destroy, "void bpf_iter_num_destroy(struct bpf_iter_num *it)"}};
    for (const auto& [builtin, declarator] : declarators) {
      const bpf::Instruction call = call_of(builtin);
      if (has_instruction(case_, [&](const bpf::Instruction& each) { return each == call; }))
        add_kfunc(builtin_of(*call.form).name, declarator, split(declarator, ',').size());
    }
    if (has_instruction(case_, [](const bpf::Instruction& each) {
          return each.kind() == bpf::Kind::throw_call;
        }))
      add_kfunc("bpf_throw", "void bpf_throw(__u64 cookie)", 1);
    for (const bpf::Prototype& prototype : kfuncs_called_by(case_)) {
      const std::string name = loader::kfunc_name(prototype);
      add_kfunc(name, loader::declarator(name, prototype), prototype.arguments.size());
    }
    if (!kfunc_uses_.empty())
      data_ += std::format(
          "\n/* A kfunc that only assembly calls would get no BTF. */\nvoid "
          "__kfunc_btf_root(void)\n{{\n{}}}\n",
          kfunc_uses_);
  }

  [[nodiscard]] std::string expectation_tags() const {
    const auto result = static_cast<std::int32_t>(reproducer_.result);
    std::string tags = std::format("__description(\"jitcheck: {}\")\n__success __retval({})\n",
                                   case_.programs[0].name, result);
    if (case_.machine.unprivileged)
      tags +=
          std::format("__success_unpriv __retval_unpriv({})\n{}", result,
                      case_.machine.has_cap_bpf ? "__caps_unpriv(CAP_BPF | CAP_NET_ADMIN)\n" : "");
    if (case_.machine.random_upper_halves) tags += "__flag(BPF_F_TEST_RND_HI32)\n";
    const auto report =
        expectations_of(case_, reproducer_.features).value_or(Expectations{}).fault_report;
    if (report && report->first == 0) tags += std::format("__stderr(\"{}\")\n", report->second);
    return tags;
  }

  [[nodiscard]] std::string program_tags(bpf::Location at) const {
    std::string tags = std::format("SEC(\"{}\")\n", section());
    const bpf::Program& program = case_.programs[at.program];
    if (const auto callback = program.exception_callback();
        callback && !loader::is_default_exception_callback(program.functions[*callback]))
      tags +=
          std::format("__attribute__((btf_decl_tag(\"exception_callback:{}\")))\n",
                      function_name(case_, {at.program, static_cast<std::uint16_t>(*callback)}));
    if (needs_module(case_)) return tags;
    if (at.program == 0) return tags + expectation_tags();
    return tags +
           (case_.machine.unprivileged ? "__auxiliary __auxiliary_unpriv\n" : "__auxiliary\n");
  }

  void add_function(const bpf::Function& function, bpf::Location at) {
    const std::string name = function_name(case_, at);
    const bpf::StackArguments arguments =
        count_stack_arguments(case_, case_.programs[at.program])[at.function];
    if (arguments.most() != 0) compiler_features_.insert("__BPF_FEATURE_STACK_ARGUMENT");
    std::vector<std::string> parameters;
    if (function.is_exception_callback) parameters.emplace_back("__u64 cookie");
    while (arguments.incoming != 0 &&
           parameters.size() < bpf::kRegisterArguments + arguments.incoming)
      parameters.push_back(std::format("long a{}", parameters.size()));
    const AssemblySetting setting{at.function == 0 ? section() : ".text", parameters.empty(),
                                  at == bpf::Location{} && !preparation_.empty()};
    const std::string declarator = setting.is_naked
                                       ? std::format("int {}(void)", name)
                                       : std::format("long {}({})", name, join(parameters, ", "));
    const char* linkage = at.function == 0 || function.is_exception_callback ? "" : "static ";
    declarations_ += std::format("{}{};\n", linkage, declarator);
    functions_ += std::format(
        "\n{}{}{}\n{}",
        at.function == 0 ? program_tags(at) : std::format("{}__noinline __used ", linkage),
        setting.is_naked ? "__naked " : "", declarator, print_body(case_, at, setting));
  }

  const Reproducer& reproducer_;
  const bpf::Case& case_ = reproducer_.test_case;
  std::string declarations_, data_, functions_;
  std::string preparation_;  // statements that fill the maps
  std::string kfunc_uses_;
  std::set<std::string> compiler_features_;
};

}  // namespace

std::string print_programs(const Reproducer& reproducer) {
  return ProgramsPrinter(reproducer).print();
}

}  // namespace jitcheck::reproducers

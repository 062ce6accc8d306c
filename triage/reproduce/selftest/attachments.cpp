#include "triage/reproduce/selftest/attachments.hpp"

#include "bpf/case/attachments/text.hpp"
#include "bpf/loader/attachments/functions.hpp"
#include "bpf/loader/attachments/programs.hpp"
#include "support/format.hpp"
#include "support/text.hpp"
#include "triage/reproduce/call_plan.hpp"
#include "triage/reproduce/selftest/programs.hpp"
#include "triage/reproduce/selftest/runner.hpp"
#include "triage_reproduce_templates.hpp"

namespace jitcheck::reproducers {
namespace {

using Seen = loader::Record::Seen;
using Target = bpf::Attachments::Target;

// What a program in C reports. The compiler decides what a caller keeps in its registers.
std::vector<ExpectedEntry> entries_in_c(CallPlan plan) {
  for (ExpectedEntry& entry : plan.entries) {
    std::erase_if(entry.words, [](const oracle::Expectation& each) {
      return Range{offsetof(Seen, kept), sizeof(Seen::kept)}.holds(each.field);
    });
  }
  return std::move(plan.entries);
}

std::string link_name(const bpf::Link& link) { return "link_" + link.name; }

// The context is the one pointer that a BPF function can have.
std::string bpf_declarator(const std::string& name, const bpf::Signature& signature) {
  return std::format("{} {}({})", loader::spelling_in_c(*signature.result), name,
                     replace_all(parameters_in_c(signature), "void *", "struct __sk_buff *"));
}

std::string statement_for(std::size_t index, std::size_t field, const bpf::Link& link,
                          std::uint32_t number, const bpf::Signature& signature) {
  const auto set = [&](const std::string& value) {
    return std::format("\tseen[{}] = {};\n", index, value);
  };
  const auto word_of = [&](std::size_t start) { return (field - start) / sizeof(Word); };
  if (field < offsetof(Seen, result))
    return set(format_at_runtime(link.kind == bpf::Link::Kind::freplace ? "(__u64)a{}" : "ctx[{}]",
                                 word_of(offsetof(Seen, arguments))));
  switch (field) {
    case offsetof(Seen, result): return set(std::format("ctx[{}]", signature.words()));
    case offsetof(Seen, helper_result):
      return std::format("\tbpf_get_func_ret(ctx, &seen[{}]);\n", index);
    case offsetof(Seen, count): return set("bpf_get_func_arg_cnt(ctx)");
    case offsetof(Seen, address):
      return set(std::format("bpf_get_func_ip(ctx) - (__u64)&{}", kSelftestTarget));
    case offsetof(Seen, is_return): return set("bpf_session_is_return(ctx)");
    case offsetof(Seen, cookie): return set("bpf_get_attach_cookie(ctx)");
    case offsetof(Seen, session_cookie):
      return set("*bpf_session_cookie(ctx)") + std::format("\t*bpf_session_cookie(ctx) = {:#x};\n",
                                                           loader::session_cookie_of(number));
    default:
      return std::format("\tbpf_get_func_arg(ctx, {}, &seen[{}]);\n",
                         word_of(offsetof(Seen, helper_arguments)), index);
  }
}

std::string section_of(const bpf::Link& link, const bpf::Attachments& attachments) {
  return std::format(
      "?{}{}{}", bpf::Link::kKindNames[static_cast<std::size_t>(link.kind)],
      link.is_sleepable ? ".s" : "",
      attachments.target == Target::function ? std::format("/{}", kSelftestTarget) : "");
}

std::string print_link(const Reproducer& reproducer, std::uint32_t number) {
  constexpr std::size_t kWordsOfPrivateStack = 10;
  const bpf::Attachments& all = reproducer.test_case.attachments.value();
  const bpf::Link& link = all.links[number];
  const auto words =
      plan_call(reproducer.test_case, {}, {number}, reproducer.features).entries[0].words;
  std::string statements;
  for (std::size_t index = 0; index < words.size(); ++index)
    statements += statement_for(index + 1, words[index].field, link, number, all.signature);
  const bool decides = link.replaces() || link.kind == bpf::Link::Kind::fmod_ret;
  const std::string report =
      std::format("jitcheck_report(seen, {} * sizeof(__u64))", words.size() + 1);
  std::string text = std::format(
      "\nSEC(\"{}\")\n{}\n{{\n\t__u64 seen[{}] = {{ {} }};\n\n{}\t{};\n}}\n", section_of(link, all),
      link.kind == bpf::Link::Kind::freplace ? bpf_declarator(link_name(link), all.signature)
                                             : std::format("long {}(__u64 *ctx)", link_name(link)),
      std::max(words.size() + 1, link.has_stack ? kWordsOfPrivateStack : 0), number, statements,
      decides ? "return " + report : report + ";\n\treturn 0");
  if (link.kind == bpf::Link::Kind::struct_ops)
    text += std::format(
        "\nSEC(\"?.struct_ops.link\")\nstruct {0} {1}_ops = {{\n\t.member0 = (void *){1},\n}};\n",
        loader::kOperationsStruct, link_name(link));
  return text;
}

std::string print_bpf_target(const bpf::Attachments& all) {
  const bool is_subprogram = all.target == Target::subprogram;
  std::string seen = "JITCHECK_ORIGINAL";
  std::vector<std::string> passed;
  for (const bpf::ValueType* type : all.signature.arguments) {
    seen += std::format(", (__u64)a{}", passed.size());
    passed.push_back(type->kind == bpf::ValueType::Kind::pointer
                         ? "skb"
                         : std::format("request.arguments[{}]", passed.size()));
  }
  // Only a global function can be replaced, and only a static one can have stack arguments.
  const char* linkage =
      passed.size() > bpf::kRegisterArguments ? "static __noinline __used " : "__noinline ";
  std::string text = std::format(
      "{}{}\n{}{}\n{{\n\t__u64 seen[] = {{ {} }};\n\n\tjitcheck_report(seen, "
      "sizeof(seen));\n{}\treturn request.result[0];\n}}\n",
      kTargetState, all.has_tail_calls ? kChain : "", is_subprogram ? linkage : "SEC(\"?tc\")\n",
      bpf_declarator(kSelftestTarget, all.signature), seen,
      all.has_tail_calls ? "\tbpf_tail_call(a0, &programs, 0);\n" : "");
  if (!is_subprogram) return text;
  const unsigned first = loader::first_tail_calls(all);
  return text +
         std::format(
             "\nSEC(\"?tc\")\nint caller(struct __sk_buff *skb)\n{{\n\t__u64 seen[2] = {{ "
             "JITCHECK_CALLING_PROGRAM }};\n\n"
             "{}\tseen[1] = {}({});\n\tjitcheck_report(seen, sizeof(seen));\n\treturn 0;\n}}\n",
             first != 0 ? fill_template(kFirstTailCalls, {{"COUNT", first}}) : "", kSelftestTarget,
             join(passed, ", "));
}

std::string print_attaching(const bpf::Attachments& all) {
  if (all.target == Target::struct_ops)
    return fill_template(
        kAttaching,
        {{"SET_TARGET",
          "\tchar ops_name[64];\n\n\tsnprintf(ops_name, sizeof(ops_name), \"%s_ops\", name);\n"
          "\tbpf_map__set_autocreate(bpf_object__find_map_by_name(made->skel->obj, ops_name), "
          "true);\n"},
         {"ATTACH",
          "bpf_map__attach_struct_ops(bpf_object__find_map_by_name(made->skel->obj, ops_name))"}});
  return fill_template(
      kAttaching,
      {{"SET_TARGET", all.targets_bpf()
                          ? std::format("\tif (!ASSERT_OK(bpf_program__set_attach_target(prog, "
                                        "target, \"{}\"), \"target\"))\n\t\treturn false;\n",
                                        kSelftestTarget)
                          : ""},
       {"ATTACH",
        "bpf_program__attach_trace_opts(prog, &(struct bpf_trace_opts){\n\t\t.sz = "
        "sizeof(struct bpf_trace_opts),\n\t\t.cookie = cookie,\n\t})"}});
}

std::string print_loading_of_target(const bpf::Attachments& all) {
  if (!all.targets_bpf()) return "";
  const char* program = all.target == Target::subprogram ? "caller" : kSelftestTarget;
  std::string text = fill_template(
      kLoadingTarget,
      {{"PROGRAM", program},
       {"PREPARE",
        all.has_tail_calls ? "\tbpf_program__set_autoload(skel->progs.chain, true);\n" : ""}});
  const auto put_in_array = [&](unsigned slot, const char* name) {
    text += std::format(
        "\tbpf_map_update_elem(bpf_map__fd(skel->maps.programs), &(int){{ {} }},\n\t\t\t    "
        "&(int){{ bpf_program__fd(skel->progs.{}) }}, BPF_ANY);\n",
        slot, name);
  };
  if (all.has_tail_calls) put_in_array(loader::kChainSlot, "chain");
  if (loader::first_tail_calls(all) != 0) put_in_array(loader::kTargetSlot, program);
  return text;
}

class StepPrinter {
 public:
  explicit StepPrinter(const Reproducer& reproducer) : reproducer_(reproducer) {}

  std::string print() && {
    for (std::size_t index = 0; index < all_.steps.size(); ++index) add_step(index);
    return print_attaching(all_) + data_ +
           fill_template(kRunOfSteps, {{"LINK_COUNT", std::max<std::size_t>(all_.links.size(), 1)},
                                       {"STEPS", statements_}});
  }

 private:
  void add_step(std::size_t index) {
    using Type = bpf::AttachmentStep::Type;
    const bpf::AttachmentStep& step = all_.steps[index];
    if (step.type == Type::attach)
      statements_ +=
          std::format("\tif (!attach(&links[{}], \"{}\", {:#x}, target))\n\t\tgoto out;\n",
                      step.link, link_name(all_.links[step.link]), all_.links[step.link].cookie);
    if (step.type == Type::detach) statements_ += std::format("\tdetach(&links[{}]);\n", step.link);
    if (step.type == Type::call) add_call(step, index);
    if (step.type == Type::resume) {
      data_ += std::format("\nstatic struct jitcheck_request resume{} = {{ JITCHECK_RESUME }};\n",
                           index);
      statements_ += std::format("\tSEND(resume{});\n{}", index, check_of_last_call_);
    }
  }

  void add_call(const bpf::AttachmentStep& call, std::size_t index) {
    const oracle::RunOrder order =
        oracle::expected_order(all_, attached_before(all_, index), call, {}, {});
    const CallPlan plan = plan_call(reproducer_.test_case, call, order, reproducer_.features);
    std::vector<ExpectedEntry> entries = entries_in_c(plan);
    // Which programs run after a pause depends on how the kernel has changed the links.
    if (const auto paused = std::ranges::find(entries, call.pause, &ExpectedEntry::reporter);
        paused != entries.end())
      entries.erase(paused + 1, entries.end());
    data_ += print_request(std::format("call{}", index), plan.request) +
             print_entries(std::format("entries{}", index), entries);
    if (all_.targets_bpf())
      statements_ +=
          std::format("\tcall{0}.program = target;\n\tskel->bss->request = call{0};\n{1}", index,
                      all_.has_tail_calls ? "\tskel->bss->tail_calls = 0;\n" : "");
    statements_ += std::format("\tif (!SEND(call{}))\n\t\tgoto out;\n", index);
    check_of_last_call_ = std::format("\tCHECK_LOG(entries{});\n", index);
    if (!call.pause) statements_ += check_of_last_call_;
  }

  const Reproducer& reproducer_;
  const bpf::Attachments& all_ = reproducer_.test_case.attachments.value();
  std::string data_, statements_ = print_loading_of_target(all_), check_of_last_call_;
};

}  // namespace

std::string print_attached_programs(const Reproducer& reproducer) {
  const bpf::Attachments& all = reproducer.test_case.attachments.value();
  std::string text = std::format(
      "{}#include \"../test_kmods/bpf_test_jitcheck.h\"\n\nextern __u64 jitcheck_report(void "
      "*seen, __u32 seen__sz) __ksym;\n",
      kProgramsHeaders);
  if (all.has(bpf::Link::Kind::fsession))
    text +=
        "extern _Bool bpf_session_is_return(void *ctx) __ksym;\nextern __u64 "
        "*bpf_session_cookie(void *ctx) __ksym;\n";
  if (all.target == Target::function && std::ranges::any_of(all.links, &bpf::Link::asks_address))
    text += std::format("extern const void {} __ksym;\n", kSelftestTarget);
  if (all.target == Target::struct_ops) text += "\n" + operations_struct({all.signature});
  if (all.targets_bpf()) text += print_bpf_target(all);
  for (std::uint32_t link = 0; link < all.links.size(); ++link)
    text += print_link(reproducer, link);
  return text + kProgramsLicense;
}

std::string print_run_of_steps(const Reproducer& reproducer) {
  return StepPrinter(reproducer).print();
}

}  // namespace jitcheck::reproducers

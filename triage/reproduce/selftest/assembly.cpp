#include "triage/reproduce/selftest/assembly.hpp"

#include <bit>
#include <set>

#include "bpf/case/environment.hpp"
#include "bpf/case/printer.hpp"
#include "bpf/isa/builtins.hpp"
#include "bpf/isa/encoding.hpp"
#include "bpf/loader/test_functions.hpp"
#include "bpf/reference/lowering.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::reproducers {
namespace {

const char* helper_name(std::int64_t id) {
  switch (id) {
    case bpf::kGetSmpProcessorId: return "bpf_get_smp_processor_id";
    case bpf::kLoopId: return "bpf_loop";
    default: return "bpf_get_numa_node_id";
  }
}

class Assembly {
 public:
  Assembly(const bpf::Case& test_case, bpf::Location at, const AssemblySetting& setting)
      : case_(test_case), at_(at), setting_(setting) {
    for (const bpf::Instruction& each : code_) {
      if (each.form->names_instruction()) labels_.insert(each.target);
      if (each.kind() == bpf::Kind::load_label) table_.insert(each.target);
    }
  }

  std::string print() && {
    put_start();
    const auto last_exit =
        std::ranges::find(code_.rbegin(), code_.rend(), bpf::Kind::exit, &bpf::Instruction::kind);
    const bool leaves_to_c = !setting_.is_naked && last_exit != code_.rend();
    for (std::uint32_t index = 0; index < code_.size();) {
      if (labels_.contains(index)) text_ += std::format("\"{}:\"\n", label(index));
      if (!leaves_to_c || &code_[index] != &*last_exit) {
        index += put_run(index);
      } else if (++index != code_.size()) {
        put("goto out_%=");
        has_way_out_ = true;
      }
    }
    if (has_way_out_) text_ += "\"out_%=:\"\n";
    const std::string operands =
        std::format(":{}{}", operands_.empty() ? "" : " ", join(operands_, ",\n\t  "));
    if (setting_.is_naked)
      return std::format("{{\n\tasm volatile (\n{}\t:\n\t{}\n\t: __clobber_all);\n}}\n", text_,
                         operands);
    return std::format(
        "{{\n\tregister long result asm(\"r0\");\n\n\tasm volatile (\n{}\t: \"=r\"(result)\n\t{}\n"
        "\t: \"memory\");\n\treturn result;\n}}\n",
        text_, operands);
  }

 private:
  static std::string label(std::uint32_t index) { return std::format("l{}_%=", index); }

  void put(std::string_view line, std::string_view comment = "") {
    text_ += comment.empty() ? std::format("\t\"{};\"\n", line)
                             : std::format("\t\"{};\" /* {} */\n", line, comment);
  }

  std::string operand(const char* macro, const std::string& name) {
    operands_.insert(std::format("{}({})", macro, name));
    return std::format("%[{}]", name);
  }

  void put_address(bpf::Register dst, const std::string& name, std::int64_t offset = 0) {
    put(std::format("r{} = {}{} ll", dst, operand("__imm_addr", name),
                    offset != 0 ? std::format(" + {}", offset) : ""));
  }

  void put_start() {
    if (!table_.empty()) {
      put(R"(.pushsection .jumptables,\"\",@progbits)");
      text_ += "\"jt_%=:\"\n";
      for (const std::uint32_t index : table_)
        put(std::format(".quad {} - {}", label(index), setting_.section));
      put(std::format(".size jt_%=, {}", 8 * table_.size()));
      put(".global jt_%=");
      put(".popsection");
    }
    if (setting_.calls_prepare) {
      for (const char* line : {"r6 = r1", "call prepare", "r1 = r6"}) put(line);
    }
    // The verifier gives a program the arena that it names.
    if (at_.function == 0 && case_.uses_arena(case_.programs[at_.program])) put_address(0, "arena");
  }

  // Returns how many instructions it has put.
  std::uint32_t put_run(std::uint32_t first) {
    constexpr std::uint32_t kShortestRun = 8;
    std::uint32_t end = first + 1;
    while (end < code_.size() && code_[end] == code_[first] && !labels_.contains(end)) ++end;
    const bool is_run = end - first >= kShortestRun && code_[first].kind() != bpf::Kind::exit;
    if (is_run) put(std::format(".rept {}", end - first));
    put_instruction(code_[first]);
    if (is_run) put(".endr");
    return is_run ? end - first : 1;
  }

  void put_call(const bpf::Instruction& call) {
    if (call.kind() == bpf::Kind::builtin_call) {
      const bpf::BuiltinFunction& function = builtin_of(*call.form);
      if (function.builtin == bpf::Builtin::rdonly_cast) put("r2 = 0", "to void");
      return put("call " + operand("__imm", function.name));
    }
    const bpf::Prototype* prototype = case_.prototype_of(call);
    put("call " + operand("__imm", prototype != nullptr ? loader::kfunc_name(*prototype)
                                                        : helper_name(call.imm)));
    if (prototype == nullptr) return;
    for (const bpf::Instruction& each : extension_of_result(*prototype)) put_instruction(each);
  }

  void put_label_load(const bpf::Instruction& load) {
    put(std::format("r{} = jt_%= ll", load.dst));
    if (const auto entry = std::distance(table_.begin(), table_.find(load.target)); entry != 0)
      put(std::format("r{} += {}", load.dst, 8 * entry));
    put(std::format("r{0} = *(u64 *)(r{0} + 0)", load.dst));
  }

  void put_instruction(const bpf::Instruction& each) {
    const std::string callee =
        function_name(case_, {at_.program, static_cast<std::uint16_t>(each.target)});
    switch (each.kind()) {
      case bpf::Kind::tail_call: return put("call " + operand("__imm", "bpf_tail_call"));
      case bpf::Kind::throw_call: return put("call " + operand("__imm", "bpf_throw"));
      case bpf::Kind::helper_call:
      case bpf::Kind::builtin_call: return put_call(each);
      case bpf::Kind::local_call: return put("call " + callee);
      case bpf::Kind::load_function: return put_address(each.dst, callee);
      case bpf::Kind::load_array:
        return put_address(each.dst, "map_" + case_.arrays[each.target].name);
      case bpf::Kind::load_region:
        return put_address(each.dst, region_name(case_.regions[each.target]), each.imm);
      case bpf::Kind::load_label: return put_label_load(each);
      case bpf::Kind::may_goto:
        return put(std::format(".short {:#x}; .long (({} - . - 6) / 8) & 0xffff; .short 0",
                               each.form->opcode, label(each.target)),
                   std::format("may_goto l{}", each.target));
      default: put_plain(each);
    }
  }

  void put_plain(bpf::Instruction each) {
    if (each.form->space != bpf::Space::plain || each.form->accesses_context())
      each.form = &plain_form_of(*each.form);
    const bpf::Form& form = *each.form;
    // Assemblers differ in which of these they know, and in how they spell them.
    if (form.must_be_aligned() || form.moves_argument() || form.kind == bpf::Kind::cast ||
        form.kind == bpf::Kind::indirect_jump) {
      std::vector<bpf::Slot> slots;
      encode({each}, slots);
      return put(std::format(".8byte {:#018x}", std::bit_cast<Word>(slots[0])),
                 spell(each, form.spellings[0], ""));
    }
    std::string spelling = replace_all(form.spellings[0], "%", "%%");
    if (form.kind == bpf::Kind::branch) spelling = replace_all(spelling, "{x}", "{i}");
    put(spell(each, spelling, label(each.target)));
  }

  const bpf::Case& case_;
  bpf::Location at_;
  const AssemblySetting& setting_;
  const std::vector<bpf::Instruction>& code_ =
      case_.programs[at_.program].functions[at_.function].code;
  std::set<std::uint32_t> labels_, table_;
  std::set<std::string> operands_;
  std::string text_;
  bool has_way_out_ = false;
};

}  // namespace

std::string function_name(const bpf::Case& test_case, bpf::Location at) {
  const std::string& program = test_case.programs[at.program].name;
  return at.function == 0 ? "test_" + program : std::format("sub{}_{}", at.function, program);
}

std::string region_name(const bpf::Region& region) {
  return (region.map ? "values_" : "data_") + region.name;
}

std::string print_body(const bpf::Case& test_case, bpf::Location at,
                       const AssemblySetting& setting) {
  return Assembly(test_case, at, setting).print();
}

}  // namespace jitcheck::reproducers

#include "check/change/contracts.hpp"

#include <algorithm>
#include <array>

#include "check/change/compiled_code.hpp"
#include "kernel/hosted/compiler.hpp"
#include "kernel/hosted/ir/rewrites.hpp"
#include "kernel/hosted/syscall/runtime.hpp"
#include "support/text.hpp"

namespace jitcheck::change {
namespace {

// The glue fills these from a case or from the emulator as a whole, and not field by field.
constexpr std::array<std::string_view, 3> kCopiedStructs{"bpf_insn", "pt_regs", "user_pt_regs"};

std::string struct_of(const std::string& field) { return field.substr(0, field.find('.')); }

// Whether a call reaches a stub that leaves something out, perhaps through a header's inline
// function.
bool is_rough_stand_in(const std::string& name, const JitCode& code, Names& seen) {
  if (!seen.insert(name).second) return false;
  const auto stub = code.glue.by_name.find(std::string(host::kStubPrefix) + name);
  if (stub != code.glue.by_name.end()) return stub->second.section != "jitcheck_exact";
  if (code.kernel_glue.by_name.contains(std::string(host::kStubPrefix) + name) ||
      (!code.kernel.by_name.contains(name) && host::is_idle_service(name)))
    return true;
  const auto found = code.kernel.by_name.find(name);
  return found != code.kernel.by_name.end() && !host::is_jit_source(found->second.file) &&
         std::ranges::any_of(found->second.references, [&](const std::string& callee) {
           return is_rough_stand_in(callee, code, seen);
         });
}

// As pairs of callee and arguments. Which function makes a call does not matter.
std::multiset<std::pair<std::string, std::string>> stand_in_uses(const JitCode& code) {
  std::multiset<std::pair<std::string, std::string>> uses;
  for (const auto& [name, symbol] : code.kernel.by_name) {
    if (!code.hosted.contains(name) || !host::is_jit_source(symbol.file)) continue;
    for (const Statement& statement : symbol.statements) {
      if (Names seen; is_rough_stand_in(statement.callee, code, seen))
        uses.emplace(statement.callee, statement.use);
    }
  }
  return uses;
}

struct FieldUse {
  Names read, written;

  void add(const Symbol& symbol) {
    for (const Statement& statement : symbol.statements) {
      read.insert(statement.fields_read.begin(), statement.fields_read.end());
      written.insert(statement.field_written);
    }
  }
  [[nodiscard]] bool writes_any_of(const std::string& type) const {
    const auto found = written.lower_bound(type + ".");
    return found != written.end() && struct_of(*found) == type;
  }
};

class Fields {
 public:
  explicit Fields(const JitCode& code) : code_(code) {
    for (const auto& [name, symbol] : code.glue.by_name) {
      if (symbol.file.contains(host::kGlueDirectory)) glue_.add(symbol);
    }
    for (const auto& [name, symbol] : code.attachers.by_name) hosted_.add(symbol);
    for (const auto& [name, symbol] : code.kernel.by_name) {
      if (code.hosted.contains(name)) hosted_.add(symbol);
      if (code.direct.contains(name)) direct_.add(symbol);
      if (!code.hosted.contains(name) && is_own_file(symbol.file)) not_run_.add(symbol);
    }
  }

  [[nodiscard]] bool is_read_unseen(const std::string& field) const {
    const std::string type = struct_of(field);
    if (glue_.read.contains(field) || std::ranges::contains(kCopiedStructs, type) ||
        !code_.kernel.struct_files.contains(type))
      return false;
    if (!is_own_file(code_.kernel.struct_files.at(type)))
      return not_run_.read.contains(field) || !hosted_.read.contains(field);
    // Code that fills a struct of the JIT's has one of its own.
    return not_run_.read.contains(field) && !not_run_.writes_any_of(type);
  }

  // The glue has made that struct, and left the field at zero.
  [[nodiscard]] bool is_never_set(const std::string& field) const {
    const std::string type = struct_of(field);
    return glue_.writes_any_of(type) && !std::ranges::contains(kCopiedStructs, type) &&
           !glue_.written.contains(field) && !direct_.written.contains(field) &&
           code_.kernel.fields.contains(field);
  }

  [[nodiscard]] const Names& read_on_direct_way() const { return direct_.read; }

 private:
  const JitCode& code_;
  FieldUse glue_, hosted_, direct_, not_run_;
};

// The verifier's entry calls the analysis too, so only its calls of the rewrites are judged.
bool may_steer_analysis(const Difference::Edit& edit, const JitCode& code) {
  const Statement& statement = *edit.statement;
  return edit.function == host::kVerifierEntry &&
         (!statement.field_written.empty() || !statement.fields_read.empty() ||
          (!statement.callee.empty() && !code.rewrites.contains(statement.callee)));
}

}  // namespace

void compare_contracts(const JitCode& base, const JitCode& tree, const Difference::Edits& edits,
                       Change& change) {
  std::vector<std::pair<std::string, std::string>> uses;
  std::ranges::set_symmetric_difference(stand_in_uses(base), stand_in_uses(tree),
                                        std::back_inserter(uses));
  for (const auto& [callee, use] : uses) change.add_gap(Gap::stub_call_changed, callee);

  const Fields before(base), after(tree);
  for (const auto& [list, fields] : {std::pair{&edits.added, &after}, {&edits.removed, &before}}) {
    for (const Difference::Edit& edit : *list) {
      if (may_steer_analysis(edit, fields == &after ? tree : base))
        change.add_gap(Gap::analysis_changed, edit.function, edit.symbol->file);
      const std::string& field = edit.statement->field_written;
      if (!field.empty() && host::is_jit_source(edit.symbol->file) && fields->is_read_unseen(field))
        change.add_gap(Gap::unread_field_written, field);
    }
  }
  for (const std::string& field : after.read_on_direct_way()) {
    if (!before.read_on_direct_way().contains(field) && after.is_never_set(field))
      change.add_gap(Gap::unset_field_read, field);
  }
}

}  // namespace jitcheck::change

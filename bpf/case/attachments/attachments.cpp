#include "bpf/case/attachments/attachments.hpp"

#include <algorithm>
#include <utility>

#include "bpf/case/case.hpp"

namespace jitcheck::bpf {
namespace {

void require_at(unsigned line, bool holds, std::string_view reason) {
  if (!holds) throw InvalidCase(line, reason);
}

void check_target(const Attachments& attachments, unsigned line) {
  using Target = Attachments::Target;
  const Signature& signature = attachments.signature;
  require_at(line, !attachments.has_tail_calls || attachments.targets_bpf(),
             "only a program or a subprogram can make tail calls");
  if (!attachments.targets_bpf()) {
    const bool is_function = attachments.target == Target::function;
    const auto& known = is_function ? function_signatures() : operation_signatures();
    if (std::ranges::contains(known, signature)) return;
    throw InvalidCase(line, std::format("jitcheck has no {} of the signature {}; 'info --json' "
                                        "lists those that it has",
                                        is_function ? "function" : "member of a struct_ops",
                                        print_signature(signature)));
  }
  const bool has_context =
      !signature.arguments.empty() && signature.arguments[0] == value_type("pointer");
  if (attachments.target == Target::program) {
    require_at(
        line,
        has_context && signature.arguments.size() == 1 && signature.result == value_type("s32"),
        "a program has the signature s32 (pointer)");
  }
  require_at(line,
             signature.result->is_small_integer() &&
                 std::ranges::all_of(std::span(signature.arguments).subspan(has_context ? 1 : 0),
                                     &ValueType::is_small_integer),
             "a subprogram takes and returns integers of up to 8 bytes, but for a first 'pointer', "
             "its context");
  require_at(line,
             !attachments.has_tail_calls ||
                 (has_context && signature.arguments.size() <= kRegisterArguments),
             "a subprogram that makes tail calls has a first 'pointer', and at most 5 arguments");
}

// Follows which links are attached.
class StepChecker {
 public:
  explicit StepChecker(const Attachments& attachments) : all_(attachments) {}

  void run() {
    for (const AttachmentStep& step : all_.steps) {
      if (step.names_link()) check_change(step);
      if (step.type == Type::call) check_call(step);
      if (step.type == Type::resume)
        require_at(step.line, std::exchange(paused_, nullptr) != nullptr, "no call has paused");
    }
    if (paused_ != nullptr) throw InvalidCase(paused_->line, "this call is never resumed");
  }

 private:
  using Type = AttachmentStep::Type;

  [[nodiscard]] bool is_replaced() const {
    return std::ranges::any_of(attached_,
                               [&](std::uint32_t link) { return all_.links[link].replaces(); });
  }

  void check_change(const AttachmentStep& step) {
    const Link& link = all_.links[step.link];
    if (step.type == Type::attach) {
      require_at(step.line, !attached_.contains(step.link), link.name + " is attached already");
      require_at(step.line, attached_.empty() || (!link.replaces() && !is_replaced()),
                 "a freplace or struct_ops link shares its target with no other");
      attached_.insert(step.link);
      return;
    }
    require_at(step.line, attached_.contains(step.link), link.name + " is not attached");
    if (step.type == Type::detach) attached_.erase(step.link);
    require_at(step.line, step.type != Type::overflow || link.has_stack,
               link.name + " has no 'stack'");
  }

  void check_call(const AttachmentStep& call) {
    require_at(call.line, paused_ == nullptr, "an earlier call must be resumed first");
    if (all_.target == Attachments::Target::struct_ops) {
      require_at(call.line, !attached_.empty(),
                 "a struct_ops can be called only while a link is attached");
      require_at(call.line, !call.pause,
                 "the user of a struct_ops keeps it attached during a call, so that cannot pause");
    }
    for (const std::uint32_t link : call.skipped)
      require_at(call.line, !all_.links[link].replaces(),
                 "a freplace or struct_ops program is never skipped");
    for (const std::uint32_t link : call.overriding)
      require_at(call.line, all_.links[link].kind == Link::Kind::fmod_ret,
                 "only a fmod_ret program can override the result");
    if (call.pause) paused_ = &call;
  }

  const Attachments& all_;
  std::set<std::uint32_t> attached_;
  const AttachmentStep* paused_ = nullptr;
};

}  // namespace

bool Attachments::allows(Link::Kind kind) const {
  switch (kind) {
    case Link::Kind::fmod_ret: return target == Target::function;
    case Link::Kind::struct_ops: return target == Target::struct_ops;
    // Only a global function can be replaced, and that has no stack arguments.
    case Link::Kind::freplace:
      return targets_bpf() && signature.arguments.size() <= kRegisterArguments;
    default: return target != Target::struct_ops;
  }
}

const char* Attachments::flaw_in(const Link& link) const {
  if (!allows(link.kind)) return "this target takes no link of that kind";
  if (link.replaces() && (link.cookie != 0 || link.uses_helpers || link.asks_address))
    return "a freplace or struct_ops link has no cookie, 'helpers' or 'address'";
  if (link.has_session_cookie && link.kind != Link::Kind::fsession)
    return "only a fsession link has a 'session-cookie'";
  if (link.is_sleepable && target != Target::function)
    return "only a link to a function can be 'sleepable'";
  return nullptr;
}

void Attachments::erase_link(std::uint32_t index) {
  const auto renumbered = [&](std::uint32_t link) {
    return link > index && link != kOriginal ? link - 1 : link;
  };
  links.erase(links.begin() + index);
  std::erase_if(
      steps, [&](const AttachmentStep& step) { return step.names_link() && step.link == index; });
  for (AttachmentStep& step : steps) {
    step.link = renumbered(step.link);
    if (step.pause) step.pause = step.pause == index ? kOriginal : renumbered(*step.pause);
    for (auto* set : {&step.skipped, &step.overriding}) {
      set->erase(index);
      for (const std::uint32_t link : std::exchange(*set, {})) set->insert(renumbered(link));
    }
  }
}

void check_form(const Attachments& attachments, unsigned line) {
  check_target(attachments, line);
  for (const Link& link : attachments.links) {
    if (const char* flaw = attachments.flaw_in(link)) throw InvalidCase(link.line, flaw);
  }
  StepChecker(attachments).run();
}

}  // namespace jitcheck::bpf

#include "probe/scope.hpp"

#include <algorithm>
#include <ranges>

#include "support/spelling.hpp"
#include "support/text.hpp"

namespace jitcheck::probe {
namespace {

bool is_variable(const Die& die) {
  return (die.tag() == DW_TAG_variable || die.tag() == DW_TAG_formal_parameter) &&
         !die.name().empty();
}

// A copy of a function may leave out the variables that it has no place for.
std::vector<Die> variables_in(const Die& scope) {
  std::vector<Die> found = scope.children();
  if (const auto original = scope.reference(DW_AT_abstract_origin)) {
    for (const Die& each : original->children()) {
      if (!std::ranges::contains(found, each.name(), &Die::name)) found.push_back(each);
    }
  }
  std::erase_if(found, std::not_fn(is_variable));
  return found;
}

void add_variables_below(const Die& scope, std::vector<Die>& found) {
  for (const Die& child : scope.children()) {
    if (is_variable(child)) found.push_back(child);
    if (child.tag() == DW_TAG_lexical_block) add_variables_below(child, found);
  }
}

}  // namespace

Scope::Scope(const Binary& binary, const Site& site)
    : site_(site),
      frame_{binary, site.instance->outermost(), site.address,
             site.instance->table->prologue_end(site.instance->outermost())} {
  enter(site.instance->die);
}

void Scope::enter(const Die& scope) {
  locals_.append_range(variables_in(scope));
  for (const Die& child : scope.children()) {
    // A macro such as SYSCALL_DEFINE makes a function and its wrappers on one line.
    const bool is_same_source = child.tag() == DW_TAG_inlined_subroutine &&
                                child.line() == site_.function->line &&
                                child.file(DW_AT_decl_file) == site_.function->file;
    if ((child.tag() == DW_TAG_lexical_block || is_same_source) && child.holds(site_.address))
      enter(child);
  }
}

bool Scope::is_declared(const Die& variable) const {
  return variable.tag() == DW_TAG_formal_parameter || variable.line() <= site_.line ||
         variable.file(DW_AT_decl_file) != site_.function->file;
}

std::vector<Die> Scope::variables() const {
  std::vector<Die> visible;
  for (const Die& variable : locals_) {
    if (!is_declared(variable)) continue;
    std::erase_if(visible, [&](const Die& outer) { return outer.name() == variable.name(); });
    visible.push_back(variable);
  }
  return visible;
}

std::vector<Fetch> Scope::fetches_of(const Die& variable, const Expression& expression) const {
  return fetches_for(expression, Type::of(variable), locate(variable, frame_));
}

std::vector<Fetch> Scope::fetches_of(const Expression& expression) const {
  std::vector<std::string_view> names;
  const auto find_in = [&](const std::vector<Die>& variables) -> std::optional<Die> {
    // A global's definition follows its declaration.
    for (const Die& variable : std::views::reverse(variables)) {
      if (variable.name() == expression.variable) return variable;
      names.push_back(variable.name());
    }
    return std::nullopt;
  };
  if (const auto variable = find_in(variables())) return fetches_of(*variable, expression);
  const Die& function = site_.instance->die;
  const Die original = function.reference(DW_AT_abstract_origin).value_or(function);
  std::vector<Die> elsewhere;
  add_variables_below(original, elsewhere);
  const auto absent = [&](const Die& variable, std::string why) {
    return fetches_for(expression, Type::of(variable), {{.lack = {std::move(why)}}});
  };
  if (const auto later = find_in(locals_))
    return absent(*later, std::format("is not declared until line {}", later->line()));
  // Where the compiler has moved a line out of its block, a global of that name is not what it
  // means.
  if (const auto other = find_in(elsewhere))
    return absent(*other, "is out of scope or optimized away");
  if (const auto global = find_in(variables_in(original.unit())))
    return fetches_of(*global, expression);
  throw InputError("{} has no variable {}{}", site_.function->name, excerpt(expression.variable),
                   suggestion(expression.variable, names));
}

bool has_any(const std::vector<Fetch>& fetches) {
  return std::ranges::any_of(fetches, [](const Fetch& fetch) { return !fetch.lack; });
}

std::string explain_lack(const Binary& binary, const Site& site, const Expression& expression,
                         const Unavailable& lack, const FetchFilter& filter) {
  constexpr std::size_t kMostInstances = 16;
  const Function& function = *site.function;
  std::vector<unsigned> lines;
  for (const Instance& instance :
       std::span(function.instances).first(std::min(kMostInstances, function.instances.size()))) {
    for (const auto& [line, starts] : instance.starts) {
      try {
        auto fetches =
            Scope(binary, {&function, &instance, line, starts[0]}).fetches_of(expression);
        if (filter) std::ranges::for_each(fetches, filter);
        if (has_any(fetches)) lines.push_back(line);
      } catch (const InputError&) {
        continue;  // there the name is of another type
      }
    }
  }
  return std::format("{} {} at {} ({}:{}); {}", expression.text, lack.why,
                     function.spot_at(site.line), function.file, site.line,
                     lines.empty() ? "no line of the function has it"
                                   : "the nearest lines where it is available are " +
                                         nearest_lines(function, lines, site.line));
}

}  // namespace jitcheck::probe

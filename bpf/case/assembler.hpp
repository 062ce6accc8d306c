// Turns lines of assembly, or encoded slots, into the functions of a program.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "bpf/case/case.hpp"
#include "bpf/isa/encoding.hpp"
#include "support/sections.hpp"

namespace jitcheck::bpf {

// Assembles one program and splits it into functions. The lines are in lower case and have no
// comments. Names of arrays and regions are looked up in `context`.
std::vector<Function> assemble(std::span<const Line> lines, const Case& context);

// The same from encoded instructions; `lines` has the line of each slot, for errors.
// `resolve` is asked first, for the instruction that starts its slots.
using Resolver = std::function<std::optional<Unlinked>(std::span<const Slot>)>;
std::vector<Function> disassemble(std::span<const Slot> slots, std::span<const unsigned> lines,
                                  const Resolver& resolve = {});

}  // namespace jitcheck::bpf

// The questions that need only debug info. All throw InputError.
#pragma once

#include "probe/answer.hpp"
#include "probe/expression.hpp"
#include "probe/spot.hpp"
#include "support/files.hpp"

namespace jitcheck::probe {

struct Target {
  fs::path path;
  std::string title;
  bool is_hosted = false;  // it is the JIT's library, built for probing
};

enum class Tracer : std::uint8_t { none, bpftrace, kprobe };

Answer list_lines(const Target& target, const Spot& spot, const SourceReader& read_source);
Answer list_variables(const Target& target, const Spot& spot);
Answer define_probes(const Target& target, const Spot& spot,
                     const std::vector<Expression>& expressions, Tracer tracer);

}  // namespace jitcheck::probe

// Plain records of what `probe` has found out.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/word.hpp"

namespace jitcheck::probe {

// The text of a source file, by the path that the debug info gives.
using SourceReader = std::function<std::optional<std::string>(const std::string&)>;

struct SourceListing {
  struct Line {
    unsigned number = 0;
    std::string text;
    bool has_code = false;
  };
  std::string function, file;
  unsigned first_line = 0;
  std::vector<Line> lines;
};

// A variable or an expression at one site.
struct Whereabouts {
  std::string name, type;
  Word size = 0;
  bool is_signed = false;
  std::string location;  // in C's syntax; empty if it has none
  std::string lack;      // why it has none
};

struct SiteRecord {
  std::string function, file;
  unsigned line = 0, first_line = 0;
  std::string symbol;
  Word offset = 0, address = 0;
  std::vector<std::string> inlined_in;  // innermost first
  std::vector<Whereabouts> values;
  std::string definition;  // for a tracer
};

struct Reading {
  std::string name, type, text;
  std::optional<Word> number;  // nothing for a string, or a value that is not set or readable
  bool is_signed = false;
};

// One time that the hosted JIT has reached the line.
struct Hit {
  std::string program;
  unsigned function = 0;
  std::optional<std::int64_t> slot;  // nothing if it is not at an instruction
  std::string instruction;
  std::vector<Reading> readings;
};

struct Answer {
  std::string title;  // the binary or the kernel
  bool is_hosted = false;
  std::vector<SourceListing> listings;
  std::vector<SiteRecord> sites;
  std::optional<std::vector<Hit>> hits;
  std::size_t hit_count = 0;  // with those that were not kept
  std::string script;         // for a tracer
  std::vector<std::string> notes;
};

std::string as_text(const Answer& answer);
std::string as_json(const Answer& answer);

}  // namespace jitcheck::probe

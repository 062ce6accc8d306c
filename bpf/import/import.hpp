// Other people's files as cases. The kind of a file is told from its content.
#pragma once

#include "bpf/case/case.hpp"

namespace jitcheck::importers {

// What the user wants a program to run on.
struct OwnInput {
  std::optional<bpf::Bytes> packet, context;
};

struct Request {
  std::string program;                 // of an object; empty for all
  std::vector<unsigned> stack_depths;  // by function
  Word seed = 0;
  bool finds_inputs = true;  // else the case has no memory, and the default helpers
  OwnInput own;
};

struct Imported {
  std::string program;  // empty unless the file is an object
  std::string format;
  bpf::Case test_case;
  std::vector<std::string> notes;  // on what was guessed
  std::size_t reached = 0, total = 0;
  std::optional<std::string> reason_to_skip;  // for one program of an object
};

// Whether bpf::parse_case() should have it.
bool is_case(std::string_view content);

// Throws bpf::InvalidCase.
std::vector<Imported> import(std::string_view content, const Request& request);

}  // namespace jitcheck::importers

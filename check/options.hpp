// What the command line has asked for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/text.hpp"

namespace jitcheck::check {

// Part `index` of `count`, from 0.
struct Shard {
  unsigned index = 0, count = 1;
};

struct Options {
  std::string kernel;  // empty for the default
  std::vector<std::string> patches;
  std::vector<std::string> plants;
  bool trusts_patches = false;  // they may run without a sandbox
  std::string base;
  std::string baseline;
  std::string out;
  std::string config;
  unsigned jobs = 1;
  std::vector<std::string> waivers;
  bool fail_fast = false;
  bool json = false;
  Shard shard;
  std::string command_line;  // as shell text

  // What the command needs from git and from the sandbox.
  bool needs_default_base = true;
  bool writes_output_directory = false;
  bool reads_history = false;
  bool builds_guest = false;
  std::vector<std::string> fuzzer_directories;  // that libFuzzer writes in jitcheck-fuzzer

  std::optional<Seconds> time;
  std::optional<std::uint64_t> runs;
  std::optional<std::uint64_t> seed;
  bool coverage = false;

  std::vector<std::string> rules;
  bool list = false;
  std::optional<Seconds> timeout;
  std::string smt2;
  bool no_reuse = false;

  bool each = false;
  std::vector<std::string> expected_fixed;
  bool bisect = false;
  std::string program;
  std::vector<unsigned> stack_depths;
  std::string packet, context;
  std::vector<std::string> tests;
  std::string seeds;

  std::vector<std::string> also;
  bool no_confirm = false;

  bool locals = false;
  std::string lines_of, variables_at, spot;
  std::vector<std::string> expressions;
  std::string binary, source;

  std::vector<std::string> files;
  std::string file;
  std::string output;
  // Determined before confinement, which replaces the descriptor behind a path such as /dev/fd/3.
  bool output_is_stdout = false;
  std::string format;
  std::string html, junit, sarif;
  std::string id, note;
};

}  // namespace jitcheck::check

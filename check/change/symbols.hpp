// What the compiler has made of a C file, in a form that can be compared between two trees. It does
// not depend on where lines stand, nor on where a struct has its fields.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "support/files.hpp"

namespace jitcheck::change {

using Names = std::set<std::string>;

// A store, a call or a branch, with the expressions that feed it. In its texts a symbol is written
// as "@name ", and a field as "struct.field".
struct Statement {
  std::string text;  // names local variables, so that it stays the same when others are added
  std::string
      exact;  // numbers them and the blocks, so that it stays the same when they are renamed
  std::string callee;
  std::string use;  // of the callee: its arguments, without local variables and sizes
  unsigned line = 0;
  std::size_t block = 0;
  struct Way {
    std::size_t block = 0;
    std::string edge;  // its place, if that block can be reached in other ways too
  };
  // The line and column of each comparison that gives a value, and of a condition within a macro.
  std::set<std::pair<unsigned, unsigned>> comparisons;
  std::vector<Way> ways;  // out of a condition
  Names references, fields_read;
  std::string field_written;
  bool clears_local_field = false;
  std::string constant_local;  // the const variable that it sets
};

// A function or a variable that the file defines.
struct Symbol {
  std::string file;
  unsigned line = 0;
  bool is_function = false, is_weak = false, is_static = false;
  std::string section;
  std::string head;  // its type and linkage, and a variable's content
  std::vector<Statement> statements;
  std::vector<Names> blocks;  // the places in the source that each has code for
  Names references;
};

struct Symbols {
  std::map<std::string, Symbol> by_name;
  std::map<std::string, std::string> struct_files;  // where each struct is defined
  Names fields;

  // As the linker would: a strong definition replaces a weak one.
  void add(const Symbols& other);
  // These names, and all that their definitions lead to.
  [[nodiscard]] Names closure_of(Names names) const;
};

Symbols read_symbols(const fs::path& bitcode);

}  // namespace jitcheck::change

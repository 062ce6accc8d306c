// The calls of bpf(2) that load a case. The hosted kernel and the QEMU guest both make these.
#pragma once

#include <linux/bpf.h>

#include <functional>

#include "bpf/case/environment.hpp"
#include "bpf/loader/btf.hpp"

namespace jitcheck::loader {

// A case is loaded with no descriptor open. Its maps are made first, so this is the first map's.
constexpr std::uint32_t kFirstDescriptor = 3;

// The kernel's ENOTSUPP, with which a JIT refuses.
constexpr int kNotSupported = 524;

// Copies bytes to where the kernel can read them, and returns their address in user space.
using Place = std::function<Word(const void* bytes, std::size_t size)>;

struct Request {
  int command = 0;
  Word attributes = 0;    // the address of a bpf_attr
  std::size_t index = 0;  // of the map that it makes, or the program that it loads
};

struct Requests {
  std::vector<Request> calls;
  std::uint32_t first_program = 0, end = 0;  // descriptors
};

struct Target {
  Place place;
  const KernelBtf* btf = nullptr;  // for a loadable that needs it
  Range log;                       // in user space; may be empty
  bool logs_each_instruction = false;
  Word user_arena = kUserArena;
  Word page_size = bpf::kPageSize;
};

// Whether that request is made with the privileges of the case's loader. The rest are made as root.
bool is_made_by_loader(const Request& request, const Loadable& loadable);

// Throws bpf::Inexpressible if the kernel lacks a function that the case calls.
Requests requests_for(const Loadable& loadable, const Target& target);

std::vector<bpf_func_info> function_info(const Loadable::Program& program, const ProgramBtf& btf);
bpf_prog_type type_for(const bpf::Machine& machine);

// The capabilities that the case's loader has, one bit each.
Word capabilities_of(const bpf::Machine& machine);

// The line info of each instruction names its first slot in this way.
constexpr std::uint32_t line_for(std::uint32_t slot) { return (slot + 1) << 10; }
constexpr std::uint32_t slot_in_line(std::uint32_t line) { return (line >> 10) - 1; }

// An initializer would zero only the union's first member.
bpf_attr no_attributes();
bpf_attr array_attributes(bpf_map_type type, std::uint32_t entries, std::uint32_t value_size);
bpf_attr arena_attributes(Word user_arena, Word page_size);
bpf_attr element_attributes(const Place& place, std::uint32_t map, std::uint32_t key, Word value);
// With no BTF and no log.
bpf_attr load_attributes(const Loadable& loadable, const Loadable::Program& program,
                         const Target& target);

}  // namespace jitcheck::loader

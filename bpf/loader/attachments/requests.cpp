#include "bpf/loader/attachments/requests.hpp"

#include <cstring>

#include "bpf/loader/attachments/functions.hpp"

namespace jitcheck::loader {
namespace {

std::uint32_t attach_type_of(bpf::Link::Kind kind) {
  constexpr std::uint32_t kSession = 58;  // BPF_TRACE_FSESSION, which older headers lack
  constexpr std::array<std::uint32_t, 6> kTypes{
      BPF_TRACE_FENTRY, BPF_TRACE_FEXIT, BPF_MODIFY_RETURN, kSession, 0, 0};
  return kTypes[static_cast<std::size_t>(kind)];
}

}  // namespace

Attacher::Attacher(const bpf::Attachments& attachments, const bpf::Machine& machine,
                   SystemInterface& kernel)
    : all_(attachments), kernel_(kernel), maps_{.btf = &kernel.btf()} {
  maps_.record = require(BPF_MAP_CREATE, array_attributes(BPF_MAP_TYPE_ARRAY, 1, sizeof(Record)),
                         kRecordAddress);
  if (all_.has_tail_calls)
    maps_.programs = require(BPF_MAP_CREATE, array_attributes(BPF_MAP_TYPE_PROG_ARRAY, 2, 4),
                             bpf::array_address(0));
  if (all_.signature.uses_arena())
    maps_.arena =
        require(BPF_MAP_CREATE, arena_attributes(machine.user_arena, kernel.layout().page_size));
  if (all_.target == bpf::Attachments::Target::function) return;
  // A struct_ops map wants some BTF too.
  btf_ = target_btf(all_.targets_bpf() ? all_.signature : bpf::Signature{});
  bpf_attr attributes = no_attributes();
  attributes.btf = kernel.place(btf_.bytes.data(), btf_.bytes.size());
  attributes.btf_size = btf_.bytes.size();
  btf_descriptor_ = require(BPF_BTF_LOAD, attributes);
}

std::string CommandFailed::describe_error() const {
  return error == kNotSupported ? "Not supported" : std::strerror(static_cast<int>(error));
}

int Attacher::require(int command, const bpf_attr& attributes, Word place) {
  const long result = kernel_.bpf(command, attributes, place);
  if (result < 0) throw CommandFailed(command, -result);
  return static_cast<int>(result);
}

bpf_attr Attacher::attributes_for(const ProgramCode& code, bpf_prog_type type) const {
  bpf_attr attributes = no_attributes();
  attributes.prog_type = type;
  attributes.insns = kernel_.place(code.slots.data(), code.slots.size() * sizeof(bpf::Slot));
  attributes.insn_cnt = code.slots.size();
  attributes.license = kernel_.place("GPL", sizeof "GPL");
  return attributes;
}

void Attacher::describe(bpf_attr& attributes, const std::vector<bpf_func_info>& functions) {
  attributes.prog_btf_fd = btf_descriptor_;
  attributes.func_info = kernel_.place(functions.data(), functions.size() * sizeof(bpf_func_info));
  attributes.func_info_rec_size = sizeof(bpf_func_info);
  attributes.func_info_cnt = functions.size();
}

bpf_attr Attacher::element_of(int map, std::uint32_t key, Word value) const {
  return element_attributes(
      [&](const void* bytes, std::size_t size) { return kernel_.place(bytes, size); }, map, key,
      value);
}

void Attacher::put_in_array(std::uint32_t slot, int program) {
  require(BPF_MAP_UPDATE_ELEM,
          element_of(maps_.programs, slot, kernel_.place(&program, sizeof program)));
}

void Attacher::set_record(const Record& record) {
  require(BPF_MAP_UPDATE_ELEM, element_of(maps_.record, 0, kernel_.place(&record, sizeof record)));
}

int Attacher::load_chain() {
  const int program =
      require(BPF_PROG_LOAD, attributes_for(chain_program(maps_), BPF_PROG_TYPE_SCHED_CLS));
  put_in_array(kChainSlot, program);
  return program;
}

int Attacher::load_target() {
  const ProgramCode code = target_program(all_, maps_);
  bpf_attr attributes = attributes_for(code, BPF_PROG_TYPE_SCHED_CLS);
  std::vector<bpf_func_info> functions{{0, btf_.program}};
  if (code.subprogram != 0) functions.push_back({code.subprogram, btf_.subprogram});
  describe(attributes, functions);
  target_ = require(BPF_PROG_LOAD, attributes);
  if (first_tail_calls(all_) != 0) put_in_array(kTargetSlot, target_);
  return target_;
}

std::uint32_t Attacher::target_id() const {
  switch (all_.target) {
    case bpf::Attachments::Target::function:
      return kernel_.btf().find(KernelBtf::Kind::function,
                                traced_function_name(signature_index(all_)));
    case bpf::Attachments::Target::struct_ops:
      return kernel_.btf().find(KernelBtf::Kind::structure, kOperationsStruct);
    case bpf::Attachments::Target::program: return btf_.program;
    default: return btf_.subprogram;
  }
}

int Attacher::load_link(std::uint32_t link) {
  const bpf::Link::Kind kind = all_.links[link].kind;
  bpf_attr attributes = attributes_for(link_program(all_, link, maps_), BPF_PROG_TYPE_TRACING);
  attributes.expected_attach_type = attach_type_of(kind);
  attributes.attach_btf_id = target_id();
  attributes.attach_prog_fd = target_;
  attributes.prog_flags = all_.links[link].is_sleepable ? BPF_F_SLEEPABLE : 0;
  if (kind == bpf::Link::Kind::struct_ops) {
    attributes.prog_type = BPF_PROG_TYPE_STRUCT_OPS;
    attributes.expected_attach_type = signature_index(all_);
  } else if (kind == bpf::Link::Kind::freplace) {
    attributes.prog_type = BPF_PROG_TYPE_EXT;
    describe(attributes, {{0, btf_.subprogram}});
  }
  return require(BPF_PROG_LOAD, attributes);
}

int Attacher::register_operation(int program) {
  const KernelLayout layout = kernel_.layout();
  bpf_attr attributes = array_attributes(BPF_MAP_TYPE_STRUCT_OPS, 1, layout.operations_size);
  attributes.btf_fd = btf_descriptor_;
  attributes.btf_vmlinux_value_type_id =
      kernel_.btf().find(KernelBtf::Kind::structure, kOperationsValueStruct);
  const int map = require(BPF_MAP_CREATE, attributes);
  std::vector<Word> value(layout.operations_size / sizeof(Word));
  value[(layout.operations_offset / sizeof(Word)) + signature_index(all_)] = program;
  require(BPF_MAP_UPDATE_ELEM,
          element_of(map, 0, kernel_.place(value.data(), layout.operations_size)));
  return map;
}

int Attacher::attach(std::uint32_t link, int program) {
  bpf_attr attributes = no_attributes();
  attributes.link_create.prog_fd = program;
  attributes.link_create.attach_type = attach_type_of(all_.links[link].kind);
  attributes.link_create.tracing.cookie = all_.links[link].cookie;
  const int descriptor = all_.links[link].kind == bpf::Link::Kind::struct_ops
                             ? register_operation(program)
                             : require(BPF_LINK_CREATE, attributes);
  kernel_.close(program);
  return descriptor;
}

void Attacher::detach(int descriptor) {
  if (all_.target == bpf::Attachments::Target::struct_ops)
    require(BPF_MAP_DELETE_ELEM, element_of(descriptor, 0, 0));
  kernel_.close(descriptor);
}

}  // namespace jitcheck::loader

#include "bpf/loader/btf.hpp"

#include <bpf/btf.h>

#include "support/error.hpp"

namespace jitcheck::loader {
namespace {

using BtfOwner = std::unique_ptr<btf, decltype(&btf__free)>;

bpf::Bytes bytes_of(const btf* types) {
  std::uint32_t size = 0;
  const auto* bytes = static_cast<const std::uint8_t*>(btf__raw_data(types, &size));
  return {bytes, bytes + size};
}

ProgramBtf make_program_btf(bool has_later_types) {
  const BtfOwner owner(btf__new_empty(), btf__free);
  btf* types = owner.get();
  ProgramBtf made;
  const int integer = btf__add_int(types, "int", 4, BTF_INT_SIGNED);
  const int word = has_later_types ? btf__add_int(types, "long", 8, BTF_INT_SIGNED) : integer;
  const auto add_function = [&](const char* name, btf_func_linkage linkage, unsigned parameters) {
    const int prototype = btf__add_func_proto(types, integer);
    for (unsigned index = 0; index < parameters; ++index)
      btf__add_func_param(types, std::format("a{}", index).c_str(), word);
    return static_cast<std::uint32_t>(btf__add_func(types, name, linkage, prototype));
  };
  made.static_functions.push_back(add_function("fn", BTF_FUNC_STATIC, 0));
  made.file_name = btf__add_str(types, "case");
  if (has_later_types) {
    for (unsigned count = 1; count <= bpf::kMaxStackArguments; ++count)
      made.static_functions.push_back(
          add_function("fn", BTF_FUNC_STATIC, bpf::kRegisterArguments + count));
    made.exception_callback = add_function("caught", BTF_FUNC_GLOBAL, 1);
    made.catching_main = add_function("main", BTF_FUNC_STATIC, 0);
    btf__add_decl_tag(types, "exception_callback:caught", static_cast<int>(made.catching_main), -1);
  }
  made.bytes = bytes_of(types);
  return made;
}

}  // namespace

const ProgramBtf& program_btf(bool has_later_types) {
  static const std::array both{make_program_btf(false), make_program_btf(true)};
  return both[has_later_types ? 1 : 0];
}

TargetBtf target_btf(const bpf::Signature& of_subprogram) {
  const BtfOwner owner(btf__new_empty(), btf__free);
  btf* types = owner.get();
  std::map<const bpf::ValueType*, int> ids{
      {bpf::value_type("pointer"), btf__add_ptr(types, btf__add_struct(types, "__sk_buff", 0))}};
  for (const bpf::ValueType& type : bpf::value_types()) {
    if (type.is_small_integer())
      ids[&type] = btf__add_int(types, type.name, type.size, type.is_signed ? BTF_INT_SIGNED : 0);
  }
  const auto add_function = [&](const char* name, const bpf::Signature& signature) {
    const int prototype = btf__add_func_proto(types, ids.at(signature.result));
    for (std::size_t index = 0; index < signature.arguments.size(); ++index)
      btf__add_func_param(types, std::format("a{}", index).c_str(),
                          ids.at(signature.arguments[index]));
    const bool is_global = signature.arguments.size() <= bpf::kRegisterArguments;
    return static_cast<std::uint32_t>(
        btf__add_func(types, name, is_global ? BTF_FUNC_GLOBAL : BTF_FUNC_STATIC, prototype));
  };
  TargetBtf made{.program = add_function("program", bpf::parse_signature("s32 (pointer)")),
                 .subprogram = add_function("subprogram", of_subprogram)};
  made.bytes = bytes_of(types);
  return made;
}

KernelBtf::KernelBtf(const fs::path& file) {
  constexpr std::array<unsigned, 4> kKinds{BTF_KIND_FUNC, BTF_KIND_STRUCT, BTF_KIND_UNION,
                                           BTF_KIND_TYPEDEF};
  const BtfOwner types(btf__parse(file.c_str(), nullptr), btf__free);
  if (!types) throw InputError("{}: cannot read its BTF", file.string());
  for (std::uint32_t id = 1; id < btf__type_cnt(types.get()); ++id) {
    const btf_type* type = btf__type_by_id(types.get(), id);
    const auto* kind = std::ranges::find(kKinds, btf_kind(type));
    if (kind != kKinds.end() && type->name_off != 0)
      ids_.try_emplace({static_cast<Kind>(kind - kKinds.begin()),
                        btf__name_by_offset(types.get(), type->name_off)},
                       id);
    if (!btf_is_struct(type) || btf_vlen(type) == 0) continue;
    const Word offset = btf_member_bit_offset(type, btf_vlen(type) - 1) / 8;
    last_members_[id] = {offset, type->size - offset};
  }
}

Range KernelBtf::last_member_of(const std::string& name) const {
  const auto found = last_members_.find(find(Kind::structure, name));
  return found != last_members_.end() ? found->second : Range{};
}

std::uint32_t KernelBtf::find(Kind kind, const std::string& name) const {
  const auto found = ids_.find({kind, name});
  return found != ids_.end() ? found->second : 0;
}

}  // namespace jitcheck::loader

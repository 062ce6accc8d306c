#include "bpf/isa/form.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "bpf/isa/builtins.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace jitcheck::bpf {
namespace {

// Opcode fields, from RFC 9669.
constexpr unsigned kLdx = 0x01, kSt = 0x02, kStx = 0x03, kAlu = 0x04, kJmp = 0x05, kJmp32 = 0x06,
                   kAlu64 = 0x07;
constexpr unsigned kFromRegister = 0x08, kMem = 0x60, kMemSx = 0x80, kAtomic = 0xc0, kFetch = 0x01;
// Modes that only the verifier makes.
constexpr unsigned kProbeMem = 0x20, kProbeMemSx = 0x40, kArenaMem = 0xa0, kArenaMemSx = 0xc0,
                   kArenaAtomic = 0xe0;
constexpr unsigned kModeMask = 0xe0;

struct Operator {
  Op op;
  const char* name;
  const char* symbol;
  unsigned code;
};

constexpr std::array<Operator, 14> kArithmetic{{
    {Op::mov, "mov", "=", 0xb0},
    {Op::add, "add", "+=", 0x00},
    {Op::sub, "sub", "-=", 0x10},
    {Op::mul, "mul", "*=", 0x20},
    {Op::div, "div", "/=", 0x30},
    {Op::sdiv, "sdiv", "s/=", 0x30},
    {Op::mod, "mod", "%=", 0x90},
    {Op::smod, "smod", "s%=", 0x90},
    {Op::bit_or, "or", "|=", 0x40},
    {Op::bit_and, "and", "&=", 0x50},
    {Op::bit_xor, "xor", "^=", 0xa0},
    {Op::lsh, "lsh", "<<=", 0x60},
    {Op::rsh, "rsh", ">>=", 0x70},
    {Op::arsh, "arsh", "s>>=", 0xc0},
}};

constexpr std::array<Operator, 11> kConditions{{
    {Op::jeq, "jeq", "==", 0x10},
    {Op::jne, "jne", "!=", 0x50},
    {Op::jgt, "jgt", ">", 0x20},
    {Op::jge, "jge", ">=", 0x30},
    {Op::jlt, "jlt", "<", 0xa0},
    {Op::jle, "jle", "<=", 0xb0},
    {Op::jsgt, "jsgt", "s>", 0x60},
    {Op::jsge, "jsge", "s>=", 0x70},
    {Op::jslt, "jslt", "s<", 0xc0},
    {Op::jsle, "jsle", "s<=", 0xd0},
    {Op::jset, "jset", "&", 0x40},
}};

constexpr std::array<Operator, 6> kAtomics{{
    {Op::add, "add", "+=", 0x00},
    {Op::bit_or, "or", "|=", 0x40},
    {Op::bit_and, "and", "&=", 0x50},
    {Op::bit_xor, "xor", "^=", 0xa0},
    {Op::xchg, "xchg", nullptr, 0xe0},
    {Op::cmpxchg, "cmpxchg", nullptr, 0xf0},
}};

struct Size {
  unsigned bytes;
  const char* suffix;
  unsigned code;
};

constexpr std::array<Size, 4> kSizes{
    {{8, "dw", 0x18}, {4, "w", 0x00}, {2, "h", 0x08}, {1, "b", 0x10}}};

class Table {
 public:
  Table() {
    for (const unsigned bits : {64U, 32U}) {
      add_arithmetic(bits);
      add_unary(bits);
      add_branches(bits);
      add_atomics(bits);
    }
    add_swaps();
    for (const Size& size : kSizes) add_loads_and_stores(size);
    for (const Size& size : kSizes) add_ordered(size);
    for (const Form& plain : std::vector(forms)) add_faulting(plain);
    add_casts();
    add_builtin_calls();
    add_control();
    add_stack_arguments();
    for (const Form& plain : std::vector(forms)) add_context_access(plain);
  }

  std::vector<Form> forms;

 private:
  // The operands that a form has follow from how it is spelled.
  Form& add(std::string name, Kind kind, Op op, unsigned bits, unsigned opcode,
            std::vector<std::string> spellings) {
    const std::string& printed = spellings.front();
    Form form{.name = std::move(name), .kind = kind, .op = op, .bits = bits};
    form.has_dst = printed.contains("{d}");
    form.has_src = printed.contains("{s}");
    form.has_imm = printed.contains("{i}") || printed.contains("{x}");
    form.opcode = static_cast<std::uint8_t>(opcode);
    form.spellings = std::move(spellings);
    return forms.emplace_back(std::move(form));
  }

  static char letter(unsigned bits) { return bits == 64 ? 'r' : 'w'; }
  static const char* suffix(unsigned bits) { return bits == 64 ? "" : "32"; }

  void add_arithmetic(unsigned bits) {
    for (const auto& [op, name, symbol, code] : kArithmetic) {
      for (const bool from_register : {true, false}) {
        const std::string source = from_register ? std::format("{}{{s}}", letter(bits)) : "{i}";
        Form& form = add(
            std::format("{}{}_{}", name, bits, from_register ? "reg" : "imm"), Kind::alu, op, bits,
            code | (bits == 64 ? kAlu64 : kAlu) | (from_register ? kFromRegister : 0),
            {std::format("{}{{d}} {} {}", letter(bits), symbol, source),
             std::format("{}{} r{{d}}, {}", name, suffix(bits), from_register ? "r{s}" : "{i}")});
        if (op != Op::sdiv && op != Op::smod) continue;
        form.needs = kCpuV4;
        form.fixed_off = 1;
      }
    }
  }

  void add_unary(unsigned bits) {
    const unsigned alu = bits == 64 ? kAlu64 : kAlu;
    add(std::format("neg{}", bits), Kind::alu, Op::neg, bits, 0x80 | alu,
        {std::format("{0}{{d}} = -{0}{{d}}", letter(bits)),
         std::format("neg{} r{{d}}", suffix(bits))});
    for (unsigned from = 8; from < bits; from *= 2) {
      Form& form = add(std::format("movsx{}_from{}", bits, from), Kind::alu, Op::movsx, bits,
                       0xb0 | kFromRegister | alu,
                       {std::format("{0}{{d}} = (s{1}){0}{{s}}", letter(bits), from),
                        std::format("movsx{}{} r{{d}}, r{{s}}", from, bits)});
      form.size = from / 8;
      form.fixed_off = static_cast<std::int16_t>(from);
      form.needs = kCpuV4;
    }
  }

  void add_swaps() {
    constexpr std::array<Operator, 3> kSwaps{{{Op::to_le, "le", nullptr, 0xd4},
                                              {Op::to_be, "be", nullptr, 0xdc},
                                              {Op::bswap, "bswap", nullptr, 0xd7}}};
    for (const Operator& swap : kSwaps) {
      for (const int width : {16, 32, 64}) {
        const std::string name = std::format("{}{}", swap.name, width);
        Form& form = add(name, Kind::alu, swap.op, 64, swap.code,
                         {std::format("r{{d}} = {} r{{d}}", name), std::format("{} r{{d}}", name)});
        form.size = width / 8;
        form.fixed_imm = width;
        if (swap.op != Op::bswap) continue;
        form.needs = kCpuV4;
        form.spellings.push_back(std::format("swap{} r{{d}}", width));
      }
    }
  }

  void add_branches(unsigned bits) {
    for (const auto& [op, name, symbol, code] : kConditions) {
      for (const bool from_register : {true, false}) {
        const std::string source = from_register ? std::format("{}{{s}}", letter(bits)) : "{x}";
        add(std::format("{}{}_{}", name, bits, from_register ? "reg" : "imm"), Kind::branch, op,
            bits, code | (bits == 64 ? kJmp : kJmp32) | (from_register ? kFromRegister : 0),
            {std::format("if {}{{d}} {} {} goto {{t}}", letter(bits), symbol, source),
             std::format("{}{} r{{d}}, {}, {{t}}", name, suffix(bits),
                         from_register ? "r{s}" : "{i}")});
      }
    }
  }

  void add_loads_and_stores(const Size& size) {
    const unsigned width = size.bytes * 8;
    const auto add_sized = [&](const char* name, Kind kind, Op op, unsigned opcode,
                               std::vector<std::string> spellings) {
      spellings.back() = name + (size.suffix + spellings.back());
      Form& form = add(std::format("{}{}", name, size.suffix), kind, op, 64, opcode | size.code,
                       std::move(spellings));
      form.size = size.bytes;
      form.needs = op == Op::movsx ? kCpuV4 : 0;
    };
    add_sized("ldx", Kind::load, Op::mov, kLdx | kMem,
              {std::format("r{{d}} = *(u{} *)(r{{s}} {{o}})", width), " r{d}, [r{s}{o}]"});
    if (size.bytes < 8) {
      add_sized("ldxs", Kind::load, Op::movsx, kLdx | kMemSx,
                {std::format("r{{d}} = *(s{} *)(r{{s}} {{o}})", width), " r{d}, [r{s}{o}]"});
    }
    add_sized("stx", Kind::store, Op::none, kStx | kMem,
              {std::format("*(u{} *)(r{{d}} {{o}}) = r{{s}}", width), " [r{d}{o}], r{s}"});
    add_sized("st", Kind::store, Op::none, kSt | kMem,
              {std::format("*(u{} *)(r{{d}} {{o}}) = {{i}}", width), " [r{d}{o}], {i}"});
  }

  void add_atomics(unsigned bits) {
    const std::string place = std::format("(u{} *)(r{{d}} {{o}})", bits);
    const char* family = bits == 64 ? "atomic64" : "atomic";
    for (const auto& [op, name, symbol, code] : kAtomics) {
      const bool exchanges = symbol == nullptr;
      for (const bool fetches : {false, true}) {
        if (exchanges && !fetches) continue;
        const std::string action = std::format("{}{}", fetches && !exchanges ? "fetch_" : "", name);
        std::string printed = std::format("r{{s}} = {}_{}({}, r{{s}})", family, action, place);
        if (op == Op::cmpxchg)
          printed = std::format("r0 = {}_cmpxchg({}, r0, r{{s}})", family, place);
        if (!fetches) printed = std::format("lock *{} {} r{{s}}", place, symbol);
        Form& form = add(std::format("atomic{}_{}", bits, action), Kind::atomic, op, bits,
                         kStx | kAtomic | (bits == 64 ? 0x18 : 0x00),
                         {printed, std::format("lock {}{} [r{{d}}{{o}}], r{{s}}",
                                               replace_all(action, "_", " "), suffix(bits))});
        form.size = bits / 8;
        form.fetches = fetches;
        form.fixed_imm = static_cast<std::int32_t>(code | (fetches ? kFetch : 0));
        form.needs = form.fixed_imm != 0 ? kFetchingAtomics : 0;
      }
    }
  }

  void add_ordered(const Size& size) {
    constexpr std::int32_t kLoadAcquire = 0x100, kStoreRelease = 0x110;
    for (const bool loads : {true, false}) {
      const char* name = loads ? "load_acquire" : "store_release";
      const std::string spelling =
          loads ? std::format("r{{d}} = {}((u{} *)(r{{s}} {{o}}))", name, size.bytes * 8)
                : std::format("{}((u{} *)(r{{d}} {{o}}), r{{s}})", name, size.bytes * 8);
      Form& form = add(std::format("{}{}", name, size.bytes * 8), loads ? Kind::load : Kind::store,
                       loads ? Op::mov : Op::none, 64, kStx | kAtomic | size.code, {spelling});
      form.size = size.bytes;
      form.fixed_imm = loads ? kLoadAcquire : kStoreRelease;
      form.ordered = true;
      form.needs = kOrderedAccesses;
    }
  }

  void add_faulting(const Form& plain) {
    if (!plain.accesses_memory()) return;
    const auto add_in = [&](Space space, const char* name, unsigned mode, Features needs) {
      Form& form = forms.emplace_back(plain);
      form.name = std::format("{}_{}", name, plain.name);
      form.space = space;
      form.opcode = static_cast<std::uint8_t>((plain.opcode & ~kModeMask) | mode);
      form.needs |= needs;
      form.spellings = {replace_all(plain.spellings.front(), "*)(", std::format("*)({} ", name))};
    };
    const unsigned mode = plain.opcode & kModeMask;
    if (mode == kMem) add_in(Space::arena, "arena", kArenaMem, kArenas);
    if (mode == kMemSx) add_in(Space::arena, "arena", kArenaMemSx, kArenas | kArenaSignedLoads);
    if (mode == kAtomic) add_in(Space::arena, "arena", kArenaAtomic, kArenas | kArenaAtomics);
    if (plain.kind == Kind::load && !plain.ordered)
      add_in(Space::probed, "probe", mode == kMem ? kProbeMem : kProbeMemSx, kProbedLoads);
  }

  void add_context_access(const Form& plain) {
    // Each field that a case may write has 32 bits.
    if (!plain.accesses_memory() || plain.stands_alone() ||
        (plain.kind == Kind::store && plain.size != 4))
      return;
    Form& form = forms.emplace_back(plain);
    form.name = "ctx_" + plain.name;
    form.kind = plain.kind == Kind::load ? Kind::load_context : Kind::store_context;
    form.spellings = {replace_all(plain.spellings.front(), "*)(", "*)(ctx ")};
  }

  void add_builtin_calls() {
    for (const BuiltinFunction& function : builtin_functions()) {
      Form& form = add(function.name, Kind::builtin_call, Op::none, 64, 0x85,
                       {std::format("call {}", function.name)});
      form.fixed_imm = static_cast<std::int32_t>(id_of(function.builtin));
      form.needs = function.needs;
    }
  }

  void add_casts() {
    const auto add_cast = [&](const char* name, Op op, const char* spelling, std::int16_t off,
                              std::int32_t imm) {
      Form& form = add(name, Kind::cast, op, 64, 0xb0 | kFromRegister | kAlu64, {spelling});
      form.fixed_off = off;
      form.fixed_imm = imm;
      form.needs = op == Op::to_this_cpu ? kPerCpuAddresses : kArenas;
    };
    add_cast("cast_user", Op::to_user, "r{d} = addr_space_cast(r{s}, 1, 0)", 1, 1 << 16);
    add_cast("cast_kernel", Op::to_kernel, "r{d} = addr_space_cast(r{s}, 0, 1)", 1, 1);
    add_cast("cast_percpu", Op::to_this_cpu, "r{d} = &(void __percpu *)(r{s})", -1, 0);
  }

  // The first spellings are also those of plain accesses, which come earlier and so are matched
  // first. The last are for lowered programs, where r11 is another register.
  void add_stack_arguments() {
    const auto add_move = [&](const char* name, Kind kind, unsigned opcode, const char* spelling) {
      Form& form = add(name, kind, Op::none, 64, opcode | kMem | kSizes[0].code,
                       {spelling, replace_all(spelling, "r11", "params")});
      form.needs = kStackArguments;
    };
    add_move("ldx_arg", Kind::load_argument, kLdx, "r{d} = *(u64 *)(r11 {o})");
    add_move("stx_arg", Kind::store_argument, kStx, "*(u64 *)(r11 {o}) = r{s}");
    add_move("st_arg", Kind::store_argument, kSt, "*(u64 *)(r11 {o}) = {i}");
  }

  void add_kfunc_calls() {
    constexpr std::uint8_t kPseudoKfuncCall = 2;
    Form& throws = add("throw", Kind::throw_call, Op::none, 64, 0x85, {"call bpf_throw"});
    throws.fixed_src = kPseudoKfuncCall;
    throws.fixed_imm = kThrowId;
    throws.needs = kExceptions;
    Form& call = add("call_kfunc", Kind::helper_call, Op::none, 64, 0x85, {"call kfunc#{i}"});
    call.fixed_src = kPseudoKfuncCall;
    call.needs = kKfuncs;
  }

  void add_control() {
    add("lddw", Kind::load_imm64, Op::none, 64, 0x18, {"r{d} = {x} ll", "lddw r{d}, {i}"});
    add("lddw_array", Kind::load_array, Op::none, 64, 0x18, {"r{d} = map[{n}]"});
    add("lddw_region", Kind::load_region, Op::none, 64, 0x18,
        {"r{d} = map[{n}][0]+{i}", "r{d} = map[{n}][0]"});
    add("ja", Kind::jump, Op::none, 64, kJmp, {"goto {t}", "ja {t}"});
    add("ja32", Kind::jump, Op::none, 32, kJmp32, {"gotol {t}", "ja32 {t}"}).needs = kCpuV4;
    add("may_goto", Kind::may_goto, Op::none, 64, 0xe5, {"may_goto {t}"}).needs = kMayGoto;
    add("gotox", Kind::indirect_jump, Op::none, 64, 0x0d, {"gotox r{d}"}).needs = kIndirectJumps;
    add("lddw_label", Kind::load_label, Op::none, 64, 0x18, {"r{d} = label[{t}]"}).needs =
        kIndirectJumps;
    add("lddw_function", Kind::load_function, Op::none, 64, 0x18, {"r{d} = subprog[{t}]"}).needs =
        kCallbacks;
    add("nospec", Kind::barrier, Op::none, 64, 0xc2, {"nospec"}).needs = kSpeculationBarrier;
    add_kfunc_calls();
    add("tail_call", Kind::tail_call, Op::none, 64, 0x85,
        {"call bpf_tail_call#12", "call bpf_tail_call", "tail_call"})
        .fixed_imm = 12;
    add("call_helper", Kind::helper_call, Op::none, 64, 0x85,
        {"call unknown#{i}", "call {n}#{i}", "call {i}", "call helper {i}"});
    add("callx", Kind::register_call, Op::none, 64, 0x8d, {"callx r{d}", "call r{d}"});
    add("call_local", Kind::local_call, Op::none, 64, 0x85, {"call {t}", "call local {t}"});
    add("exit", Kind::exit, Op::none, 64, 0x95, {"exit"});
  }
};

}  // namespace

std::span<const Form> all_forms() {
  static const Table table;
  return table.forms;
}

std::vector<const Form*> forms_of(Kind kind) {
  std::vector<const Form*> found;
  for (const Form& form : all_forms()) {
    if (form.kind == kind) found.push_back(&form);
  }
  return found;
}

const Form& form_named(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Form*> index;
    for (const Form& form : all_forms()) index[form.name] = &form;
    return index;
  }();
  const auto found = by_name.find(name);
  if (found == by_name.end()) throw ToolError("no instruction form is named {}", name);
  return *found->second;
}

const Form& plain_form_of(const Form& form) {
  return form_named(form.name.substr(form.name.find('_') + 1));
}

const Form& form_for(Op op, unsigned bits, bool has_src) {
  const auto found = std::ranges::find_if(all_forms(), [&](const Form& form) {
    return form.op == op && form.bits == bits && form.has_src == has_src && !form.has_off();
  });
  if (found == all_forms().end()) throw ToolError("no form for operation {}", static_cast<int>(op));
  return *found;
}

}  // namespace jitcheck::bpf

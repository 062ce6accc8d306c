#include "bpf/import/inputs.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <ranges>
#include <set>

#include "bpf/case/environment.hpp"
#include "bpf/import/helper_ids.hpp"
#include "bpf/import/origins.hpp"
#include "support/random.hpp"

namespace jitcheck::importers {
namespace {

using bpf::Input;
using bpf::Location;

// The first region has the context, its fields that become pointers, a packet, and the rest of the
// kernel.
constexpr std::size_t kContextSize = 256, kWideFields = 512, kPacket = 1024, kPacketSize = 512,
                      kKernel = 2048, kMemorySize = 16 << 10;
constexpr std::size_t kStreamSize = 4096;
constexpr std::array kPacketStartFields{0UL, 76UL};  // of xdp_md and __sk_buff; the end is next

// Bounded by work and not by time, so that a file always gives the same case.
constexpr std::size_t kMostAttempts = 6000, kMostSteps = 12'000'000, kMostInputs = 128;
constexpr std::uint32_t kStepsOfAnAttempt = 20'000;
constexpr unsigned kMostRepairs = 24, kTriesOfABranch = 3, kMostRestarts = 64;
constexpr std::uint32_t kStandInForTask = 2999;

Word read_bytes(const bpf::Case& test_case, const Input& input, const Origin& origin) {
  const auto given = input.regions.find(origin.region);
  const bpf::Bytes& base = test_case.regions[origin.region].bytes;
  Word value = 0;
  for (std::size_t at = origin.offset; at < std::min(origin.offset + origin.size, base.size());
       ++at) {
    const bool is_given = given != input.regions.end() && at < given->second.size();
    value |= Word{is_given ? given->second[at] : base[at]} << ((at - origin.offset) * 8);
  }
  return value;
}

Input with_bytes(const bpf::Case& test_case, Input input, const Origin& origin, Word value) {
  const bpf::Bytes& base = test_case.regions[origin.region].bytes;
  bpf::Bytes& given = input.regions[origin.region];
  const std::size_t end = std::min(origin.offset + origin.size, base.size());
  while (given.size() < end) given.push_back(base[given.size()]);
  for (std::size_t at = origin.offset; at < end; ++at, value >>= 8)
    given[at] = static_cast<std::uint8_t>(value);
  return input;
}

// Values that may turn a branch, if the program adds to, shifts, swaps or masks what it has loaded.
std::vector<Word> guesses_for(const Comparison& comparison, Word loaded) {
  const Word other = comparison.other, equal = loaded + other - comparison.value;
  const unsigned bits = comparison.origin.size * 8;
  std::vector<Word> guesses{equal,
                            equal + 1,
                            equal - 1,
                            other,
                            0,
                            ~Word{0},
                            loaded ^ other,
                            other + 64,
                            __builtin_bswap64(other) >> (64 - bits),
                            other * ((Word{1} << 32) + 1)};
  for (const unsigned shift : {4, 8, 16, 24, 32})
    guesses.push_back(shift < bits ? other << shift : 0);
  std::vector<Word> fresh;
  for (const Word guess : guesses) {
    const Word value = zero_extend(guess, bits);
    if (value != loaded && !std::ranges::contains(fresh, value)) fresh.push_back(value);
  }
  return fresh;
}

class Search {
 public:
  Search(bpf::Case& test_case, Word seed) : case_(test_case), seed_(seed) {
    limits_.max_steps = std::max<std::uint32_t>(
        kStepsOfAnAttempt, std::min<std::size_t>(2 * test_case.slot_count(), bpf::kMaxSteps));
  }

  Reach run(const OwnInput& own) && {
    for (unsigned restarts = 0; restarts <= kMostRestarts; ++restarts) {
      may_edit_ = restarts != kMostRestarts;
      has_edited_ = false;
      explore();
      if (!has_edited_) break;
    }
    if (own.packet || own.context) take(own);
    Reach reach{.notes = {notes_.begin(), notes_.end()}};
    for_each_instruction(case_, [&](const bpf::Instruction&, Location at) {
      if (at.program != 0) return;
      ++reach.total;
      reach.reached += ways_[at.program][at.function][at.index] != 0 ? 1 : 0;
    });
    if (kept_.empty()) reach.failure = first_error_;
    if (!kept_.empty()) case_.inputs = std::move(kept_);
    return reach;
  }

 private:
  static std::uint8_t way(bool is_taken) { return is_taken ? 2 : 1; }
  static bool loads_field(const bpf::Instruction& load, std::size_t offset) {
    return load.form->name == "ldxw" && as_word(load.off) == offset;
  }
  bpf::Instruction& instruction_in(Location at) {
    return case_.programs[at.program].functions[at.function].code[at.index];
  }
  std::uint8_t& ways_of(Location at) { return ways_[at.program][at.function][at.index]; }
  [[nodiscard]] bool is_over() const {
    return has_edited_ || attempts_ >= kMostAttempts || steps_ >= kMostSteps ||
           kept_.size() == kMostInputs;
  }

  void explore() {
    kept_.clear();
    pending_.clear();
    tries_.clear();
    kept_steps_ = attempts_ = steps_ = 0;
    ways_.assign(case_.programs.size(), {});
    for_each_function(case_, [&](const bpf::Function& function, Location at) {
      ways_[at.program].emplace_back(function.code.size());
    });
    try_input({seed_});
    try_input(random_input());
    for (; !pending_.empty() && !is_over(); pending_.pop_front()) {
      const auto& [input, comparisons] = pending_.front();
      std::set<std::tuple<Location, std::uint32_t, std::size_t>> seen;
      for (const Comparison& each : comparisons) {
        if (seen.emplace(each.at, each.origin.region, each.origin.offset).second) turn(input, each);
      }
    }
  }

  // The search has shown which fields of the context the program takes for pointers.
  void take(const OwnInput& own) {
    bpf::Bytes& memory = case_.regions[0].bytes;
    if (own.context && own.context->size() > kContextSize)
      throw bpf::InvalidCase(0, std::format("--context has over {} bytes", kContextSize));
    if (own.context) std::ranges::copy(*own.context, memory.begin());
    if (own.packet) place_packet(*own.packet, !own.context);
    kept_.clear();
    kept_steps_ = attempts_ = steps_ = 0;
    for_each_instruction(case_, [&](const bpf::Instruction&, Location at) { ways_of(at) = 0; });
    may_edit_ = false;
    first_error_.clear();
    try_input({seed_});
  }

  void place_packet(const bpf::Bytes& packet, bool sets_length) {
    // A socket buffer's length is its first field, where XDP has the start of the packet.
    const auto starts = kPacketStartFields | std::views::reverse;
    const auto field =
        std::ranges::find_if(starts, [&](std::size_t each) { return fields_.contains(each); });
    if (field == starts.end())
      throw bpf::InvalidCase(0, "--packet: the program reads no packet through its context");
    bpf::Bytes& memory = case_.regions[0].bytes;
    const Word start = bpf::region_address(0) + memory.size();
    memory.append_range(packet);
    for (const auto& [at, pointer] :
         {std::pair{*field, start}, {*field + 4, start + packet.size()}})
      std::memcpy(&memory[kWideFields + (2 * at)], &pointer, sizeof pointer);
    const auto length = static_cast<std::uint32_t>(packet.size());
    if (sets_length && *field != 0) std::memcpy(memory.data(), &length, sizeof length);
  }

  [[nodiscard]] Input random_input() const {
    Random random(seed_);
    Input input{random.next(), {{0, bpf::Bytes(kContextSize)}, {1, bpf::Bytes(kStreamSize / 4)}}};
    for (auto& [region, bytes] : input.regions)
      std::ranges::generate(bytes, [&] { return random.next(); });
    return input;
  }

  void turn(const Input& input, const Comparison& comparison) {
    const auto is_selected = [&] {
      return !is_over() && (ways_of(comparison.at) & way(!comparison.is_taken)) == 0;
    };
    Origin origin = comparison.origin;
    if (!is_selected() || origin.kind == Origin::Kind::constant ||
        ++tries_[comparison.at] > 2 * kTriesOfABranch)
      return;
    if (origin.kind == Origin::Kind::bytes) {
      for (const Word guess : guesses_for(comparison, read_bytes(case_, input, origin))) {
        if (is_selected()) try_input(with_bytes(case_, input, origin, guess));
      }
      return;
    }
    // Gives the map one more entry, so that the lookup that missed finds one.
    const bpf::Region& map = case_.regions[origin.region];
    origin.size = 1;
    while (origin.offset < map.bytes.size() && read_bytes(case_, input, origin) != 0)
      origin.offset += map.map->slot_size();
    try_input(with_bytes(case_, input, origin, 2));
  }

  void try_input(Input input) {
    for (unsigned repairs = 0; repairs <= kMostRepairs && !is_over(); ++repairs) {
      const bpf::Attempt attempt = bpf::attempt(case_, input, limits_);
      ++attempts_;
      steps_ += attempt.trace.step_count;
      widen_loads(attempt);
      if (has_edited_) return;
      if (attempt.error && first_error_.empty()) first_error_ = *attempt.error;
      if (attempt.error && !attempt.stray) return keep_as_start(input, attempt);
      if (!attempt.error) return keep_if_new(std::move(input), attempt);
      const auto origin = follow_origins(case_, attempt).of_stray;
      if (!origin || !repair(input, *origin, attempt)) return keep_as_start(input, attempt);
    }
  }

  // With no good input yet, another way through a bad one may give one.
  void keep_as_start(const Input& input, const bpf::Attempt& attempt) {
    if (kept_.empty() && pending_.size() < kMostInputs)
      pending_.emplace_back(input, follow_origins(case_, attempt).comparisons);
  }

  void keep_if_new(Input input, const bpf::Attempt& attempt) {
    const std::vector<Location>& path = attempt.trace.path;
    if (kept_steps_ + path.size() > bpf::kMaxSteps) return;
    bool is_new = false;
    for (std::size_t step = 0; step < path.size(); ++step) {
      const bpf::Instruction& instruction = instruction_at(case_, path[step]);
      const std::uint8_t taken = way(instruction.kind() == bpf::Kind::branch &&
                                     path[step + 1].index == instruction.target);
      is_new = is_new || (ways_of(path[step]) & taken) == 0;
      ways_of(path[step]) |= taken;
    }
    if (!is_new) return;
    kept_steps_ += path.size();
    pending_.emplace_back(input, follow_origins(case_, attempt).comparisons);
    kept_.push_back(std::move(input));
  }

  // Makes what the run took for a pointer point to memory. False if it cannot.
  bool repair(Input& input, const Origin& origin, const bpf::Attempt& attempt) {
    if (origin.kind == Origin::Kind::miss) return false;
    if (origin.kind == Origin::Kind::constant || origin.size != sizeof(Word))
      return edit_load(origin, attempt);
    const Word loaded = read_bytes(case_, input, origin);
    const Word offset = attempt.stray->address - loaded;
    const Word object = kKernel + (scramble(origin.region, origin.offset) % 8 * 512);
    const Word pointer =
        bpf::region_address(0) + (offset < kMemorySize - object - 8 ? object : object - offset);
    input = with_bytes(case_, std::move(input), origin, pointer);
    return pointer != loaded;
  }

  // As the verifier does for an address in the code, and for a packet's ends in a context.
  bool edit_load(const Origin& origin, const bpf::Attempt& attempt) {
    bpf::Instruction& load = instruction_in(origin.load);
    if (may_edit_ && origin.kind == Origin::Kind::constant) {
      load = bpf::region_pointer(load.dst, 0, kKernel);
      notes_.insert("constants that are used as pointers point to memory");
      has_edited_ = true;
    } else if (may_edit_ && origin.region == 0 && origin.offset < kContextSize &&
               loads_field(load, origin.offset)) {
      make_pointers(origin.offset, std::ranges::contains(kPacketStartFields, origin.offset));
      widen_loads(attempt);
    }
    return false;
  }

  void make_pointers(std::size_t first, bool with_next) {
    fields_.insert({first, with_next ? first + 4 : first});
    for (const std::size_t field : {with_next ? first + 4 : first, first}) {
      const Word pointer = bpf::region_address(0) + kPacket + (field == first ? 0 : kPacketSize);
      std::memcpy(&case_.regions[0].bytes[kWideFields + (2 * field)], &pointer, sizeof pointer);
    }
    notes_.insert(
        "32-bit pointers in the context are loaded as 64-bit ones, as the verifier has them");
  }

  // Only a run shows which register holds the context.
  void widen_loads(const bpf::Attempt& attempt) {
    for (const bpf::Event& event : attempt.trace.events) {
      const std::size_t field = event.address.bits - bpf::region_address(0);
      bpf::Instruction& load = instruction_in(event.at);
      if (!may_edit_ || !fields_.contains(field) || !loads_field(load, field)) continue;
      load.form = &bpf::form_named("ldxdw");
      load.off = static_cast<std::int16_t>(kWideFields + (2 * field));
      has_edited_ = true;
    }
  }

  bpf::Case& case_;
  Word seed_;
  bpf::RunLimits limits_{.recorded_steps = kStepsOfAnAttempt, .records_path = true};
  std::set<std::string> notes_;
  std::set<std::size_t> fields_;  // of the context, that are pointers
  std::string first_error_;
  bool may_edit_ = true, has_edited_ = false;
  // Since the program was last edited.
  std::vector<std::vector<std::vector<std::uint8_t>>> ways_;  // by location, a bit for each way on
  std::vector<Input> kept_;
  std::deque<std::pair<Input, std::vector<Comparison>>> pending_;
  std::map<Location, unsigned> tries_;
  std::size_t attempts_ = 0, steps_ = 0, kept_steps_ = 0;
};

}  // namespace

Reach find_inputs(bpf::Case& test_case, Word seed, const OwnInput& own) {
  test_case.regions[0].bytes.resize(kMemorySize);
  test_case.regions[1].bytes.resize(kStreamSize);
  bool follows_task = false;
  for_each_instruction(test_case, [&](bpf::Instruction& each, Location) {
    if (each.kind() != bpf::Kind::helper_call) return;
    follows_task = follows_task || each.imm == bpf::kGetCurrentTaskBtf;
    if (each.imm == bpf::kGetCurrentTaskBtf) each.imm = kStandInForTask;
    if (!bpf::is_fixed_helper(each.imm) && each.imm != bpf::kLoopId)
      test_case.helpers[each.imm] = behaviour_of(each.imm);
  });
  Reach reach = Search(test_case, seed).run(own);
  if (follows_task)
    reach.notes.emplace_back("bpf_get_current_task_btf is called, where a JIT might inline it");
  return reach;
}

}  // namespace jitcheck::importers

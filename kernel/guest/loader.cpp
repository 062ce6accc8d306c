#include "kernel/guest/loader.hpp"

#include <cstring>

#include "bpf/case/context.hpp"
#include "kernel/guest/kernel_image.hpp"

namespace jitcheck::guest {
namespace {

using loader::kFirstDescriptor;
using loader::kUserArena;
using loader::Loadable;
using loader::no_attributes;

// Asks the kernel for all that it has made of one program.
class ProgramQuery {
 public:
  ProgramQuery(Script& script, std::uint32_t descriptor, const Loadable::Program& program) {
    constexpr std::uint32_t kPart = kOutput.size / 6;
    bpf_prog_info info{};
    Word place = kOutput.start;
    for (auto* address : {&info.xlated_prog_insns, &info.jited_prog_insns, &info.jited_func_lens,
                          &info.jited_ksyms, &info.line_info, &info.jited_line_info})
      *address = std::exchange(place, place + kPart);
    info.xlated_prog_len = info.jited_prog_len = kPart;
    // The verifier may have removed functions and lines, so there are at most that many.
    info.nr_jited_func_lens = info.nr_jited_ksyms = program.functions.size() + 1;
    info.nr_line_info = info.nr_jited_line_info =
        std::min<std::size_t>(program.slots.size(), kMostLines);
    info.line_info_rec_size = sizeof(bpf_line_info);
    info.jited_line_info_rec_size = sizeof(Word);
    bpf_attr attributes = no_attributes();
    attributes.info = {descriptor, sizeof info, script.place_one(info)};
    call_bpf(script, BPF_OBJ_GET_INFO_BY_FD, script.place_one(attributes));
    const Word at = attributes.info.info;
    const auto print = [&](Word address, Word size) {
      return script.add(JITCHECK_PRINT, {address, size});
    };
    info_ = print(at, sizeof info);
    slots_ = script.add(JITCHECK_PRINT,
                        {info.xlated_prog_insns, 0, at + offsetof(bpf_prog_info, xlated_prog_len)});
    words_ = script.add(JITCHECK_PRINT,
                        {info.jited_prog_insns, 0, at + offsetof(bpf_prog_info, jited_prog_len)});
    sizes_ = print(info.jited_func_lens, sizeof(std::uint32_t) * info.nr_jited_func_lens);
    starts_ = print(info.jited_ksyms, sizeof(Word) * info.nr_jited_ksyms);
    lines_ = print(info.line_info, sizeof(bpf_line_info) * info.nr_line_info);
    addresses_ = print(info.jited_line_info, sizeof(Word) * info.nr_line_info);
  }

  [[nodiscard]] BootedProgram read(const Transcript& transcript, const std::string& log) const {
    const bpf_prog_info info = transcript.items<bpf_prog_info>(info_).at(0);
    BootedProgram program{log,
                          transcript.items<bpf::Slot>(slots_),
                          transcript.items<std::uint32_t>(words_),
                          transcript.items<std::uint32_t>(sizes_),
                          transcript.items<Word>(starts_),
                          transcript.items<bpf_line_info>(lines_),
                          transcript.items<Word>(addresses_)};
    program.function_sizes.resize(info.nr_jited_func_lens);
    program.function_starts.resize(info.nr_jited_func_lens);
    program.lines.resize(std::min<std::size_t>(info.nr_line_info, program.lines.size()));
    program.line_addresses.resize(program.lines.size());
    return program;
  }

 private:
  static constexpr std::size_t kMostLines = 64;  // as the console is slow

  Script::Step info_, slots_, words_, sizes_, starts_, lines_, addresses_;
};

// The steps for one case. It starts with no descriptor open, so it knows the number of each.
class Job {
 public:
  Job(Script& script, const Loadable& loadable, const loader::KernelBtf* btf,
      const RunOptions& run_options)
      : script_(script), run_options_(run_options), start_(script.add(JITCHECK_START_JOB)) {
    const loader::Requests requests =
        requests_for(loadable, {script.placer(), btf, kLog, run_options.full_log});
    for (const loader::Request& request : requests.calls) {
      if (request.command == BPF_PROG_LOAD) {
        load(request, loadable, requests.first_program + request.index);
        continue;
      }
      make_request(script, request, loadable);
      if (request.command == BPF_MAP_CREATE && loadable.is_run &&
          loadable.maps[request.index].type == Loadable::Map::Type::arena)
        fill_arena(loadable.maps[request.index], kFirstDescriptor + request.index);
    }
    loaded_ = script.add(JITCHECK_PRINT);
    if (loadable.is_run) {
      traces_function(loadable.machine.program_type)
          ? trace(requests.first_program, loadable.machine)
          : run(requests.first_program);
      print_effects(loadable, requests);
    }
    script.add(kMunmap, {kUserArena, bpf::kArenaSize}, JITCHECK_ALSO_AFTER_FAILURE);
    script.add(kCloseRange, {kFirstDescriptor, requests.end}, JITCHECK_ALSO_AFTER_FAILURE);
    if (run_options.freeing && loadable.is_run) script.add(kSleep, {script.place_one(timespec{1})});
    end_ = script.add(JITCHECK_PRINT, {}, JITCHECK_ALSO_AFTER_FAILURE);
  }

  [[nodiscard]] GuestResult read(const Transcript& transcript) const {
    if (!transcript.printed(start_))
      throw InputError("the guest's kernel does not get as far as the case:\n{}",
                       last_lines(transcript.messages_after(0), 40));
    if (!transcript.printed(end_))
      return {transcript.printed(loaded_) ? GuestResult::End::died : GuestResult::End::died_loading,
              transcript.messages_after(start_)};
    GuestResult run{.log = transcript.messages_after(start_, end_)};
    for (const Load& load : loads_) {
      const std::string log = transcript.printed(load.log).value_or("");
      if (const int error = transcript.error_of(load.call))
        return {
            error == loader::kNotSupported ? GuestResult::End::refused : GuestResult::End::rejected,
            log};
      if (load.query) run.programs.push_back(load.query->read(transcript, log));
    }
    if (attach_ != 0 && transcript.error_of(attach_) == loader::kNotSupported)
      throw bpf::Inexpressible("this kernel cannot attach a program to one of its functions");
    for (Script::Step step = start_; step < end_; ++step) {
      if (const int error = transcript.error_of(step))
        throw InputError("the guest's kernel cannot set the case up (step {}): {}", step - start_,
                         std::strerror(error));
    }
    if (result_ != 0) run.result = transcript.items<std::uint32_t>(result_).at(0);
    for (const Script::Step step : regions_)
      run.regions.push_back(transcript.items<std::uint8_t>(step));
    for (const Script::Step step : streams_)
      run.error_streams.push_back(transcript.printed(step).value_or(""));
    if (module_log_ != 0) run.module_log = entries_in(transcript, module_log_);
    return run;
  }

 private:
  struct Load {
    Script::Step call = 0, log = 0;
    std::optional<ProgramQuery> query;
  };

  void fill_arena(const Loadable::Map& map, std::uint32_t descriptor) {
    script_.add(kMmap, {kUserArena, bpf::kArenaSize, kReadAndWrite, kSharedAndFixed, descriptor});
    // A page is present once it has been touched.
    for (const Range& page : bpf::arena_pages(0))
      script_.add(JITCHECK_COPY,
                  {kUserArena + page.start, script_.place_all(map.content), map.content.size()});
  }

  void load(const loader::Request& request, const Loadable& loadable, std::uint32_t descriptor) {
    Load& load = loads_.emplace_back(Load{make_request(script_, request, loadable)});
    load.log =
        script_.add(JITCHECK_PRINT_TEXT, {kLog.start},
                    run_options_.code ? JITCHECK_ALSO_AFTER_FAILURE : JITCHECK_ONLY_AFTER_FAILURE);
    if (run_options_.code)
      load.query.emplace(script_, descriptor, loadable.programs[request.index]);
  }

  void run(std::uint32_t program) {
    const Word at = script_.place_one(run_attributes(script_, program));
    call_bpf(script_, BPF_PROG_TEST_RUN, at);
    result_ = script_.add(JITCHECK_PRINT, {at + offsetof(bpf_attr, test.retval), 4});
  }

  void trace(std::uint32_t program, const bpf::Machine& machine) {
    bpf_attr attributes = no_attributes();
    attributes.link_create.prog_fd = program;
    attributes.link_create.attach_type =
        machine.program_type == bpf::ProgramType::fentry ? BPF_TRACE_FENTRY : BPF_TRACE_FEXIT;
    attach_ = call_bpf(script_, BPF_LINK_CREATE, script_.place_one(attributes));
    send_to_module(script_, run_options_.traced_call);
  }

  void print_region(const Loadable::Map& map, std::uint32_t descriptor) {
    const std::size_t size = map.content.size() / map.entries;
    for (std::uint32_t key = 0; key < map.entries; ++key)
      call_bpf(script_, BPF_MAP_LOOKUP_ELEM,
               script_.place_one(loader::element_attributes(script_.placer(), descriptor, key,
                                                            kOutput.start + (key * size))));
    regions_.push_back(script_.add(JITCHECK_PRINT, {kOutput.start, map.content.size()}));
  }

  void print_error_stream(std::uint32_t program) {
    // BPF_PROG_STREAM_READ_BY_FD, which older headers lack.
    constexpr int kReadStream = 37;
    constexpr std::uint32_t kErrors = 2, kMostBytes = 256;
    struct Attributes {
      Word buffer;
      std::uint32_t size, stream, program;
      std::array<std::uint8_t, sizeof(bpf_attr)> rest{};
    };
    const Word buffer = script_.place_all(std::vector<char>(kMostBytes + 1));
    call_bpf(script_, kReadStream,
             script_.place_one(Attributes{buffer, kMostBytes, kErrors, program}));
    streams_.push_back(script_.add(JITCHECK_PRINT_TEXT, {buffer}));
  }

  void print_effects(const Loadable& loadable, const loader::Requests& requests) {
    for (std::uint32_t map = 0; map < loadable.maps.size(); ++map) {
      if (loadable.maps[map].type == Loadable::Map::Type::region)
        print_region(loadable.maps[map], kFirstDescriptor + map);
    }
    for (std::uint32_t program = requests.first_program;
         run_options_.error_streams && program < requests.end; ++program)
      print_error_stream(program);
    if (run_options_.module_log) module_log_ = print_module_log(script_);
  }

  Script& script_;
  const RunOptions& run_options_;
  Script::Step start_, loaded_ = 0, attach_ = 0, result_ = 0, module_log_ = 0, end_ = 0;
  std::vector<Load> loads_;
  std::vector<Script::Step> regions_, streams_;
};

// The pages that the process itself needs are left as they are.
void fill_user_page(Script& script, Word page) {
  if (page < kOutput.end() || Range{kUserArena, bpf::kArenaSize}.holds(page)) return;
  script.add(JITCHECK_START_JOB);
  script.add(kMmap, {page, bpf::kPageSize, kReadAndWrite, kAnonymousAndFixed, ~Word{0}});
  script.add(JITCHECK_COPY,
             {page, script.place_all(bpf::Bytes(bpf::kPageSize, 0xa5)), bpf::kPageSize});
}

}  // namespace

bpf_attr run_attributes(Script& script, std::uint32_t program_descriptor) {
  const std::vector<char> packet(64);
  bpf_attr attributes = no_attributes();
  attributes.test.prog_fd = program_descriptor;
  attributes.test.data_in = script.place_all(packet);
  attributes.test.data_size_in = packet.size();
  return attributes;
}

std::vector<GuestResult> run_cases(const Boot& boot, std::span<const Loadable> cases,
                                   const RunOptions& run_options) {
  std::optional<loader::KernelBtf> btf;
  if (std::ranges::any_of(cases, &Loadable::needs_kernel_btf))
    btf.emplace(boot.kernel / kDebugInfoFile);
  std::vector<GuestResult> runs;
  while (runs.size() < cases.size()) {
    Script script;
    const Script::Step ready = set_up(
        script, boot.machine, run_options.module_log || run_options.addresses_to_use_up != 0);
    if (run_options.addresses_to_use_up != 0)
      send_to_module(script, {.command = reproducers::ModuleRequest::kMoveAway,
                              .arguments = {run_options.addresses_to_use_up}});
    for (const Word page : run_options.user_pages) fill_user_page(script, page);
    std::vector<Job> jobs;
    for (const Loadable& loadable : cases.subspan(runs.size()))
      jobs.emplace_back(script, loadable, btf ? &*btf : nullptr, run_options);
    const Transcript transcript = run_script(boot, script);
    require_boot(transcript, ready);
    for (const Job& job : jobs) {
      if (runs.emplace_back(job.read(transcript)).end >= GuestResult::End::died_loading) break;
    }
    if (run_options.stops_at_death) break;
  }
  return runs;
}

}  // namespace jitcheck::guest

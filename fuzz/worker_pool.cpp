#include "fuzz/worker_pool.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "bpf/case/printer.hpp"
#include "fuzz/corpus.hpp"
#include "support/digest.hpp"
#include "support/process.hpp"
#include "support/progress.hpp"
#include "support/random.hpp"

namespace jitcheck::fuzz {
namespace {

// If this many workers in a row die almost at once, starting more of them will not help.
constexpr std::size_t kMostEarlyDeaths = 50;
constexpr std::uint64_t kTestsOfAnEarlyDeath = 100;
constexpr unsigned kVictimsOfADeadlyCase = 3;

// A worker that was only slow loses nothing: the next one runs its case with the long limit.
Seconds get_stall_timeout(SharedState::Phase phase, bool is_stopped) {
  if (is_stopped) return Seconds(3);
  return Seconds(phase == SharedState::Phase::testing ? 20 : 600);
}

// A worker has one thread, and the namespaces of the process that forked it.
WorkerRecord describe_worker(pid_t pid, unsigned job) {
  utsname names{};
  uname(&names);
  WorkerRecord record{
      names.nodename, as_word(pid), as_word(pid), {}, job, as_word(std::time(nullptr))};
  for (const char* name : kNamespaceNames) {
    struct stat link{};
    stat(std::format("/proc/self/ns/{}", name).c_str(), &link);
    record.namespaces.push_back({link.st_dev, link.st_ino});
  }
  return record;
}

}  // namespace

WorkerPool::WorkerPool(const Plan& plan, oracle::Oracle& oracle, triage::Triage& triage,
                       journal::Journal& journal)
    : plan_(plan), oracle_(oracle), triage_(triage), journal_(journal) {
  for (const fs::path& directory : {inbox_, corpus_, logs_}) make_directory(directory);
}

void WorkerPool::start() {
  for (unsigned job = 0; job < plan_.jobs; ++job) spawn(job, 0);
}

void WorkerPool::kill_all() {
  children_.kill_all();
  for (const auto& [pid, slot] : slots_) cpu_of_ended_ += state_.jobs[slot.job].cpu_seconds;
  slots_.clear();
}

void WorkerPool::spawn(unsigned job, unsigned victims) {
  // No other shard, worker or earlier run on this directory makes the same programs.
  const Word stream = scramble(scramble(plan_.seed, plan_.shard),
                               scramble(journal_.now().earlier.programs, spawned_++));
  Assignment assignment{.shared = state_,
                        .job = job,

                        // libFuzzer takes zero for "choose one".
                        .seed = static_cast<std::uint32_t>(stream >> 33) | 1U,
                        .retries = victims != 0,
                        .shares_corpus = plan_.jobs > 1,
                        .corpus = corpus_,
                        .inbox = inbox_,
                        .log = logs_ / std::format("worker-{}.log", job),
                        .machines = plan_.machines,
                        .seeds = plan_.seeds,
                        .focus = plan_.focus};
  if (plan_.runs)
    assignment.runs = (*plan_.runs / plan_.jobs) + (job < *plan_.runs % plan_.jobs ? 1 : 0);
  SharedState::Job& state = state_.jobs[job];
  state.phase = SharedState::Phase::starting;
  state.cpu_seconds = 0;
  const Slot slot{job, victims, state.tests, state.tests};
  const pid_t pid = children_.spawn([&] { become_worker(assignment, oracle_, triage_); });
  slots_[pid] = slot;
  journal_.add(describe_worker(pid, job));
}

void WorkerPool::look_after(Seconds pause) {
  while (const auto event = children_.poll()) {
    slots_[event->pid].is_stopped = WIFSTOPPED(event->status);
    if (event->has_ended()) replace(slots_.extract(event->pid).mapped(), event->status);
  }
  // A stall is measured by adding up pauses and not by the clock, so that Ctrl-Z or a suspended
  // machine does not look like a hang.
  for (auto& [pid, slot] : slots_) {
    const SharedState::Job& job = state_.jobs[slot.job];
    slot.stalled =
        std::exchange(slot.last_test, job.tests) == job.tests ? slot.stalled + pause : Seconds{};
    if (slot.stalled < get_stall_timeout(job.phase, slot.is_stopped)) continue;
    say(std::format("worker {} hangs", pid));
    kill(pid, SIGKILL);
    slot.stalled = {};
  }
}

// The hosted JIT cannot kill a worker, so a death is never a finding.
void WorkerPool::replace(const Slot& slot, int status) {
  const SharedState::Job& job = state_.jobs[slot.job];
  cpu_of_ended_ += job.cpu_seconds;
  const SharedState::Phase phase = job.phase;
  if (job.error[0] != '\0') give_up(job);
  if (phase == SharedState::Phase::done) return;
  const bool has_died = status != 0;
  if (has_died) say(std::format("a worker died (wait status {:#x}); starting another", status));
  early_deaths_ = job.tests - slot.first_test < kTestsOfAnEarlyDeath ? early_deaths_ + 1 : 0;
  if (early_deaths_ == kMostEarlyDeaths)
    throw ToolError("workers keep dying; see {}", logs_.string());
  const bool was_on_case = has_died && phase != SharedState::Phase::starting;
  const unsigned victims = phase == SharedState::Phase::retrying ? slot.victims + 1 : 1;
  if (was_on_case && victims < kVictimsOfADeadlyCase) return spawn(slot.job, victims);
  if (was_on_case) set_aside(job);
  if (!state_.stop) spawn(slot.job, 0);
}

void WorkerPool::give_up(const SharedState::Job& job) const {
  const auto note_on_case = [&]() -> std::string {
    try {
      if (job.phase == SharedState::Phase::starting) return "";
      return "\nthe worker's case is saved as " + save_case_of(job).string();
    } catch (const std::exception&) {
      return "";  // The worker's own error, such as a full disk, is the one to report.
    }
  };
  throw SystemError("{}{}", job.error.data(), note_on_case());
}

fs::path WorkerPool::save_case_of(const SharedState::Job& job) const {
  const std::string text =
      print_case(case_from({job.recipe.data(), job.recipe_size},
                           generators::InstructionSet(oracle_.layout().features, plan_.machines),
                           seeds_for(job, plan_.seeds))
                     .test_case);
  fs::path saved =
      plan_.out / journal::kUncheckedDirectory / std::format("{:.8}.case", digest(text));
  write_file(saved, text);
  return saved;
}

void WorkerPool::set_aside(const SharedState::Job& job) {
  say(std::format("workers keep dying on {}", save_case_of(job).string()));
  const RecipeBytes recipe(job.recipe.data(), job.recipe_size);
  ++deadly_cases_;
  for (const fs::path& file : corpus_files(corpus_)) {
    if (read_file_if_present(file) == std::string(recipe.begin(), recipe.end())) fs::remove(file);
  }
}

bool WorkerPool::is_fuzzing() const {
  return std::ranges::any_of(std::span(state_.jobs).first(plan_.jobs),
                             [](const SharedState::Job& job) { return job.is_fuzzing.load(); });
}

Effort WorkerPool::effort() const {
  Effort sum{state_.jobs[0].tests - state_.jobs[0].programs};
  for (const SharedState::Job& job : std::span(state_.jobs).first(plan_.jobs)) {
    sum.tests += job.programs;
    sum.tests_of_focus += job.tests_of_focus;
  }
  return sum;
}

ProgressRecord WorkerPool::progress() const {
  ProgressRecord sum;
  for (const SharedState::Job& job : std::span(state_.jobs).first(plan_.jobs)) {
    sum.programs += job.programs;
    sum.executions += job.executions;
    sum.worker_bytes = std::max<std::uint64_t>(sum.worker_bytes, job.resident_bytes);
  }
  sum.cpu_seconds = cpu_of_ended_;
  for (const auto& [pid, slot] : slots_) sum.cpu_seconds += state_.jobs[slot.job].cpu_seconds;
  return sum;
}

}  // namespace jitcheck::fuzz

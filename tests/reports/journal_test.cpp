#include "reports/journal/journal.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <ranges>

#include "check/verdict.hpp"
#include "reports/journal/fields.hpp"
#include "reports/journal/merge.hpp"
#include "reports/journal/summary.hpp"
#include "tests/harness/errors.hpp"
#include "tests/harness/paths.hpp"
#include "tests/harness/property.hpp"

namespace jitcheck::journal {
namespace {

using tests::error_of;
using tests::mentions;

class JournalFile : public testing::Test {
 protected:
  [[nodiscard]] fs::path get_directory(const char* name = "out") const {
    return root_.path() / name;
  }
  [[nodiscard]] fs::path file() const { return get_directory() / kJournalFile; }
  [[nodiscard]] Report report(const char* name = "out") const {
    return report_on(get_directory(name), {});
  }

  void add_run(const std::vector<Record>& records, const char* name = "out",
               const char* tree = "tree") const {
    Journal journal(get_directory(name));
    journal.begin({.kernel = tree, .tree = tree});
    for (const Record& record : records) journal.add(record);
  }

  // As another version of jitcheck would write it.
  void add_bytes(std::uint32_t type, const std::string& payload) const {
    FrameWriter(file(), fs::file_size(file())).append(type, payload);
  }

  static Entry finding(const std::string& id, const std::string& part_of = "") {
    return {.finding = {.id = id}, .part_of = part_of};
  }

 private:
  TemporaryDirectory root_;
};

TEST_F(JournalFile, AnyCountOfNamespacesLeavesTheLaterFieldsReadable) {
  for (const std::uint64_t count : {7, 8, 10}) {
    fs::remove_all(get_directory());
    WorkerRecord worker{.host = "node", .pid = 5, .tid = 6, .job = 3, .started = 99};
    for (std::uint64_t index = 0; index < count; ++index)
      worker.namespaces.push_back({4, 100 + index});
    add_run({worker, worker});
    const CampaignRecord campaign = report().campaign.value();
    const WorkerRecord& read = campaign.workers.at(1);
    EXPECT_EQ(read.namespaces.size(), std::min<std::size_t>(count, 8));
    EXPECT_EQ(read.namespaces.at(6).inode, 106U);
    EXPECT_EQ(std::pair(read.job, read.started), std::pair(3U, std::uint64_t{99}));
    EXPECT_EQ(campaign.warnings.size(), count == 8 ? 0U : 1U);
  }
}

TEST_F(JournalFile, UnknownTypesAndTrailingFieldsAreSkipped) {
  add_run({});
  add_bytes(4000, "anything");
  add_bytes(0, "");
  const ProgressRecord progress{.programs = 7};
  add_bytes(type_of(progress), encode(progress) + "later fields");
  // A structure inside a record may grow too.
  Encoder inner, outer;
  std::string id = "mismatch-1", part_of = "abi-2";
  std::uint64_t kind_from_later = 99, open = 0;
  inner(id, kind_from_later);
  outer(inner.bytes, open, part_of);
  add_bytes(type_of(Entry{}), outer.bytes);

  std::string first = encode(finding("abi-2")), grown;
  Decoder{first}(grown);
  const std::string rest = first.substr(sizeof(std::uint32_t) + grown.size());
  Encoder regrown;
  regrown(grown += "later fields");
  add_bytes(type_of(Entry{}), regrown.bytes + rest);

  const Report read = report();
  EXPECT_EQ(read.fuzzing->programs, 7U);
  ASSERT_EQ(read.findings.size(), 1U);
  EXPECT_EQ(read.findings[0].others.at(0).id, "mismatch-1");
  EXPECT_EQ(read.campaign->warnings.size(), 1U);
}

TEST_F(JournalFile, EveryTruncationDropsOnlyTheTornRecordAndCanBeContinued) {
  add_run({});
  std::vector<std::uintmax_t> ends;
  for (const char* id : {"abi-1", "abi-2"}) {
    add_bytes(type_of(Entry{}), encode(finding(id)));
    ends.push_back(fs::file_size(file()));
  }
  const std::string whole = read_file(file());
  for (std::size_t size = 0; size <= whole.size(); ++size) {
    write_file(file(), whole.substr(0, size));
    const std::size_t kept = std::ranges::upper_bound(ends, size) - ends.begin();
    ASSERT_EQ(report().findings.size(), kept) << size;
    add_run({finding("abi-3")});
    ASSERT_EQ(report().findings.size(), kept + 1) << size;
    ASSERT_EQ(report().campaign->warnings.size(), 0U) << size;
  }
}

TEST_F(JournalFile, ADamagedByteCostsOnlyItsRecord) {
  add_run({});
  const std::size_t start = fs::file_size(file());
  add_bytes(type_of(Entry{}), encode(finding("abi-1")));
  const std::size_t end = fs::file_size(file());
  add_bytes(type_of(Entry{}), encode(finding("abi-2")));
  const std::string whole = read_file(file());
  for (std::size_t at = start; at < end; at += at < start + 16 ? 1 : 16) {
    std::string damaged = whole;
    damaged[at] ^= 0x10;
    write_file(file(), damaged);
    const Report read = report();
    ASSERT_EQ(read.findings.size(), 1U) << at;
    EXPECT_EQ(read.findings[0].id, "abi-2");
    EXPECT_TRUE(mentions(read.campaign->warnings.at(0), "damaged"));
  }
}

TEST_F(JournalFile, AnotherFileIsRefusedAndLeftAlone) {
  write_file(file(), "Dear diary");
  EXPECT_TRUE(mentions(error_of([&] { add_run({}); }), "this is no journal"));
  EXPECT_EQ(read_file(file()), "Dear diary");
}

TEST_F(JournalFile, AnEntryCannotNameAFileOutsideItsDirectory) {
  add_run({Entry{{.id = "abi-1", .case_path = "../mine.case"}}, finding("../abi-2")});
  EXPECT_EQ(report().findings.size(), 0U);
  EXPECT_TRUE(mentions(report().campaign->warnings.at(0), "malformed"));
}

TEST_F(JournalFile, ProofsHoldOnlyForTheirTreeAndMustAllBeThere) {
  add_run({PlanRecord{{"one", "two"}}, RuleRecord{"one"}, EndRecord{}});
  EXPECT_TRUE(mentions(check::decide(report()).line,
                       "NOT CHECKED: 1 rule left to another shard or cut off (two)"));
  add_run({RuleRecord{"two"}, EndRecord{}});
  EXPECT_EQ(check::decide(report()).outcome, ExitStatus::clean);
  add_run({}, "out", "edited");
  EXPECT_EQ(report().rules->size(), 0U);
  EXPECT_EQ(check::decide(report()).outcome, ExitStatus::not_checked);
}

TEST_F(JournalFile, MergingAgainAddsOnlyWhatIsNew) {
  add_run({ProgressRecord{.programs = 10}, finding("abi-1"), finding("abi-2", "abi-1")});
  Entry fixed = finding("hang-3");
  fixed.state = Entry::State::fixed;
  add_run({ProgressRecord{.programs = 5}, finding("abi-2"), finding("abi-1", "abi-2"), fixed},
          "other");
  merge_directories({get_directory(), get_directory("other"), get_directory()},
                    get_directory("all"));
  add_bytes(type_of(Entry{}), encode(finding("hang-3")));
  add_bytes(4000, "from a later version");
  merge_directories({get_directory(), get_directory("other"), get_directory("all")},
                    get_directory("all"));
  const Report all = report("all");
  EXPECT_EQ(all.fuzzing->programs, 15U);
  EXPECT_EQ(all.campaign->run_count, 2U);
  EXPECT_EQ(all.findings.size(), 2U);
  EXPECT_EQ(all.fixed.size(), 0U);
  EXPECT_TRUE(mentions(read_file(get_directory("all") / kJournalFile), "from a later version"));
}

TEST(JournalRecords, ArbitraryFieldsSurviveARoundTrip) {
  EXPECT_TRUE(tests::holds(300, [] {
    const FailureRecord written{*rc::gen::arbitrary<std::string>(),
                                *rc::gen::arbitrary<std::vector<std::string>>()};
    const auto read = std::get<FailureRecord>(decode(type_of(written), encode(written)).value());
    RC_ASSERT(read.error == written.error);
    RC_ASSERT(read.unmet == written.unmet);
  }));
}

TEST_F(JournalFile, MergeKeepsEachOpenFindingInAnyOrderAndIsIdempotent) {
  EXPECT_TRUE(tests::holds(40, [&] {
    std::set<std::string> open_ids;
    for (const char* name : {"left", "right", "forward", "backward"})
      fs::remove_all(get_directory(name));
    for (const char* name : {"left", "right"}) {
      std::vector<Record> records;
      for (const auto [number, is_open] : *rc::gen::container<std::map<int, bool>>(
               rc::gen::inRange(0, 200), rc::gen::arbitrary<bool>())) {
        Entry entry = finding(std::format("abi-{}", number));
        entry.state = is_open ? Entry::State::open : Entry::State::fixed;
        if (is_open) open_ids.insert(entry.finding.id);
        records.emplace_back(std::move(entry));
      }
      add_run(records, name);
    }
    merge_directories({get_directory("left"), get_directory("right")}, get_directory("forward"));
    merge_directories({get_directory("right"), get_directory("left"), get_directory("right")},
                      get_directory("backward"));
    for (const char* name : {"forward", "backward"}) {
      RC_ASSERT((report(name).findings | std::views::transform(&FindingRecord::id) |
                 std::ranges::to<std::set>()) == open_ids);
      RC_ASSERT(report(name).campaign->run_count == 2U);
    }
  }));
}

TEST(Timeline, StaysShortAndKeepsBothEnds) {
  Timeline timeline;
  for (int second = 0; second <= 100'000; ++second)
    timeline.add({.seconds = static_cast<double>(second)});
  const auto& points = timeline.points();
  EXPECT_LE(points.size(), 400U);
  EXPECT_EQ(points.front().seconds, 0);
  EXPECT_EQ(points.back().seconds, 100'000);
  EXPECT_NEAR(points[points.size() / 2].seconds, 50'000, 5'000);
}

TEST(JournalSample, VersionOneOpensWhole) {
  const Report report = report_on(tests::project_path("tests/samples/version-1-out"), {});
  EXPECT_EQ(report.campaign->warnings.size(), 0U);
  EXPECT_EQ(report.campaign->runs.at(0).patches.at(0).name, "sample.plant");
  EXPECT_EQ(report.campaign->workers.at(0).namespaces.at(7).inode, 8U);
  EXPECT_EQ(report.fuzzing->executions, 400U);
  EXPECT_EQ(report.findings.at(0).blames.at(0).callers.at(0).line, 20U);
  EXPECT_EQ(report.findings.at(0).listing, "a listing");
  EXPECT_TRUE(fs::exists(report.findings.at(0).case_path));
  EXPECT_EQ(report.fixed.at(0).rule, "order/sample");
  EXPECT_EQ(report.rules->at(0).findings.at(0), report.findings.at(0).id);
  EXPECT_EQ(report.coverage->files.at(0).points.at(1).way, "test 1: true");
  EXPECT_EQ(report.review->not_reached.at(0).text, "two();");
  EXPECT_EQ(report.not_checked, std::vector<std::string>{"sample"});
  EXPECT_TRUE(report.campaign->has_ended);
}

TEST(JournalSample, VersionTwoOpensWithTheFieldsAndTheRecordThatItAdds) {
  const Report report = report_on(tests::project_path("tests/samples/version-2-out"), {});
  EXPECT_EQ(report.campaign->warnings.size(), 0U);
  EXPECT_EQ(report.findings.at(0).verifier_log, "a log");
  EXPECT_EQ(report.review->deleted_lines, 3U);
  EXPECT_EQ(report.review->deleted_not_reached.at(0).text, "gone();");
  EXPECT_EQ(report.review->unrelated, std::vector<std::string>{"other"});
  EXPECT_EQ(report.review->newly_rejected, std::vector<std::string>{"a reason"});
  EXPECT_EQ(report.caveats, std::vector<std::string>{"a caveat"});
  EXPECT_EQ(report.waived, std::vector<std::string>{"sample"});
}

}  // namespace
}  // namespace jitcheck::journal

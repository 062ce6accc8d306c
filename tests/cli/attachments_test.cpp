// Trampolines, text patching, the JIT's assembly and freeing: each check fires on a planted bug.
#include "support/text.hpp"
#include "tests/harness/command.hpp"
#include "tests/harness/paths.hpp"

namespace jitcheck::tests {
namespace {

constexpr const char* kSweepingCheck =
    "check --kernel 7.3 --runs 1 --rule 'trampoline/*' --rule 'poke/*' --seed 1";

class Attachments : public Command {
 protected:
  // A '|' ends a line.
  std::string write_case(const std::string& text) {
    write("a.case", replace_all(text, "|", "\n"));
    return " a.case ";
  }
};

struct AttachmentFault {
  const char* name;
  const char* test_case;
  const char* from;
  const char* to;
  const char* message;
};

constexpr const char* kAroundFunction =
    "-- target function u64 (u64, u64, u64, u64, u64, u64, u64, u64, u64)|-- links|a: fentry "
    "address helpers cookie=5 stack|"
    "b: fmod_ret|c: fexit|d: fsession session-cookie|-- steps|attach a|call|attach b|attach "
    "c|attach d|call|call override=b|call skip=a";
constexpr const char* kFarOnSubprogram =
    "-- target subprogram tail-calls u64 (pointer)|-- links|a: fentry|-- steps|attach a "
    "far|call|detach a|call";
constexpr const char* kOnOperation =
    "-- machine|options: pac kcfi|-- target struct_ops u64 (arena, u32)|-- links|a: struct_ops|-- "
    "steps|attach a|call";
constexpr const char* kOverflow =
    "-- target function u64 (u64)|-- links|a: fentry stack|-- steps|attach a|overflow a seed=3";

constexpr auto kAttachmentFaults = std::to_array<AttachmentFault>({
    {"argument", kAroundFunction, "soff = is_struct_ops ? 16 : 32;", "soff = 16;",
     "sees a wrong argument"},
    {"original", kAroundFunction, "restore_args(ctx, bargs_off, a->regs_for_args);",
     "restore_args(ctx, bargs_off, 7);", "the original gets a wrong argument"},
    {"count", kAroundFunction, "func_meta = nfuncargs;", "func_meta = nfuncargs + 1;",
     "wrong count"},
    {"address", kAroundFunction, "emit(A64_STR64I(A64_R(10), A64_SP, ip_off), ctx);", "",
     "wrong address of its target"},
    {"cookie", kAroundFunction, "emit_a64_mov_i64(A64_R(10), node->cookie, ctx);", "",
     "wrong cookie"},
    {"session", kAroundFunction, "func_meta |= (1ULL << BPF_TRAMP_IS_RETURN_SHIFT);", "",
     "takes an entry for a return"},
    {"override", kAroundFunction, "A64_CBNZ(1, A64_R(10), offset)", "A64_CBZ(1, A64_R(10), offset)",
     "wrong programs"},
    {"skip", kAroundFunction, "*branch = cpu_to_le32(A64_CBZ(1, A64_R(0), offset));", "",
     "is to be skipped"},
    {"result", kAroundFunction, "emit(A64_LDR64I(A64_R(0), A64_SP, retval_off), ctx);", ";",
     "the caller gets a wrong result"},
    {"kept", kAroundFunction, "emit(A64_LDR64I(A64_R(20), A64_SP, regs_off + 8), ctx);", "",
     "x20 is"},
    {"release", kAroundFunction, "emit_call((const u64)__bpf_tramp_exit, ctx);", "",
     "never released"},
    {"size", kAroundFunction, "return ret < 0 ? ret : ret * AARCH64_INSN_SIZE;", "return ret;",
     "writes outside"},
    {"leak", kAroundFunction, "kfree(branches);", "", "leaks memory"},
    {"tail_calls", kFarOnSubprogram, "/* save function metadata */",
     "emit(A64_STR64I(A64_ZR, A64_R(26), 0), ctx);", "count of tail calls"},
    {"pad", kFarOnSubprogram, "\"\tbti j\\n\"", "\"\"", "no BTI pad"},
    {"dummy", kFarOnSubprogram, "\"\tmov x30, x9\\n\"", "\"\"", "between two writes"},
    {"flush", kFarOnSubprogram, "ret = aarch64_insn_patch_text_nosync(ip, new_insn);",
     "ret = aarch64_insn_write(ip, new_insn);", "not flushed"},
    {"mutex", kFarOnSubprogram, "mutex_unlock(&text_mutex);", "", "text_mutex"},
    {"refusal", kFarOnSubprogram, "if (replaced != old_insn) {", "if (replaced == old_insn) {",
     "a valid attachment fails"},
    {"traps", kFarOnSubprogram, "aarch64_insn_set(dst, AARCH64_BREAK_FAULT, len)",
     "aarch64_insn_set(dst, AARCH64_BREAK_FAULT, len - 4)", "freed image with traps"},
    {"rest", kAroundFunction, "jit_fill_hole(image, (unsigned int)(ro_image_end - ro_image));", "",
     "not filled with traps"},
    {"hash", kOnOperation, "emit_kcfi(cfi_get_func_hash(func_addr), ctx);",
     "emit_kcfi(cfi_bpf_hash, ctx);", "kCFI hash"},
    {"arena", kOnOperation, "emit(A64_SUB(0, dst, src, base_lo), ctx);",
     "emit(A64_SUB(1, dst, src, base_lo), ctx);", "sees a wrong argument"},
    {"guard", kOverflow, "stack_ptr[underflow_idx + 1] != PRIV_STACK_GUARD_VAL", "false",
     "is not reported"},
});

class SlowAttachmentFault : public Attachments,
                            public testing::WithParamInterface<AttachmentFault> {};

TEST_P(SlowAttachmentFault, FailsItsCase) {
  const AttachmentFault& fault = GetParam();
  const std::string run = "run --kernel 7.3" + write_case(fault.test_case);
  report(run, 0);
  EXPECT_TRUE(
      mentions(report(run + edit(fault.from, fault.to), 1).at("cases").dump(), fault.message));
}

INSTANTIATE_TEST_SUITE_P(Each, SlowAttachmentFault, testing::ValuesIn(kAttachmentFaults),
                         [](const auto& each) { return each.param.name; });

TEST_F(Attachments, TheSamplePassesOnEachTree) {
  for (const std::string& version : trees_among())
    report(
        std::format("run --kernel {} {}", version, in_project("tests/samples/attachments-v4.case")),
        0);
}

TEST_F(Attachments, EachKnownBugFailsWhereItWasSeenAndIsKnown) {
  for (const auto& [name, version] : {std::pair{"trampoline-misplaces-wide-integer", "7.3"},
                                      {"trampoline-halves-wide-integer", "6.12"},
                                      {"far-freplace-skips-function", "7.3"},
                                      {"trampoline-outgrows-page", "7.3"},
                                      {"trampoline-calls-freed-program", "6.12"},
                                      {"failed-finalize-keeps-freed-image", "6.12"},
                                      {"trampoline-loses-half-a-result", "6.1"}}) {
    const Json result =
        report(std::format("run --kernel {0} --out {1} {2}", version, name, known(name)), 1);
    EXPECT_EQ(findings_of(result, false).size(), 1U) << name;
    EXPECT_TRUE(findings_of(result, true).empty()) << name;
  }
  report("run --kernel 7.3 " + known("trampoline-calls-freed-program"), 0);
}

TEST_F(Attachments, AFindingIsMinimizedExplainedAndCompared) {
  const std::string on = " --kernel 7.3 --plant trampoline-start-time-stale";
  report("minimize" + write_case(kAroundFunction) + "-o small.case" + on, 0);
  EXPECT_TRUE(mentions(
      read_file(path() / "small.case"),
      "-- target function u64 ()\n-- links\na: fentry\n-- steps\nattach a\ncall skip=a\n"));
  const Json explained = report("explain small.case" + on, 0);
  EXPECT_TRUE(mentions(explained.at("findings").dump(), "invoke_bpf_prog"));
  EXPECT_TRUE(mentions(explained.dump(), "(trampoline)"));
  EXPECT_TRUE(mentions(report("diff small.case" + on, 0).dump(), "mov x20, x0"));
  EXPECT_TRUE(
      mentions(report("prove --rule trampoline/order" + on, 1).at("rules").dump(), "refuted"));
}

TEST_F(Attachments, ALinkThatIsOverTheLimitHasNoStackToOverflow) {
  std::string links, steps;
  for (int link = 0; link < 38; ++link) {
    links += std::format("p{}: fentry|", link);
    steps += std::format("attach p{}|", link);
  }
  const std::string text = std::format(
      "-- target function u64 ()|-- links|{}last: fentry stack|-- steps|{}attach last|overflow "
      "last",
      links, steps);
  EXPECT_EQ(report("run" + write_case(text) + "--kernel 7.3", 0).at("cases").at(0).at("status"),
            "pass");
}

TEST_F(Attachments, WhatCannotTakeThemSaysSo) {
  const std::string on = write_case(kOverflow) + "--kernel 7.3";
  for (const char* command : {"export --as c", "probe build_insn:1 ctx --case"})
    EXPECT_TRUE(mentions(error(command + on), "attachments")) << command;
}

TEST_F(Attachments, ASignatureThatAJitTurnsDownIsSkipped) {
  const std::string wide =
      write_case("-- target function u64 (struct12)|-- links|a: fentry|-- steps|attach a|call");
  EXPECT_TRUE(
      mentions(report("run --kernel 6.1" + wide, 3).at("cases").dump(), "makes no trampoline"));
}

TEST_F(Attachments, ProofsFindWhatNeedsOneDistanceOrOneValue) {
  EXPECT_TRUE(mentions(
      report("prove --kernel 7.3 --rule poke/call" +
                 edit("offset < -SZ_128M || offset >= SZ_128M;\n}\n\nstatic int gen_branch",
                      "offset < -SZ_128M || offset > SZ_128M;\n}\n\nstatic int gen_branch"),
             1)
          .dump(),
      "a valid patch succeeds"));
  const Json found = report("prove --kernel 7.3 --rule trampoline/cookie" +
                                edit("if (node->cookie == 0) {",
                                     "if (node->cookie == 0 || node->cookie == 0x31415926535) {"),
                            1);
  EXPECT_TRUE(mentions(found.at("findings").dump(), "not 0x31415926535"));
}

TEST_F(Attachments, AKnownBugThatTheBaseRejectsIsNew) {
  EXPECT_EQ(findings_of(report("run --kernel 7.3 --plant trampoline-loses-half-a-result " +
                                   known("trampoline-loses-half-a-result"),
                               1),
                        true)
                .size(),
            1U);
}

// The tree has a known bug in aligning such an argument, and this one is in its size.
TEST_F(Attachments, AKnownBugHidesNoOtherWithItsSymptom) {
  const auto id_for = [&](const std::string& arguments) {
    const Json result =
        report("run --kernel 7.3" +
                   write_case("-- target function u64 " + arguments +
                              "|-- links|a: fentry|-- steps|attach a|call") +
                   edit("int stack_slots, nregs, slots, i;",
                        "int stack_slots, nregs, slots, i;\n\tif (m->arg_size[0] == 16 && "
                        "m->arg_flags[0])\n\t\t((u8 *)m->arg_size)[0] = 8;"),
               1);
    return result.at("findings").at(0).at("id");
  };
  EXPECT_NE(id_for("(s128)"), id_for("(u64, u128, u64)"));
}

// Its allocation moves each later one, and with them a known leak.
TEST_F(Attachments, AKnownBugStaysKnownWhenAllocationsAreRenumbered) {
  const std::string plant =
      edit("jit_data = prog->aux->jit_data;\n\tif (!jit_data) {",
           "kfree(kmalloc(8, GFP_KERNEL));\n\tjit_data = prog->aux->jit_data;\n\tif (!jit_data) {");
  EXPECT_TRUE(findings_of(report(kSweepingCheck + plant, 3), true).empty());
}

TEST_F(Attachments, LostSupportAndAssemblyThatIsNotRunAreGaps) {
  write(
      "gaps.plant",
      "Two gaps.\n-- in arch/arm64/net/bpf_jit_comp.c\na->args_in_regs = i;\n-- put\nif (i > 7 && "
      "m->nr_args > 8)\n\t\treturn -ENOTSUPP;\n\ta->args_in_regs = i;\n"
      "-- in arch/arm64/net/bpf_jit_comp.c\n\"\tret x10\\n\"\n-- put\n\"\tret x10\\n\tret\\n\"\n");
  const std::string gaps =
      report(std::string(kSweepingCheck) + " --plant gaps.plant", 3).at("gaps").dump();
  EXPECT_TRUE(mentions(gaps, "the tree lacks, fentry on the function"));
  EXPECT_TRUE(mentions(gaps, "no test runs all of dummy_tramp"));
}

TEST_F(Attachments, NoFunctionOfTheJitIsLeftOut) {
  for (const std::string& version : trees_among())
    EXPECT_EQ(report("info --kernel " + version, 0).at("functions_not_run"), Json::array())
        << version;
  const std::string plant = edit(
      "bool bpf_jit_supports_fsession(void)",
      "void unheard_of(void);\nvoid unheard_of(void) {}\n\nbool bpf_jit_supports_fsession(void)");
  EXPECT_EQ(report("info --kernel 7.3" + plant, 0).at("functions_not_run"),
            Json::array({"unheard_of"}));
}

using SlowAttachments = Attachments;

TEST_F(SlowAttachments, EachPlantIsFoundByTheSweepsAlone) {
  for (const auto& [plant, version] : {std::pair{"struct-ops-garbage-frame", "7.3"},
                                       {"trampoline-image-address-48-bits", "7.3"},
                                       {"trampoline-loses-half-a-result", "7.3"},
                                       {"trampoline-start-time-stale", "7.3"},
                                       {"failed-extra-pass-stays-jited", "7.3"},
                                       {"failed-finalize-frees-twice", "6.12"},
                                       {"jit-data-dangles", "6.12"},
                                       {"jit-free-deleted", "6.12"}}) {
    const Json result =
        report(std::format("check --kernel {} --runs 1 --rule insn/neg64 --plant {} --out {}",
                           version, plant, plant),
               1);
    EXPECT_EQ(findings_of(result, true).size(), 1U) << plant;
  }
}

// It moves each image, and changes a constant in a check of the JIT's own that never fails.
TEST_F(SlowAttachments, ALongerEntryLeavesOnlyThePrologueUnchecked) {
  const Json result =
      report("check --kernel 7.3 --seed 1046058369 --runs 3000 --rule 'poke/*' --plant " +
                 shell_word(project_path("tests/cli/entry-one-word-longer.plant").string()),
             3);
  EXPECT_EQ(result.at("not_checked"), Json::array({"build_prologue"}));
}

TEST_F(SlowAttachments, RightRewritesPassADefaultCheck) {
  expect_each_to_pass_a_check("tests/trampoline-rewrites", 5);
}

}  // namespace
}  // namespace jitcheck::tests

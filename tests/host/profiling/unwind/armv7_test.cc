#include <gtest/gtest.h>

#include "host/profiling/unwind/armv7/exidx.h"
#include "tests/host/profiling/unwind/assembled_program.h"

namespace flame::test {
namespace {

constexpr int kR7 = 7;
constexpr int kLr = 14;

AssembledProgram arm(const std::string& source) {
  const std::string routines = R"(
    .globl __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1, routine
    .data
    routine: __aeabi_unwind_cpp_pr0: __aeabi_unwind_cpp_pr1:)";
  return {arch::Arch::kArmv7, source + routines};
}

constexpr const char* kMainAndLeaf = R"(
    .balign 4
    main:     push {r4, r5, lr}
    pushed:   vpush {d8}
    floats:   sub sp, sp, #12
    body:     mov r4, r0
              add r5, r4, #1
              bl leaf
    resumed:  add sp, sp, #12
    shrunk:   vpop {d8}
    last:     pop {r4, r5, pc}
    leaf:     add r0, r0, #1
              bx lr)";

TEST(Armv7, UnwindsEveryInstructionOfEitherSetWithNoTablesOrSymbols) {
  for (const std::string set : {".thumb", ".arm"}) {
    SCOPED_TRACE(set);
    auto program = arm(set + kMainAndLeaf);
    program.remove_section_headers();
    EXPECT_EQ(program.unwind({"main", {{kLr, "root"}}}), "main root");
    for (const auto& [at, slot] : std::map<std::string, size_t>{
             {"pushed", 8}, {"floats", 16}, {"body", 28}, {"shrunk", 16}, {"last", 8}}) {
      EXPECT_EQ(program.unwind({at, {}, {{slot, "root"}}}), at + " root");
    }
    EXPECT_EQ(program.unwind({"leaf", {{kLr, "resumed"}}, {{28, "root"}}}), "leaf resumed root");
  }
}

TEST(Armv7, FollowsThumbReturnAddressesOutOfArmCode) {
  const auto program = arm(R"(
    main:     push {r3, lr}
              blx leaf
    resumed:  pop {r3, pc}
    .arm; .balign 4; .type leaf, %function
    leaf:     str lr, [sp, #-4]!
    body:     mov r0, #1
              add r0, r0, r1
              ldr pc, [sp], #4)");
  EXPECT_EQ(
      program.unwind(
          {"body", {}, {{0, program.address("resumed") + 1}, {8, program.address("root") + 1}}}),
      "body resumed root");
}

TEST(Armv7, AConditionalEpilogueIsTakenWholeOrNotAtAll) {
  for (const std::string set : {".thumb", ".arm"}) {
    const auto program = arm(set + R"(
      .balign 4
      main:    push {r4, lr}
               sub sp, sp, #8
               cmp r0, #0
               itt eq
               addeq sp, sp, #8
               popeq {r4, pc}
      forever: mov r0, #1
               add r1, r1, r0
               b forever
               bl main)");
    EXPECT_EQ(program.unwind({"forever", {}, {{12, "root"}}}), "forever root") << set;
  }
}

TEST(Armv7, ReadsTableBranchesAndLiterals) {
  const auto program = arm(R"(
    main:   push {r4, lr}
            ldr r3, =-70001
            add sp, r3
            sub sp, #4
    choose: cmp r0, #1
            bhi choose
            tbb [pc, r0]
    1:      .byte (2f - 1b) / 2, (3f - 1b) / 2
    2:      b 2b
    3:      ldr r3, =70005
            add sp, r3
            pop {r4, pc}
            .ltorg)");
  EXPECT_EQ(program.unwind({"choose", {}, {{70009, "root"}}, 80000}), "choose root");
}

TEST(Armv7, UsesR7AfterAlloca) {
  const auto program = arm(R"(
    main:    push {r7, lr}
             add r7, sp, #0
             sub sp, sp, r0
             blx r1
    resumed: mov sp, r7
             pop {r7, pc})");
  EXPECT_EQ(program.unwind({"resumed", {{kR7, kStack + 64}}, {{68, "root"}}}), "resumed root");
}

// The instructions hide the frame's size, so only the table can tell.
std::string opaque_main(const std::string& directives) {
  return R"(
    main:    .fnstart
             push {r4, lr}
    pushed:  sub sp, sp, r0
             bl leaf
    resumed: udf #0
             )" +
         directives + R"(
             .fnend
    leaf:    .fnstart; bx lr; .cantunwind; .fnend)";
}

TEST(Armv7, UsesEachFormOfIndexEntryAtACallAndNowhereElse) {
  const std::map<std::string, size_t> slots = {
      {".save {r4, lr}; .pad #16", 20},
      {".save {r4, r6, lr}; .vsave {d8-d9}; .pad #2000", 2024},
      {".personality routine; .save {r4, lr}; .vsave {d8}; .pad #1000", 1012}};
  for (const auto& [directives, slot] : slots) {
    auto program = arm(opaque_main(directives));
    program.remove_section_headers();
    EXPECT_EQ(program.unwind({"leaf", {{kLr, "resumed"}}, {{slot, "root"}}}), "leaf resumed root");
    EXPECT_EQ(program.unwind({"pushed", {}, {{slot, "root"}}}).find("root"), std::string::npos);
  }
}

TEST(Armv7, CannotUnwindIsNoRootAndNothingIsGuessed) {
  EXPECT_EQ(arm(opaque_main(".cantunwind"))
                .unwind({"leaf", {{kLr, "resumed"}, {kR7, kStack}}, {{4, "root"}, {8, "root"}}}),
            "leaf resumed !no rule");
}

TEST(Armv7, StepsThroughBothKindsOfSignalFrame) {
  const auto program = arm(std::string(kMainAndLeaf) + R"(
              nop
    plain:    mov.w r7, #119; svc 0
              nop
    with_info: mov.w r7, #173; svc 0)");
  for (const auto& [restorer, r0] :
       std::map<std::string, size_t>{{"plain", 32}, {"with_info", 160}}) {
    EXPECT_EQ(program.unwind({"leaf",
                              {{kLr, restorer}},
                              {{r0 + 52, kStack + 1000}, {r0 + 56, "root"}, {r0 + 60, "main"}}}),
              "leaf " + restorer + " main root");
  }
}

std::optional<int64_t> frame_bytes(const std::vector<uint8_t>& opcodes) {
  const auto rule = host::unwind::rule_from_unwind_opcodes(opcodes);
  return rule ? std::optional(rule->cfa_offset) : std::nullopt;
}

TEST(ExceptionIndex, KnowsWhatEachOpcodePops) {
  const std::map<std::vector<uint8_t>, int64_t> sizes = {
      {{0x3f}, 256},          {{0x3f, 0x41}, 248},        {{0x84, 0x81}, 12}, {{0xa2}, 12},
      {{0xaa}, 16},           {{0x01, 0xb0, 0x01}, 8},    {{0xb1, 0x09}, 8},  {{0xb3, 0x12}, 28},
      {{0xb9}, 20},           {{0xb2, 0x81, 0x01}, 1032}, {{0xc1}, 16},       {{0xc6, 0x21}, 16},
      {{0xc7, 0x05}, 8},      {{0xc8, 0x03}, 32},         {{0xc9, 0x80}, 8},  {{0xd7}, 64},
      {{0x05, 0x97, 0x01}, 8}};
  for (const auto& [opcodes, bytes] : sizes) EXPECT_EQ(frame_bytes(opcodes), bytes) << +opcodes[0];
  const std::vector<std::vector<uint8_t>> refused = {
      {0x80, 0x00}, {0x84},       {0x9d},       {0x9f},       {0xb1, 0x00},
      {0xb1, 0x10}, {0xb4, 0xb0}, {0xca, 0xb0}, {0xd8, 0xb0}, {0xb2, 0xff, 0xff, 0xff, 0xff, 0x7f}};
  for (const auto& opcodes : refused) EXPECT_FALSE(frame_bytes(opcodes)) << +opcodes[0];
}

}  // namespace
}  // namespace flame::test

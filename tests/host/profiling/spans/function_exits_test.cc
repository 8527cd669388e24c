#include "host/profiling/spans/function_exits.h"

#include <gmock/gmock.h>

namespace flame::host::spans {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

// One function is at 0x100, and another at 0x140.
std::optional<Exits> exits_of(const unwind::Architecture& architecture,
                              const std::vector<uint8_t>& code,
                              const std::vector<uint8_t>& other = {}) {
  return find_exits(architecture, {0x100, code}, [&](uint64_t address) {
    return address - 0x140 < other.size() ? std::optional(FunctionCode{0x140, other})
                                          : std::nullopt;
  });
}

TEST(FunctionExits, AreInTheFunctionThatItJumpsToIfThatIsKnown) {
  // mov $0xc3,%al; je 0x140; ret
  const std::vector<uint8_t> code = {0xb0, 0xc3, 0x74, 0x3c, 0xc3};
  // nop; jmp *%rax
  EXPECT_THAT(exits_of(unwind::kX86_64, code, {0x90, 0xff, 0xe0})->exits,
              ElementsAre(FieldsAre(0x141, false, 0), FieldsAre(0x104, true, 0)));
  EXPECT_THAT(exits_of(unwind::kX86_64, code)->exits,
              ElementsAre(FieldsAre(0x102, false, 0), FieldsAre(0x104, true, 0)));
}

TEST(FunctionExits, AreNotGuessedInCodeThatDoesNotDecode) {
  EXPECT_FALSE(exits_of(unwind::kX86_64, {0x74, 0x01, 0xb0, 0xc3, 0xc3}));  // Into an instruction.
  EXPECT_FALSE(exits_of(unwind::kX86_64, {0xc3, 0x06, 0xc3}));
  EXPECT_FALSE(exits_of(unwind::kX86_64, {0xc3, 0xb8, 0xc3}));
}

TEST(FunctionExits, OnArmSayWhatTheyPopAndSkipConstants) {
  // push {r4, lr}; ldr r0, [pc]; pop {r4, pc}; and a constant that looks like bx lr.
  const std::vector<uint8_t> code = {0x10, 0x40, 0x2d, 0xe9, 0x00, 0x00, 0x9f, 0xe5,
                                     0x10, 0x80, 0xbd, 0xe8, 0x1e, 0xff, 0x2f, 0xe1};
  EXPECT_THAT(exits_of(unwind::kArmv7, code)->exits, ElementsAre(FieldsAre(0x108, true, 8)));
}

TEST(FunctionExits, NoteALoopBackToTheEntry) {
  // addi a0, a0, -1; bnez a0, 0x100; ret
  EXPECT_TRUE(exits_of(unwind::kRiscv64, {0x7d, 0x15, 0x7d, 0xfd, 0x82, 0x80})->loops_to_entry);
}

TEST(FunctionExtent, ReachesAsFarAsItsBranchesAndNeedsAReturn) {
  // je 0x103; ret; ret; and the next function's nop; ret
  const std::vector<uint8_t> code = {0x74, 0x01, 0xc3, 0xc3, 0x90, 0xc3};
  EXPECT_EQ(find_extent(unwind::kX86_64, {0x100, code})->bytes.size(), 4);
  // jmp *%rax; ret
  const std::vector<uint8_t> stub = {0xff, 0xe0, 0xc3};
  EXPECT_FALSE(find_extent(unwind::kX86_64, {0x100, stub}));
}

}  // namespace
}  // namespace flame::host::spans

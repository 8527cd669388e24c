#include <elf.h>
#include <gtest/gtest.h>

#include <random>

#include "agent/unwind/stack_walk.h"
#include "common/base/error.h"
#include "tests/support/programs.h"

namespace flame::agent::unwind {
namespace {

using Kind = FrameRule::Kind;

wire::BoardStack random_stack(std::mt19937_64& random, uint64_t addresses) {
  wire::BoardStack stack{.end = static_cast<wire::BoardEnd>(random() % 9),
                         .assumption = static_cast<uint32_t>(random() % 3)};
  for (uint64_t left = random() % 12; left > 0; --left) {
    const uint64_t address = random() % addresses;
    stack.frames.push_back(
        wire::board_frame(address == 0 ? 0xffffffffff600000 : address, left % 2 == 0));
  }
  return stack;
}

wire::BoardStack decoded(wire::StackDecoder& decoder, std::span<const uint64_t> encoded) {
  wire::BoardStack stack;
  decoder.decode(encoded, stack);
  return stack;
}

TEST(StackTable, EveryStackArrivesHoweverOftenTheTreeFills) {
  for (const uint64_t addresses : {3, 300, 1 << 30}) {
    std::mt19937_64 random(addresses);
    wire::StackEncoder encoder;
    wire::StackDecoder decoder;
    for (int count = 0; count < 60'000; ++count) {
      const wire::BoardStack stack = random_stack(random, addresses);
      const std::vector<uint64_t> encoded = encoder.encode(stack);
      ASSERT_TRUE(decoded(decoder, encoded) == stack) << count;
    }
  }
}

TEST(StackTable, AStackIsSpeltOutOnceAndAVariantOnlyWhereItDiffers) {
  wire::StackEncoder encoder;
  wire::BoardStack stack{.frames =
                             std::vector<wire::BoardFrame>(100, wire::board_frame(0x1234, true))};
  EXPECT_GT(encoder.encode(stack).size(), 100U);
  EXPECT_EQ(encoder.encode(stack).size(), 2U);
  stack.frames[0] = wire::board_frame(0x5678, false);
  EXPECT_EQ(encoder.encode(stack).size(), 4U);
}

TEST(StackTable, AfterAGapStacksAreLostForABoundedStretchAndNeverWrong) {
  std::mt19937_64 random(1);
  wire::StackEncoder encoder;
  wire::StackDecoder decoder;
  size_t lost = 0;
  for (size_t count = 0; count < 2 * wire::kMaxStacksPerTree; ++count) {
    const wire::BoardStack stack = random_stack(random, 2);
    const std::vector<uint64_t> encoded = encoder.encode(stack);
    if (count == 10) {
      decoder.lose_step();
    } else if (const wire::BoardStack found = decoded(decoder, encoded); !(found == stack)) {
      ASSERT_TRUE(found == wire::BoardStack{.end = wire::BoardEnd::kLost});
      ++lost;
    }
  }
  EXPECT_EQ(lost, wire::kMaxStacksPerTree - 11);
}

TEST(StackTable, NumbersThatMakeNoSenseGiveALostStack) {
  const std::vector<std::vector<uint64_t>> cases = {{16},       {16, 1}, {16, 0, 1},
                                                    {16, 0, 0}, {31, 0}, {0, 0}};
  for (const auto& encoded : cases) {
    wire::StackDecoder decoder;
    EXPECT_EQ(decoded(decoder, encoded).end, wire::BoardEnd::kLost);
  }
}

FrameEntry entry_with(std::string_view instructions) {
  return {.bytes = 16,
          .alignment_factors = "\x01\x78",
          .return_column = arch::kNative.link,
          .initial_instructions = {'\x0c', kSp, 0},
          .instructions = std::string(instructions)};
}

TEST(FrameEntry, WhatWouldMisleadOrCrashLibunwindIsRefused) {
  for (const std::string_view instructions : {
           "\x09\x03\xff\xff\x7f"sv,                // A copy of a register that there is not.
           "\x0f\x03\x2f\xfd\xff"sv,                // An expression that loops.
           "\x0f\x03\x30\x30\x1b"sv,                // One that divides.
           "\x0f\x7f"sv,                            // One that runs past the entry.
           "\x14\x03\x01"sv,                        // DW_CFA_val_offset.
           "\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n"sv,  // Remembers states without end.
       }) {
    FrameEntry entry = entry_with(instructions);
    EXPECT_FALSE(make_safe(entry)) << testing::PrintToString(instructions);
  }
  FrameEntry entry = entry_with("");
  EXPECT_TRUE(make_safe(entry));
  entry.return_column = 200;
  EXPECT_FALSE(make_safe(entry));
  entry = entry_with("");
  entry.initial_instructions.clear();
  EXPECT_FALSE(make_safe(entry));
}

TEST(FrameEntry, TheMarkOfASignedReturnAddressIsBlankedButNoOperandLikeIt) {
  FrameEntry entry = entry_with("\x2d\x0e\x2d");
  ASSERT_TRUE(make_safe(entry));
  EXPECT_EQ(entry.instructions, "\0\x0e\x2d"sv);
}

TEST(FrameEntry, AnOffsetAfterAnExpressionForTheCfaIsFromTheStackPointer) {
  const std::string expression = "\x0f\x01\x30";
  const std::string offset = "\x0e\x10";
  const std::string from_sp = {'\x0c', kSp, '\x10'};
  FrameEntry entry = entry_with(offset + expression + "\x0a" + offset + offset + "\x0b" + offset);
  ASSERT_TRUE(make_safe(entry));
  EXPECT_EQ(entry.instructions, offset + expression + "\x0a" + from_sp + offset + "\x0b" + from_sp);
}

ReadBinary reader_of(const std::string& image) {
  return [&image](uint32_t, uint64_t offset, size_t bytes) {
    return image.substr(std::min<uint64_t>(offset, image.size()), bytes);
  };
}

std::string workload(const std::string& path) {
  return test::read_file(test::build_path("workloads/native/" + path));
}

size_t places_with_rules(const std::string& image, size_t stride) {
  FrameRules rules(reader_of(image));
  size_t count = 0;
  for (uint64_t offset = 0; offset < std::min<size_t>(image.size(), 1 << 19); offset += stride) {
    const CodePlace place{offset, 1, false};
    const Kind kind = rules.at(place).kind;
    count += kind == Kind::kCall ? 1 : 0;
    Registers registers{.known = UINT64_MAX};
    if (kind == Kind::kExpression)
      rules.step(
          place, [](Word, Word&) { return true; }, registers);
  }
  return count;
}

TEST(FrameRules, ComeFromAStaticProgramThatHasNoIndexAndFromDebugFrame) {
  EXPECT_GT(places_with_rules(workload("stripped/shares-static-tables"), 16), 20'000U);
  EXPECT_GT(places_with_rules(workload("unstripped/shares-no-tables"), 1),
            places_with_rules(workload("stripped/shares-no-tables"), 1) + 500);
}

TEST(FrameRules, DamagedFilesGiveFewerRulesAndDoNoHarm) {
  const std::string whole = workload("stripped/shares-tables");
  const size_t all = places_with_rules(whole, 16);
  std::mt19937 random(1);
  size_t found = 0;
  constexpr size_t kTrials = 300;
  for (size_t trial = 0; trial < kTrials; ++trial) {
    std::string image = whole;
    for (size_t count = 0; count < image.size() / 64; ++count) {
      image[random() % image.size()] = static_cast<char>(random());
    }
    found += places_with_rules(image, 16);
  }
  EXPECT_GT(found, 0U);
  EXPECT_LT(found, kTrials * all);
}

template <typename Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Has a function at each byte from 1 on, in an .eh_frame with no index.
std::string static_program(uint32_t functions, size_t cie_padding_bytes) {
  const FrameEntry entry = entry_with("");
  const std::string cie = std::string("\0\0\0\0\1zR\0"sv) + entry.alignment_factors +
                          static_cast<char>(entry.return_column) + "\1\3" +
                          entry.initial_instructions + std::string(cie_padding_bytes, '\0');
  std::string table = bytes_of<uint32_t>(cie.size()) + cie;
  for (uint32_t start = 1; start <= functions; ++start) {
    const uint32_t back_to_cie = table.size() + 4;
    table += bytes_of(std::array<uint32_t, 5>{16, back_to_cie, start, 1, 0});
  }
  // The one section is also the table of names, in which its own follows it.
  const Elf64_Ehdr file{.e_phoff = sizeof file,
                        .e_shoff = sizeof file + sizeof(Elf64_Phdr),
                        .e_phentsize = sizeof(Elf64_Phdr),
                        .e_phnum = 1,
                        .e_shnum = 1};
  const Elf64_Shdr section{.sh_name = static_cast<uint32_t>(table.size()),
                           .sh_offset = file.e_shoff + sizeof section,
                           .sh_size = table.size()};
  return bytes_of(file) + bytes_of(Elf64_Phdr{.p_type = PT_LOAD, .p_filesz = functions + 1}) +
         bytes_of(section) + table + ".eh_frame";
}

TEST(FrameRules, ALargeStaticProgramIsIndexedOnceWhateverRunsBesideIt) {
  const std::string image = static_program(70'000, 0);
  size_t bytes_read = 0;
  FrameRules rules([&](uint32_t binary, uint64_t offset, size_t bytes) {
    bytes_read += bytes;
    return binary == 1 ? reader_of(image)(binary, offset, bytes) : std::string();
  });
  rules.at({1, 1, false});
  bytes_read = 0;
  for (uint32_t other = 2; other < 6; ++other) {
    EXPECT_NE(rules.at({other, 1, false}).kind, Kind::kNoTable);
    rules.at({1, other, false});
  }
  EXPECT_LT(bytes_read, image.size());
}

TEST(FrameRules, AHugeCieIsNotReadAgainForEachFunction) {
  for (const size_t padding_bytes : {100, 60'000}) {
    const std::string image = static_program(10, padding_bytes);
    FrameRules rules(reader_of(image));
    EXPECT_EQ(rules.at({1, 1, false}).kind == Kind::kNoTable, padding_bytes > 100);
  }
}

TEST(FrameRules, AFileThatChangedGivesNone) {
  FrameRules rules(
      [](uint32_t, uint64_t, size_t) -> std::string { throw base::Error("it changed"); });
  EXPECT_EQ(rules.at({0x1000, 1, false}).kind, Kind::kNoFile);
}

wire::Record mapping(uint32_t pid, uint64_t start, uint64_t length, uint32_t binary) {
  wire::Record record;
  record.mutable_mapping()->set_pid(pid);
  record.mutable_mapping()->set_start(start);
  record.mutable_mapping()->set_length(length);
  record.mutable_mapping()->set_binary_id(binary);
  return record;
}

TEST(CodeMaps, FollowAMappingOverAnotherAForkAndAnExec) {
  CodeMaps maps;
  maps.apply(mapping(1, 0x1000, 0x3000, 1), 0);
  wire::Record change;
  change.mutable_fork()->set_parent_pid(1);
  change.mutable_fork()->set_pid(2);
  maps.apply(change, 0);
  maps.apply(mapping(2, 0x2000, 0x1000, 2), 0);
  EXPECT_EQ(maps.of(1).size(), 1U);
  ASSERT_EQ(maps.of(2).size(), 3U);
  EXPECT_EQ(maps.of(2)[0].end, 0x2000U);
  EXPECT_EQ(maps.of(2)[1].binary, 2U);
  EXPECT_EQ(maps.of(2)[2].file_offset, 0x2000U);

  change.mutable_thread_name()->set_pid(2);
  change.mutable_thread_name()->set_exec(true);
  maps.apply(change, 0);
  EXPECT_TRUE(maps.of(2).empty());
}

TEST(CodeMaps, ForgetAProcessOnlyOnceTheRecordsHavePassedItsEnd) {
  constexpr uint32_t kNoSuchPid = 1 << 23;
  for (const uint64_t time_ns : {uint64_t{0}, UINT64_MAX}) {
    CodeMaps maps;
    maps.apply(mapping(::getpid(), 0x1000, 0x1000, 1), time_ns);
    for (uint32_t i = 0; i < 1000; ++i) maps.apply(mapping(kNoSuchPid + i, 0x1000, 1, 1), time_ns);
    EXPECT_EQ(maps.of(kNoSuchPid).empty(), time_ns != 0);
    EXPECT_FALSE(maps.of(::getpid()).empty());
  }
}

}  // namespace
}  // namespace flame::agent::unwind

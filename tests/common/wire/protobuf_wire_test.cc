#include "common/wire/protobuf_wire.h"

#include <gtest/gtest.h>

#include <random>

#include "proto/control.pb.h"

namespace flame::wire {
namespace {

bool skips_every_field(std::string_view message) {
  FieldReader fields(message);
  while (const uint32_t tag = fields.next_tag()) {
    if (!fields.skip(tag)) return false;
  }
  return fields.reached_end();
}

TEST(FieldReader, ReadsWhatTheLibraryWrote) {
  BinaryChunk chunk;
  chunk.set_binary_id(300);
  chunk.set_data("some bytes");
  const std::string message = chunk.SerializeAsString();
  FieldReader fields(message);
  uint64_t id = 0;
  ASSERT_EQ(fields.next_tag(), field_tag(BinaryChunk::kBinaryIdFieldNumber, WireType::kVarint));
  EXPECT_TRUE(fields.read_varint(id));
  EXPECT_EQ(id, 300U);
  ASSERT_EQ(fields.next_tag(), field_tag(BinaryChunk::kDataFieldNumber, WireType::kBytes));
  EXPECT_EQ(fields.read_bytes(), "some bytes");
  EXPECT_EQ(fields.next_tag(), 0U);
  EXPECT_TRUE(fields.reached_end());
}

// Stop has no fields, so the parser skips them all.
TEST(FieldReader, SkipsExactlyWhatTheParserAccepts) {
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same cases each run
  int accepted = 0;
  for (int round = 0; round < 100'000; ++round) {
    std::string message(1 + random() % 10, '\0');
    for (char& byte : message) byte = static_cast<char>(random() % 24);  // Tags of fields 0 to 2.
    const bool parses = Stop().ParseFromString(message);
    ASSERT_EQ(skips_every_field(message), parses) << testing::PrintToString(message);
    accepted += parses ? 1 : 0;
  }
  EXPECT_GT(accepted, 100);
}

TEST(FieldReader, RefusesGroupsNestedDeeplyEnoughToOverflowTheStack) {
  const auto nested = [](size_t depth) {
    return std::string(depth, field_tag(1, WireType::kStartGroup)) +
           std::string(depth, field_tag(1, WireType::kEndGroup));
  };
  EXPECT_TRUE(skips_every_field(nested(50)));
  EXPECT_FALSE(skips_every_field(nested(1'000'000)));
}

}  // namespace
}  // namespace flame::wire

#include "common/wire/packet.h"

#include <gmock/gmock.h>

#include <random>

#include "tests/support/errors.h"

namespace flame::wire {
namespace {

using test::error_of;
using testing::HasSubstr;

std::string noise(std::mt19937& random, size_t bytes) {
  std::string text(bytes, '\0');
  for (char& byte : text) byte = static_cast<char>(random());
  return text;
}

std::string encode(const std::vector<std::string>& batches) {
  DataPacketEncoder encoder;
  std::string stream = preamble();
  for (const std::string& batch : batches) stream += encoder.encode(batch);
  return stream;
}

std::vector<std::string> decode(std::string_view stream, size_t piece_bytes = 1 << 16) {
  PacketSplitter splitter("the stream");
  DataPacketDecoder decoder;
  std::vector<std::string> batches;
  const auto drain = [&] {
    while (const auto packet = splitter.next()) {
      if (const auto batch = decoder.decode(*packet)) batches.emplace_back(*batch);
    }
  };
  for (size_t at = 0; at < stream.size(); at += piece_bytes) {
    splitter.feed(stream.substr(at, piece_bytes));
    drain();
  }
  splitter.finish();
  drain();
  return batches;
}

TEST(Packets, BatchesComeBackHoweverTheStreamIsCutIntoPieces) {
  std::mt19937 random(1);
  const std::vector<std::string> batches = {"a", noise(random, 9000), std::string(300000, 'x'), "",
                                            std::string(1 << 17, 'y')};
  const std::string stream = encode(batches);
  for (const size_t piece_bytes : {1, 7, 16, 4096, 1 << 20}) {
    EXPECT_EQ(decode(stream, piece_bytes), batches) << piece_bytes;
  }
}

TEST(Packets, ABatchThatRepeatsAnEarlierOneCostsAlmostNothing) {
  std::mt19937 random(2);
  const std::string stack = noise(random, 20000);
  DataPacketEncoder encoder;
  EXPECT_GT(encoder.encode(stack).size(), 20000);
  EXPECT_LT(encoder.encode(stack).size(), 100);
}

TEST(Packets, AStreamCutAnywhereGivesTheBatchesBeforeTheCut) {
  const std::vector<std::string> batches = {"first", "second", "third"};
  const std::string stream = encode(batches);
  size_t most = 0;
  for (size_t length = 0; length < stream.size(); ++length) {
    const std::vector<std::string> got = decode(stream.substr(0, length));
    ASSERT_EQ(got, std::vector(batches.begin(), batches.begin() + got.size()));
    most = std::max(most, got.size());
  }
  EXPECT_EQ(most, 2);
}

TEST(Packets, NoFlippedBitYieldsAWrongBatch) {
  const std::vector<std::string> batches = {"first", "second", "third"};
  const std::string stream = encode(batches);
  for (size_t bit = kPreambleBytes * 8; bit < stream.size() * 8; ++bit) {
    std::string damaged = stream;
    damaged[bit / 8] ^= static_cast<char>(1 << bit % 8);
    const std::vector<std::string> got = decode(damaged);
    ASSERT_LT(got.size(), batches.size()) << bit;
    ASSERT_EQ(got, std::vector(batches.begin(), batches.begin() + got.size())) << bit;
  }
}

TEST(Packets, ReadingResumesAtTheRestartAfterDamage) {
  std::mt19937 random(3);
  std::vector<std::string> batches(30);
  for (std::string& batch : batches) batch = noise(random, 100000);
  std::string stream = encode(batches);
  stream[150000] ^= 1;

  const std::vector<std::string> got = decode(stream);
  ASSERT_GE(got.size(), 19);
  ASSERT_LT(got.size(), 30);
  EXPECT_TRUE(got.front() == batches.front());
  EXPECT_TRUE(std::equal(got.rbegin(), got.rend() - 1, batches.rbegin()));
}

TEST(Packets, ABatchThatInflatesPastTheLimitIsRefused) {
  EXPECT_THAT(error_of([] { decode(encode({std::string(kMaxMessageBytes + 1, '\0')})); }),
              HasSubstr("limit of 16777216 bytes"));
}

TEST(Packets, AForeignOrNewerStreamIsRefusedByName) {
  EXPECT_THAT(error_of([] { decode("PERFILE2...."); }), HasSubstr("not in flamehost's format"));
  std::string newer = preamble();
  newer[kMagic.size()] = 9;
  EXPECT_THAT(error_of([&] { decode(newer); }), HasSubstr("the stream uses format version 9"));
}

}  // namespace
}  // namespace flame::wire

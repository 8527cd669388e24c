// nbench's IDEA: 4000 bytes are encrypted and decrypted.

#include <array>

#include "agent/probes/numeric/kernel.h"
#include "agent/probes/numeric/nbench_random.h"

namespace flame::agent::probes::numeric {
namespace {

constexpr int kRounds = 8;
using Block = std::array<uint16_t, 4>;
using Key = std::array<uint16_t, 8>;
using Schedule = std::array<uint16_t, 6 * kRounds + 4>;

// Modulo 65537, where 0 stands for 65536.
uint16_t times(uint16_t a, uint16_t b) {
  if (a == 0 || b == 0) return 1 - a - b;
  const uint32_t product = uint32_t{a} * b;
  const uint16_t low = product;
  const uint16_t high = product >> 16;
  return low - high + (low < high ? 1 : 0);
}

// To the power of 65535, by Fermat's little theorem.
uint16_t inverse(uint16_t value) {
  uint16_t power = 1;
  for (int bit = 0; bit < 16; ++bit) power = times(times(power, power), value);
  return power;
}

// Each eight words are the eight before, rotated left by 25 bits.
Schedule encryption_schedule(const Key& key) {
  Schedule z{};
  for (size_t i = 0; i < z.size(); ++i) {
    const auto earlier = [&](size_t ahead) { return z[i / 8 * 8 - 8 + (i + ahead) % 8]; };
    z[i] = i < key.size() ? key[i] : earlier(1) << 9 | earlier(2) >> 7;
  }
  return z;
}

Schedule decryption_schedule(const Schedule& z) {
  Schedule d{};
  for (int round = 0; round <= kRounds; ++round) {
    const int to = 6 * round;
    const int from = 6 * (kRounds - round);
    const int crossed = round % kRounds == 0 ? 0 : 1;
    d[to] = inverse(z[from]);
    d[to + 1] = -z[from + 1 + crossed];
    d[to + 2] = -z[from + 2 - crossed];
    d[to + 3] = inverse(z[from + 3]);
    if (round == kRounds) break;
    d[to + 4] = z[from - 2];
    d[to + 5] = z[from - 1];
  }
  return d;
}

Block cipher(const Block& block, const Schedule& schedule) {
  auto [a, b, c, d] = block;
  const uint16_t* z = schedule.data();
  for (int round = 0; round < kRounds; ++round, z += 6) {
    a = times(a, z[0]);
    b += z[1];
    c += z[2];
    d = times(d, z[3]);
    const uint16_t first = times(a ^ c, z[4]);
    const uint16_t second = times(first + (b ^ d), z[5]);
    const uint16_t both = first + second;
    const uint16_t next_c = b ^ both;
    a ^= second;
    b = c ^ second;
    c = next_c;
    d ^= both;
  }
  return {times(a, z[0]), static_cast<uint16_t>(c + z[1]), static_cast<uint16_t>(b + z[2]),
          times(d, z[3])};
}

class Idea : public Kernel {
 public:
  [[gnu::cold]] Idea() {
    NbenchRandom random;
    Key key{};
    for (uint16_t& word : key) word = random.below(60000);
    encryption_ = encryption_schedule(key);
    decryption_ = decryption_schedule(encryption_);
    for (std::byte& byte : bytes_of(plain_)) byte = static_cast<std::byte>(random.below(255));
  }

  void prepare() override { secret_ = recovered_ = {}; }

  double run(const Poll& /*poll*/) override {
    for (size_t i = 0; i < plain_.size(); ++i) secret_[i] = cipher(plain_[i], encryption_);
    for (size_t i = 0; i < plain_.size(); ++i) recovered_[i] = cipher(secret_[i], decryption_);
    return 1;
  }

  [[gnu::cold]] Findings verify() const override {
    const bool is_idea = cipher({0, 1, 2, 3}, encryption_schedule({1, 2, 3, 4, 5, 6, 7, 8})) ==
                         Block{0x11FB, 0xED2B, 0x0198, 0x6DE5};
    return {{"round_trip", recovered_ == plain_ && secret_ != plain_ ? 1.0 : 0.0, 1},
            {"published_vector", is_idea ? 1.0 : 0.0, 1}};
  }

  std::span<std::byte> output() override { return bytes_of(recovered_); }

 private:
  Schedule encryption_{}, decryption_{};
  std::array<Block, 4000 / sizeof(Block)> plain_{}, secret_{}, recovered_{};
};

}  // namespace

[[gnu::cold]] KernelPtr make_idea() {
  return std::make_unique<Idea>();
}

}  // namespace flame::agent::probes::numeric

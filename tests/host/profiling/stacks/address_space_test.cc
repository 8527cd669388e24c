#include "host/profiling/stacks/address_space.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace flame::host::stacks {
namespace {

TEST(AddressSpace, AgreesWithAMapOfEveryAddress) {
  constexpr uint64_t kAddresses = 64;
  std::mt19937 random(1);
  AddressSpace space;
  std::array<uint32_t, kAddresses> tag_at{};
  for (uint32_t tag = 1; tag <= 500; ++tag) {
    const uint64_t start = random() % kAddresses;
    const uint64_t end = std::min(kAddresses, start + random() % 12);
    space.map({.start = start, .end = end, .tag = tag});
    std::fill(tag_at.begin() + start, tag_at.begin() + end, tag);
    for (uint64_t address = 0; address < kAddresses; ++address) {
      const unwind::CodeRegion* region = space.find(address);
      ASSERT_EQ(region ? region->tag : 0, tag_at[address]) << "after mapping " << tag;
    }
  }
}

TEST(AddressSpace, ACopyDoesNotSeeLaterMappings) {
  AddressSpace parent;
  parent.map({.start = 0x1000, .end = 0x2000, .tag = 1});
  const AddressSpace child = parent;
  parent.map({.start = 0x1000, .end = 0x2000, .tag = 2});
  EXPECT_EQ(child.find(0x1800)->tag, 1);
  EXPECT_EQ(parent.find(0x1800)->tag, 2);
}

}  // namespace
}  // namespace flame::host::stacks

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

TEST(AddressSpace, ManyChildrenEachSeeTheirOwnAndCostLittle) {
  constexpr uint64_t kAddresses = 4096;
  std::mt19937 random(1);
  AddressSpace parent;
  for (uint64_t start = 0; start < kAddresses; start += 2) {
    parent.map({.start = start, .end = start + 2, .tag = static_cast<uint32_t>(start / 2)});
  }
  const uint64_t bytes_before = unwind::RegionTree::bytes_in_use();
  std::vector<AddressSpace> children(200, parent);
  for (AddressSpace& child : children) {
    const uint64_t start = random() % kAddresses;
    const uint64_t end = start + 1 + random() % (kAddresses - start);
    child.map({.start = start, .end = end, .tag = UINT32_MAX});
    for (uint64_t address = 0; address < kAddresses; ++address) {
      ASSERT_EQ(child.find(address)->tag,
                address >= start && address < end ? UINT32_MAX : address / 2);
    }
  }
  EXPECT_LT((unwind::RegionTree::bytes_in_use() - bytes_before) / children.size(), 4096);
}

}  // namespace
}  // namespace flame::host::stacks

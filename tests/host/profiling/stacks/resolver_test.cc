#include "host/profiling/stacks/resolver.h"

#include <gtest/gtest.h>

#include "tests/support/programs.h"

namespace flame::host::stacks {
namespace {

constexpr uint32_t kParent = 10;
constexpr uint32_t kChild = 11;
constexpr uint64_t kCodeStart = 0x7000;
constexpr SampleConfig kAddressOnly{.call_graph = CallGraphMode::kNone};

class ResolverTest : public testing::Test {
 protected:
  ResolverTest() {
    const BinaryId app =
        resolver.binaries().add({.board = {"/bin/app"}, .found = binaries::FoundBinary{}});
    resolver.apply(MmapRecord{kParent, kCodeStart, 0x1000, 0x2000, app});
  }

  std::string names_in(model::StackId stack) {
    const model::Profile& profile = builder.profile();
    std::string names;
    for (; stack != model::kEmptyStack; stack = profile.stacks[stack].parent) {
      names.insert(0, profile.strings[profile.frames[profile.stacks[stack].frame].function] + ";");
    }
    return names;
  }

  std::string resolve(uint32_t pid, uint64_t address, const SampleConfig& config = kAddressOnly) {
    const AddressSpace& space = resolver.processes().address_space(pid);
    return names_in(resolver.resolve({.pid = pid, .user_chain = {&address, 1}}, config, space));
  }

  model::ProfileBuilder builder;
  Resolver resolver{{}, builder};
};

TEST_F(ResolverTest, AChildHasItsParentsMappingsUntilItExecs) {
  resolver.apply(ForkRecord{kChild, kParent, kChild, kParent});
  EXPECT_EQ(resolve(kChild, kCodeStart + 0x10), "[truncated];app+0x2010;");
  resolver.apply(CommRecord{kChild, kChild, "other", true});
  EXPECT_EQ(resolve(kChild, kCodeStart + 0x10), "[truncated];[unknown]+0x7010;");
  EXPECT_EQ(resolve(kParent, kCodeStart + 0x10), "[truncated];app+0x2010;");
}

TEST_F(ResolverTest, AStackUnwoundElsewhereKeepsItsTruncationAndGainsItsKernelFrames) {
  constexpr uint64_t kKernelChain[] = {0xffff0004};
  resolver.apply(KsymbolRecord{0xffff0000, 8, "schedule"});
  const unwind::CodeRegion* region = resolver.processes().address_space(kParent).find(kCodeStart);
  const unwind::UnwoundFrame frames[] = {{kCodeStart + 1, region}, {kCodeStart + 2, region}};
  const SampleRecord sample{.pid = kParent, .in_kernel = true, .kernel_chain = kKernelChain};
  EXPECT_EQ(names_in(resolver.complete(sample, {}, resolver.name(kParent, {frames}))),
            "app+0x2002;app+0x2001;schedule;");
  EXPECT_EQ(names_in(resolver.complete(
                sample, {}, resolver.name(kParent, {frames, TruncationReason::kTooDeep}))),
            "[truncated];app+0x2002;app+0x2001;schedule;");

  model::Profile& profile = builder.profile();
  resolver.losses().has_end = true;
  resolver.explain_losses({}, profile);
  ASSERT_EQ(profile.warnings.size(), 1);
  EXPECT_EQ(profile.warnings[0].code, "stack-too-deep");
  EXPECT_TRUE(profile.warnings[0].text.starts_with("1 stack (50.0%)")) << profile.warnings[0].text;
}

TEST(BinaryTable, ReadsNoDwarfThatGaveTheStoredNames) {
  const std::string path = test::unstripped_workloads() + "/toy-kernel";
  const auto resolve = [&](std::optional<FilesQuality> stored) {
    model::ProfileBuilder builder;
    BinaryTable table({.symbols = {path}, .host_root = std::nullopt}, builder);
    const BinaryId id = table.add(
        {.board = {"/bin/app", binaries::ElfFile::open(path)->identity()}, .stored = stored});
    const BinaryTable::Entry& entry = table.resolved(id);
    EXPECT_FALSE(entry.may_improve_on_stored);
    return entry.found.value_or(binaries::FoundBinary{});
  };
  FilesQuality stored = quality_of(resolve(std::nullopt));
  ASSERT_EQ(stored.symbols, FilesQuality::Symbols::kDebugInfo);
  EXPECT_TRUE(resolve(stored).files.all.at(0)->is_presumed_sound());
  stored.has_split_units = true;
  EXPECT_FALSE(resolve(stored).files.all.at(0)->is_presumed_sound());
}

TEST_F(ResolverTest, AStackCanBeLeftOutOfTheLosses) {
  resolve(kParent, kCodeStart);
  resolve(kParent, kCodeStart, {.call_graph = CallGraphMode::kNone, .counts_losses = false});
  EXPECT_EQ(resolver.losses().samples, 1);
  EXPECT_EQ(resolver.losses().truncated_stacks.at({TruncationReason::kNoCallchain, 0}), 1);
}

}  // namespace
}  // namespace flame::host::stacks

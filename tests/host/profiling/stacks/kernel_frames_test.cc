#include "host/profiling/stacks/kernel_frames.h"

#include <gtest/gtest.h>

#include <sstream>
#include <utility>

#include "host/support/text.h"
#include "tests/support/errors.h"
#include "tests/support/programs.h"

namespace flame::host::stacks {
namespace {

constexpr uint64_t kMoved = 0xffff800012340000;
constexpr uint64_t kModuleText = 0xffff700000001000;

std::string workload(const std::string& name) {
  return test::unstripped_workloads() + "/" + name;
}

std::string build_id_of(const std::string& name) {
  return binaries::ElfFile::open(workload(name))->identity().build_id;
}

// A board that runs tests/workloads/toy_kernel.c, at this offset from its link addresses.
class ToyBoard {
 public:
  ToyBoard(const binaries::SearchPaths& paths, uint64_t offset) : finder_(paths) {
    std::istringstream printed(test::output_of({workload("toy-kernel")}));
    printed >> std::hex >> anchor_;
    anchor_ += offset;
    for (uint64_t address = 0; printed >> address;) chain.push_back(address + offset);
    --chain.front();
  }

  void identify(const std::string& build_id, bool has_kallsyms) {
    if (!has_kallsyms) return frames.apply(KernelImageRecord{build_id});
    add_symbol(chain.front(), "from_kallsyms", "");
    frames.apply(KernelImageRecord{build_id, "_stext", anchor_});
  }

  void add_symbol(uint64_t start, const std::string& name, const std::string& module) {
    frames.apply(KsymbolRecord{start, 4, name, module});
  }

  std::string names_at(uint64_t address) {
    frames.push(model::kEmptyStack, chain);
    std::string names;
    for (const model::FrameId id : frames.frames_at(address)) {
      innermost = builder.profile().frames[id];
      names += innermost.kind == model::FunctionKind::kUnnamed
                   ? "?"
                   : builder.profile().strings[innermost.function];
      names += innermost.line != 0 ? ":line " : " ";
    }
    return names;
  }

  // Of a profile that has left the builder, as a reader's has by then.
  bool warns(const std::string& text) {
    model::Profile profile = std::exchange(builder.profile(), {});
    frames.explain(profile);
    const std::vector<model::Warning> warnings = std::exchange(profile.warnings, {});
    builder.profile() = std::move(profile);
    return warnings.size() == 1 && warnings[0].text.find(text) != std::string::npos;
  }

 private:
  binaries::BinaryFinder finder_;
  uint64_t anchor_ = 0;

 public:
  model::ProfileBuilder builder;
  KernelFrames frames{finder_, builder};
  std::vector<uint64_t> chain;
  model::Frame innermost;
};

TEST(KernelFrames, AVmlinuxGivesAMovedKernelItsInlinedFramesAndLinkAddresses) {
  for (const binaries::SearchPaths& paths :
       {binaries::SearchPaths{.vmlinux = workload("toy-kernel")},
        binaries::SearchPaths{.symbols = {test::unstripped_workloads()}}}) {
    ToyBoard board(paths, kMoved);
    board.identify(build_id_of("toy-kernel"), true);
    EXPECT_EQ(board.names_at(board.chain[0]), "read_zero:line copy_page:line ");
    EXPECT_EQ(board.innermost.link_address, board.chain[0] - kMoved);
    const model::Module& module = board.builder.profile().modules.at(board.innermost.module);
    EXPECT_EQ(module.status, model::SymbolStatus::kDebugInfo);
    EXPECT_TRUE(module.files && module.files->code);
  }
}

TEST(KernelFrames, AVmlinuxOfAnotherBuildIsRefusedWithBothIds) {
  ToyBoard board({.vmlinux = workload("toy-kernel")}, kMoved);
  board.identify("\x12\x34", true);
  EXPECT_EQ(board.names_at(board.chain[0]), "from_kallsyms ");
  EXPECT_TRUE(
      board.warns(support::to_hex(build_id_of("toy-kernel")) + ", and the board's is 1234"));
}

TEST(KernelFrames, WithoutKallsymsOnlyAKernelThatProvablyStayedPutIsNamed) {
  ToyBoard in_place({.vmlinux = workload("toy-kernel")}, 0);
  in_place.identify(build_id_of("toy-kernel"), false);
  EXPECT_EQ(in_place.names_at(in_place.chain[0]), "read_zero:line copy_page:line ");

  ToyBoard moved({.vmlinux = workload("toy-kernel")}, 32);
  moved.identify(build_id_of("toy-kernel"), false);
  EXPECT_EQ(moved.names_at(moved.chain[0]), "? ");
  EXPECT_TRUE(moved.warns("KASLR offset"));
}

TEST(KernelFrames, ARecordingThatDoesNotIdentifyItsKernelSaysSo) {
  ToyBoard board({.vmlinux = workload("toy-kernel")}, 0);
  EXPECT_EQ(board.names_at(board.chain[0]), "? ");
  EXPECT_TRUE(board.warns("does not identify its kernel; record it again"));
}

TEST(KernelFrames, ABootImageIsNoVmlinux) {
  const test::TempDir directory;
  test::write_file(directory / "Image", "MZ and so on");
  const std::string error =
      test::error_of([&] { binaries::BinaryFinder({.vmlinux = directory / "Image"}); });
  EXPECT_NE(error.find("not an Image"), std::string::npos) << error;
}

TEST(KernelFrames, AModuleHasLinesFromItsFileUntilItIsUnloaded) {
  ToyBoard board({.symbols = {test::unstripped_workloads()}}, 0);
  board.frames.apply(
      KernelModuleRecord{"toy", build_id_of("toy.ko"), {{".text.poll", kModuleText}}});
  board.add_symbol(kModuleText, "toy_poll", "toy");
  EXPECT_EQ(board.names_at(kModuleText), "toy_poll:line read_status:line ");
  EXPECT_EQ(board.builder.profile().modules.at(board.innermost.module).path, "[toy]");

  board.frames.forget_modules();
  EXPECT_EQ(board.names_at(kModuleText), "? ");
}

}  // namespace
}  // namespace flame::host::stacks

#include "agent/symbols/kernel_symbol_cache.h"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sstream>

#include "agent/os/system.h"
#include "agent/output/record_writer.h"
#include "agent/symbols/kernel_names.h"
#include "common/base/memory_room.h"
#include "tests/support/files.h"

namespace flame::agent::symbols {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kInKernel = 0xffffffff80002010;
constexpr uint64_t kInModule = 0xffffffff01003010;
constexpr uid_t kOtherUser = 12345;

// A board whose /run and /dev/shm are in RAM. Each test changes kallsyms in a way that no kernel
// would, so that a name shows whether the file was read again.
class KeptSymbols : public testing::Test {
 protected:
  void SetUp() override {
    if (base::is_in_ram("/dev/shm") != base::InRam::kYes) GTEST_SKIP() << "needs /dev/shm";
    ASSERT_NE(::mkdtemp(ram.data()), nullptr);
    fs::create_directory(root / "dev");
    for (const auto& [name, link] : {std::pair("/run", "run"), {"/shm", "dev/shm"}}) {
      fs::create_directory(ram + name);
      fs::create_symlink(ram + name, root / link);
    }
    write("proc/sys/kernel/random/boot_id", "first boot\n");
    write("proc/self/status", "CapEff:\t0000000000000000\n");
    set_available_kib(20'000);
    load_module();
    list("old");
  }

  void TearDown() override { fs::remove_all(ram); }

  void write(std::string_view path, std::string_view text) { test::write_file(root / path, text); }

  void set_available_kib(int kib) {
    write("proc/meminfo", "MemTotal: 30720 kB\nMemAvailable: " + std::to_string(kib) + " kB\n");
  }

  void list(const std::string& name, const std::string& more_lines = "") {
    std::ostringstream lines;
    for (uint64_t i = 0; i < 100; ++i) lines << std::hex << 0xffffffff80001000 + 8 * i << " t f\n";
    write("proc/kallsyms", lines.str() + "ffffffff80002000 t " + name + "\nffffffff01003000 t " +
                               name + "_poll\t[net]\n" + more_lines);
  }

  // The earlier directory is only moved, so that its inode number is not used again.
  void load_module(const std::string& state = "Live") {
    write("proc/modules", "net 4096 0 - " + state + " 0xffffffff01003000\n");
    const std::string directory = root / "sys/module/net";
    if (fs::exists(directory)) fs::rename(directory, directory + std::to_string(++loads));
    fs::create_directories(directory);
  }

  std::string name_at(uint64_t address = kInKernel) const {
    return current_kernel_symbols(root.path()).find(address).value_or(KernelSymbols::Symbol{}).name;
  }

  void keep_old_and_list_new() {
    ASSERT_EQ(name_at(), "old");
    ASSERT_TRUE(fs::exists(kept));
    list("new");
  }

  bool keeps_nothing() {
    EXPECT_EQ(name_at(), "old");
    return fs::is_empty(ram + "/run") && fs::is_empty(ram + "/shm");
  }

  test::TempDir root;
  std::string ram = "/dev/shm/flame-test-XXXXXX";
  std::string kept = root / ("run/flameagent-" + std::to_string(::geteuid()) + ".symbols");
  int loads = 0;
};

TEST_F(KeptSymbols, ServeTheNextRecording) {
  keep_old_and_list_new();
  write("proc/modules", "net 4096 7 usb, Live 0xffffffff01003000\n");
  EXPECT_EQ(name_at(), "old");
  EXPECT_EQ(name_at(kInModule), "old_poll");
}

TEST_F(KeptSymbols, AreReplacedAfterARebootOrKexec) {
  keep_old_and_list_new();
  write("proc/sys/kernel/random/boot_id", "second boot\n");
  EXPECT_EQ(name_at(), "new");
  list("newer");
  EXPECT_EQ(name_at(), "new");
}

TEST_F(KeptSymbols, AreReplacedWhenAModuleComesOrGoes) {
  keep_old_and_list_new();
  write("proc/modules", "");
  EXPECT_EQ(name_at(), "new");
  list("newer");
  load_module();
  EXPECT_EQ(name_at(), "newer");
}

TEST_F(KeptSymbols, AreReplacedWhenAModuleReturnsToTheSameAddress) {
  keep_old_and_list_new();
  load_module();
  EXPECT_EQ(name_at(kInModule), "new_poll");
}

TEST_F(KeptSymbols, NeverNameABpfProgram) {
  list("old", "ffffffff01009000 t bpf_prog_1234\t[bpf]\n");
  EXPECT_EQ(name_at(0xffffffff01009010), "");
  list("new", "ffffffff01009000 t bpf_prog_5678\t[bpf]\n");
  EXPECT_EQ(name_at(0xffffffff01009010), "");
  EXPECT_EQ(name_at(), "old");
}

TEST_F(KeptSymbols, AreNotKeptUnlessEveryChangeWouldShow) {
  load_module("Loading");
  EXPECT_TRUE(keeps_nothing());
  load_module();
  fs::remove(root / "sys/module/net");
  EXPECT_TRUE(keeps_nothing());
  load_module();
  fs::remove(root / "proc/sys/kernel/random/boot_id");
  EXPECT_TRUE(keeps_nothing());
}

TEST_F(KeptSymbols, AreNotKeptIfAModuleCameWhileTheyWereRead) {
  list("old", std::string(1000, '\n'));
  current_kernel_symbols(root.path(), [this] { load_module(); });
  EXPECT_FALSE(fs::exists(kept));
}

TEST_F(KeptSymbols, AreRemovedOnceTheKernelHidesItsAddresses) {
  keep_old_and_list_new();
  write("proc/kallsyms", "0000000000000000 t f\n0000000000000000 t old\n");
  EXPECT_TRUE(current_kernel_symbols(root.path()).addresses_hidden());
  EXPECT_FALSE(fs::exists(kept));
}

TEST_F(KeptSymbols, AreForTheirUserAloneWhateverTheUmask) {
  const mode_t before = ::umask(0);
  keep_old_and_list_new();
  ::umask(before);
  EXPECT_EQ(fs::status(kept).permissions(), fs::perms::owner_read);
}

TEST_F(KeptSymbols, AreNotKeptForAUserWhoSeesThemOnlyThroughTheAgent) {
  const uid_t user = ::geteuid();
  for (const std::string& path : {root.path().string(), ram, ram + "/run"}) {
    fs::permissions(path, fs::perms::all);
  }
  const auto keeps_nothing_with = [&](const std::string& capabilities) {
    write("proc/self/status", "CapEff:\t" + capabilities + "\n");
    if (user == 0 && ::seteuid(kOtherUser) != 0) ADD_FAILURE() << "cannot become another user";
    const bool answer = keeps_nothing();
    EXPECT_EQ(::seteuid(user), 0);
    return answer;
  };
  EXPECT_TRUE(keeps_nothing_with("0000000400000000"));
  EXPECT_FALSE(keeps_nothing_with("0000000000000000"));
}

TEST_F(KeptSymbols, AreNotTrustedFromAnotherUserWhoseFileStays) {
  keep_old_and_list_new();
  if (::chown(kept.c_str(), kOtherUser, -1) != 0) GTEST_SKIP() << "needs root";
  const std::string planted = test::read_file(kept);
  EXPECT_EQ(name_at(), "new");
  EXPECT_TRUE(test::read_file(kept) == planted);
  list("newer");
  EXPECT_EQ(name_at(), "new");  // From the next directory.
}

TEST_F(KeptSymbols, AreNotTrustedIfOthersCouldWriteThem) {
  keep_old_and_list_new();
  fs::permissions(kept, fs::perms::group_write, fs::perm_options::add);
  EXPECT_EQ(name_at(), "new");
}

TEST_F(KeptSymbols, AreNeitherReadNorWrittenThroughALinkOrAPipe) {
  keep_old_and_list_new();
  fs::remove(root / "dev/shm");
  const std::string other = ram + "/other";
  fs::create_hard_link(kept, other);
  const std::string planted = test::read_file(other);
  EXPECT_EQ(name_at(), "new");
  fs::remove(kept);
  fs::create_symlink(other, kept);
  EXPECT_EQ(name_at(), "new");
  EXPECT_TRUE(test::read_file(other) == planted);
  fs::remove(kept);
  ASSERT_EQ(::mkfifo(kept.c_str(), 0600), 0);
  EXPECT_EQ(name_at(), "new");
}

TEST_F(KeptSymbols, AreNotTrustedIfCutShortOrChanged) {
  keep_old_and_list_new();
  const std::string whole = test::read_file(kept);
  for (size_t at = 0; at < whole.size(); at += 8) {
    std::string changed = whole;
    changed[at] ^= 1;
    for (const std::string& damaged : {whole.substr(0, at), changed}) {
      fs::remove(kept);
      test::write_file(kept, damaged);
      fs::permissions(kept, fs::perms::owner_read);
      ASSERT_EQ(name_at(), "new") << at;
    }
  }
}

TEST_F(KeptSymbols, AreNeverWrittenToADisk) {
  if (base::is_in_ram(root.path()) == base::InRam::kYes) GTEST_SKIP() << "needs a disk";
  for (const char* directory : {"run", "tmp", "dev/shm"}) {
    fs::remove(root / directory);
    fs::create_directory(root / directory);
  }
  EXPECT_EQ(name_at(), "old");
  for (const char* directory : {"run", "tmp", "dev/shm"})
    EXPECT_TRUE(fs::is_empty(root / directory));
}

TEST_F(KeptSymbols, TakeAtMostASixteenthOfTheMemoryAboveTheReserve) {
  keep_old_and_list_new();
  const auto needed_kib = static_cast<int>(4096 + 16 * fs::file_size(kept) / 1024);
  fs::remove(kept);
  list("old");
  set_available_kib(needed_kib - 1);
  EXPECT_TRUE(keeps_nothing());
  set_available_kib(needed_kib + 1);
  EXPECT_FALSE(keeps_nothing());
}

TEST_F(KeptSymbols, AreReadAgainInARecordingOnlyIfTheSampledModuleHasChanged) {
  struct : output::RecordingSink {
    void write_data_packet(std::string /*packet*/) override {}
  } sink;
  output::RecordWriter writer(sink);
  KernelNames names(current_kernel_symbols(root.path()), writer, root.path());
  const auto name_when_sampled = [&] {
    wire::Sample sample;
    sample.add_kernel_chain(kInModule);
    names.announce(sample, os::now_ns() + 1);
    return names.symbols().find(kInModule).value_or(KernelSymbols::Symbol{}).name;
  };
  list("new");
  write("proc/modules", test::read_file(root / "proc/modules") + "usb 8 0 - Live 0xffff0000\n");
  EXPECT_EQ(name_when_sampled(), "old_poll");
  load_module();
  EXPECT_EQ(name_when_sampled(), "new_poll");
}

}  // namespace
}  // namespace flame::agent::symbols

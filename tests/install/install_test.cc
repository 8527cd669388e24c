#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/utsname.h>

#include <filesystem>
#include <map>
#include <string>

#include "tests/support/folded.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kArchs[] = {FLAME_AGENT_ARCHS};

std::string agent_in(const std::string& tree, const std::string& arch) {
  return tree + "/libexec/flamehost/" + arch + "/flameagent";
}

std::string built_agent(const std::string& arch) {
  return agent_in(build_path("."), arch);
}

std::string readelf(const std::string& option, const std::string& file) {
  return output_of({"readelf", "--wide", option, file}, {.environment = {{"LC_ALL", "C"}}});
}

void install(const std::string& prefix, const std::string& destdir = "") {
  output_of({FLAME_CMAKE, "--install", build_path("."), "--prefix", prefix},
            {.environment = {{"DESTDIR", destdir}}});
}

// Installs, then moves the tree. Returns where it is now.
std::string install_and_move(const TempDir& directory) {
  install(directory / "first");
  fs::rename(directory / "first", directory / "moved here");
  return directory / "moved here";
}

void expect_profile_of_gateway(const Workstation& user, const std::string& flamehost) {
  const FoldedStacks stacks(
      output_of({flamehost, "export", "run.flame", "-f", "folded", "-s", unstripped_workloads()},
                user.options()));
  EXPECT_GT(stacks.percent("main;run_event_loop"), 50) << stacks;
}

void expect_whole_product(const Workstation& user, const std::string& tree) {
  const std::string flamehost = tree + "/bin/flamehost";
  for (const std::string arch : kArchs) {
    EXPECT_EQ(output_of({flamehost, "agent-path", arch}),
              fs::canonical(agent_in(tree, arch)).string() + "\n");
    EXPECT_THAT(readelf("--sections", agent_in(tree, arch) + ".debug"), HasSubstr(".symtab"));
  }
  for (const char* file : {"man/man1/flamehost.1.gz", "man/man1/flameagent.1.gz",
                           "bash-completion/completions/flamehost", "flamehost/flameagent.init",
                           "flamehost/flameagent.service", "flamehost/flamerecorder.init",
                           "flamehost/flamerecorder.service", "doc/flamehost/docs/install.md"}) {
    EXPECT_TRUE(fs::is_regular_file(tree + "/share/" + file)) << file;
  }
  EXPECT_THAT(readelf("--dynamic", flamehost), Not(ContainsRegex("RPATH|RUNPATH")));
  output_of({flamehost, "connect", "local", "-F", "999", "-o", "run.flame", "--",
             stripped_workloads() + "/gateway", "1"},
            user.options());
  expect_profile_of_gateway(user, flamehost);
}

class StaticAgent : public ::testing::TestWithParam<const char*> {
 protected:
  const std::string agent_ = built_agent(GetParam());
};

TEST_P(StaticAgent, IsStrippedAndSmall) {
  EXPECT_LE(fs::file_size(agent_),
            std::string_view(GetParam()) == "riscv64" ? 2048U << 10 : 2560U << 10);
  EXPECT_THAT(readelf("--sections", agent_), Not(HasSubstr(".symtab")));
}

TEST_P(StaticAgent, NeedsNoLoaderOrLibrary) {
  const std::string segments = readelf("--segments", agent_);
  EXPECT_THAT(segments, HasSubstr("LOAD"));
  EXPECT_THAT(segments, Not(HasSubstr("INTERP")));
  EXPECT_THAT(readelf("--dynamic", agent_), Not(HasSubstr("NEEDED")));
}

TEST_P(StaticAgent, IsForItsArchitecture) {
  const std::map<std::string, std::string> machines = {
      {"riscv64", "RISC-V"}, {"aarch64", "AArch64"}, {"armv7", "ARM"}, {"x86_64", "X86-64"}};
  EXPECT_THAT(readelf("--file-header", agent_),
              ContainsRegex("Machine:[^\n]*" + machines.at(GetParam())));
}

INSTANTIATE_TEST_SUITE_P(Each, StaticAgent, ::testing::ValuesIn(kArchs),
                         [](const auto& arch) { return std::string(arch.param); });

// The linker merges this attribute from every object, so it speaks for libc too.
TEST(RiscvAgent, UsesNothingBeyondRv64gc) {
  if (!fs::exists(built_agent("riscv64"))) GTEST_SKIP() << "riscv64 is not in FLAME_AGENT_ARCHS";
  EXPECT_THAT(readelf("--arch-specific", built_agent("riscv64")),
              ContainsRegex("Tag_RISCV_arch: \"rv64i[0-9]p[0-9]"
                            "(_(m|a|f|d|c|zicsr|zifencei|zmmul)[0-9]p[0-9])+\""));
}

TEST(NativeStaticAgent, RecordsAProgram) {
  utsname system{};
  ASSERT_EQ(uname(&system), 0);
  const std::string agent = built_agent(system.machine);
  if (!fs::exists(agent)) GTEST_SKIP() << system.machine << " is not in FLAME_AGENT_ARCHS";
  const Workstation user;
  output_of({agent, "record", "-F", "999", "-o", "run.flame", "--",
             stripped_workloads() + "/gateway", "1"},
            user.options());
  expect_profile_of_gateway(user, flamehost_path());
}

TEST(MovedTree, NamesItsOwnAgents) {
  const Workstation user;
  const std::string tree = install_and_move(user.home());
  // As when the tree is under /opt and the program is linked into PATH.
  fs::create_symlink(tree + "/bin/flamehost", user.home() / "flamehost");
  for (const std::string arch : kArchs) {
    const fs::path agent = fs::canonical(agent_in(tree, arch));
    EXPECT_EQ(output_of({user.home() / "flamehost", "agent-path", arch}, user.options()),
              agent.string() + "\n");
    EXPECT_NE(fs::status(agent).permissions() & fs::perms::others_exec, fs::perms::none);
    EXPECT_TRUE(read_file(agent) == read_file(built_agent(arch))) << arch;
  }
}

TEST(MovedTree, ProfilesThisMachine) {
  const Workstation user;
  expect_whole_product(user, install_and_move(user.home()));
}

std::string make_package(const Workstation& user, const std::string& generator,
                         const std::string& extension) {
  output_of({FLAME_CPACK, "--config", build_path("CPackConfig.cmake"), "-G", generator, "-B",
             user.home() / "packages"});
  for (const auto& file : fs::directory_iterator(user.home() / "packages")) {
    if (file.path().extension() == extension) return file.path();
  }
  return "no package";
}

TEST(Package, DebNamesItsLibrariesAndRunsOnceUnpacked) {
  const Workstation user;
  const std::string deb = make_package(user, "DEB", ".deb");
  const std::string depends = output_of({"dpkg-deb", "--field", deb, "Depends"});
  for (const char* library : {"libc6", "libdw1", "libmbedtls", "libprotobuf-lite", "libre2"}) {
    EXPECT_THAT(depends, HasSubstr(library));
  }
  EXPECT_THAT(depends, Not(HasSubstr("-cross")));
  output_of({"dpkg-deb", "--extract", deb, user.home() / "root"});
  expect_whole_product(user, user.home() / "root/usr");
}

TEST(Package, TarballRunsOnceUnpacked) {
  const Workstation user;
  const TempDir tree;
  output_of(
      {"tar", "-xf", make_package(user, "TGZ", ".gz"), "--strip-components=1", "-C", tree.path()});
  expect_whole_product(user, tree.path());
}

TEST(Install, StagesProgramsDocsAndLicenceUnderDestdir) {
  const TempDir directory;
  const std::string prefix = directory / "prefix";
  install(prefix, directory / "stage");
  EXPECT_FALSE(fs::exists(prefix));
  const fs::path staged = directory / "stage" + prefix;
  for (const char* file :
       {"bin/flamehost", "bin/flameagent", "include/flame_span.h", "share/doc/flamehost/LICENSE",
        "share/doc/flamehost/README.md", "share/doc/flamehost/docs/contributing.md"}) {
    EXPECT_TRUE(fs::is_regular_file(staged / file)) << file;
  }
}

TEST(Demo, NamesAFlameGraphOfTheStrippedProgram) {
  const Workstation user;
  const std::string page = fs::canonical(user.home().path()) / "demo/gateway.html";
  const RunResult demo =
      run({source_path("scripts/demo"), build_path("."), "demo"}, user.options());
  ASSERT_EQ(demo.status, 0) << demo;
  EXPECT_THAT(demo.out, HasSubstr(page));
  EXPECT_THAT(read_file(page), HasSubstr("run_event_loop"));
}

TEST(CrossBuild, NamesThePackageOfAMissingCompiler) {
  const TempDir empty;
  const RunResult result = run({FLAME_CMAKE, "-P", source_path("toolchains/riscv64.cmake")},
                               {.environment = {{"PATH", empty.path().string()}}});
  EXPECT_NE(result.status, 0);
  EXPECT_THAT(result.err, HasSubstr("apt-get install g++-riscv64-linux-gnu"));
}

TEST(CrossBuild, RefusesADirectoryThatIsNotTheLibrarysSource) {
  const TempDir directory;
  const RunResult result =
      run({FLAME_CMAKE, "-S", source_path("."), "--preset", "agent", "-B", directory / "build",
           "-DFLAME_PROTOBUF_SOURCE=" + directory / "none"});
  EXPECT_NE(result.status, 0);
  EXPECT_THAT(result.err, HasSubstr("FLAME_PROTOBUF_SOURCE should be the top directory"));
}

}  // namespace
}  // namespace flame::test

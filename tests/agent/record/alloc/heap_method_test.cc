#include "agent/record/alloc/heap_method.h"

#include <elf.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <filesystem>

#include "agent/symbols/target_binaries.h"
#include "tests/support/errors.h"
#include "tests/support/programs.h"

namespace flame::agent::alloc {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const Obstacle kStatic{"is linked statically", "link it dynamically"};
constexpr char kNoUprobes[] = "there are no uprobes";

TEST(HeapMethod, IsTheLibraryIfAllThatWasAskedForHasIt) {
  const Method method = choose_method({.programs = {{"app"}, {"child", false, kStatic}}});
  EXPECT_TRUE(method.uses_library);
  EXPECT_EQ(method.gap, "");
}

TEST(HeapMethod, IsOtherwiseUprobesOrElseTheLibraryForAPart) {
  for (Circumstances mixed : {Circumstances{.programs = {{"app"}, {"tool", true, kStatic}}},
                              {.programs = {{"app", false}}, .is_whole_system = true}}) {
    EXPECT_FALSE(choose_method(mixed).uses_library);
    mixed.uprobes_miss_libc = true;
    EXPECT_TRUE(choose_method(mixed).uses_library);
    mixed.uprobes_miss_libc = false;
    mixed.why_no_uprobes = kNoUprobes;
    EXPECT_TRUE(choose_method(mixed).uses_library);
    EXPECT_THAT(choose_method(mixed).gap, HasSubstr("were app"));
  }
}

TEST(HeapMethod, IsRefusedWithBothCausesAndARemedy) {
  EXPECT_THAT(
      test::error_of([] {
        choose_method({.programs = {{"tool", true, kStatic}}, .why_no_uprobes = kNoUprobes});
      }),
      AllOf(HasSubstr("tool is linked statically; link it dynamically"), HasSubstr(kNoUprobes)));
  EXPECT_THAT(test::error_of(
                  [] { choose_method({.is_whole_system = true, .why_no_uprobes = kNoUprobes}); }),
              AllOf(HasSubstr("flameagent preload -- COMMAND"), HasSubstr(kNoUprobes)));
}

std::string built(const std::string& workload) {
  return test::stripped_workloads() + "/" + workload;
}

std::string cause_for(const std::string& command) {
  return obstacle_to_preloading(symbols::program_of_command(command)).value_or(Obstacle{}).cause;
}

TEST(PreloadObstacle, IsAStaticProgramOrItsOwnMallocInEitherHashTable) {
  EXPECT_EQ(cause_for(built("allocations")), "");
  EXPECT_EQ(cause_for(built("allocations-static")), "is linked statically");
  EXPECT_EQ(cause_for(built("own-malloc-gnu")), "defines malloc itself");
  EXPECT_EQ(cause_for(built("own-malloc-sysv")), "defines malloc itself");
}

TEST(PreloadObstacle, OfAScriptIsThatOfItsLastInterpreter) {
  const test::TempDir directory;
  test::write_file(directory / "inner", "#! " + built("allocations-static") + " -x\n");
  test::write_file(directory / "outer", "#!" + directory / "inner" + "\n");
  test::write_file(directory / "orphan", "#!/no/such/shell\n");
  EXPECT_EQ(cause_for(directory / "outer"), "is linked statically");
  EXPECT_THAT(test::error_of([&] { cause_for(directory / "orphan"); }), HasSubstr("interpreter"));
}

TEST(PreloadObstacle, IsAnotherMachinesProgramButNotACutOne) {
  const test::TempDir directory;
  std::string program = test::read_file(built("allocations"));
  test::write_file(directory / "cut", program.substr(0, 2048));
  EXPECT_EQ(cause_for(directory / "cut"), "");
  program[offsetof(Elf64_Ehdr, e_machine)] = EM_MIPS;
  test::write_file(directory / "foreign", program);
  EXPECT_THAT(cause_for(directory / "foreign"), HasSubstr("is not built for"));
}

TEST(PreloadObstacle, IsSetuidOnlyIfThatChangesTheUser) {
  const test::TempDir directory;
  const std::string path = directory / "program";
  std::filesystem::copy(built("allocations"), path);
  ASSERT_EQ(::chmod(path.c_str(), S_ISUID | S_IRWXU), 0);
  EXPECT_EQ(cause_for(path), "");
  struct statvfs mount {};
  ASSERT_EQ(::statvfs(path.c_str(), &mount), 0);
  if ((mount.f_flag & ST_NOSUID) != 0 || ::chown(path.c_str(), ::getuid() + 1, -1) != 0) {
    GTEST_SKIP() << "needs root, and a file system that honours setuid";
  }
  ASSERT_EQ(::chmod(path.c_str(), S_ISUID | S_IRWXU), 0);
  EXPECT_THAT(cause_for(path), HasSubstr("setuid"));
}

}  // namespace
}  // namespace flame::agent::alloc

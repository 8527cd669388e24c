#include <gmock/gmock.h>

#include "host/profiling/import/text/bpftrace_reader.h"
#include "tests/host/profiling/import/text/imported.h"
#include "tests/support/errors.h"

namespace flame::host::text {
namespace {

using testing::HasSubstr;

const std::string kMap = R"(Attaching 1 probe...
^C

@[, , swapper/0]: 2
@[,
    std::pair<int, int> parse(char const*, int)+12
    main+40
, my app]: 3
@[
    vfs_read+244
    do_syscall_64+346
,
    0x7effc4a502ad
    main+52
, my app]: 4
@[
    rcu_core+8
, , ksoftirqd/1]: 5
)";
const std::string kFolded =
    "ksoftirqd/1;rcu_core_[k] 5\n"
    "my app;main;0x7effc4a502ad;do_syscall_64_[k];vfs_read_[k] 4\n"
    "my app;main;std::pair<int, int> parse(char const*, int) 3\n"
    "swapper/0 2\n";

model::Profile read(std::string_view text) {
  EXPECT_TRUE(is_bpftrace(text)) << text;
  return import_in_pieces(*make_bpftrace_reader("in"), text, 7);
}

TEST(Bpftrace, PutsOtherKeysOutermostAndTheKernelOnTop) {
  const model::Profile profile = read(kMap);
  EXPECT_EQ(as_folded(profile), kFolded);
  EXPECT_TRUE(profile.warnings.empty());
  EXPECT_EQ(as_folded(read("@[app, 12, \n  main+1\n, \n  vfs_read+2\n  el0_svc+3\n]: 6\n")),
            "app;12;main;el0_svc_[k];vfs_read_[k] 6\n");
}

TEST(Bpftrace, ReadsTextAsItIsSavedOrPasted) {
  for (const std::string& text : {"\xEF\xBB\xBF" + kMap, replaced(kMap, "\n", "\r\n"),
                                  replaced(kMap, "\n", " \n\n"), replaced(kMap, "    ", ""),
                                  replaced(kMap, "^C\n\n", "^C"), "$ sudo ./stacks.bt\n" + kMap}) {
    EXPECT_EQ(as_folded(read(text)), kFolded) << text;
  }
}

TEST(Bpftrace, ReadsStacksInPerfMode) {
  EXPECT_EQ(as_folded(read("@[\n\t7f10 read+16 (/lib/libc.so.6)\n\t4011 0x4011 (/bin/my app)\n, \n"
                           "\tffffffff81000010 vfs_read+244\n]: 1\n")),
            "my app+0x4011;read;vfs_read_[k] 1\n");
}

TEST(Bpftrace, ReadsStacksInRawMode) {
  EXPECT_EQ(as_folded(read("@[\n401136\n, \nffffffff81000010\n]: 1\n")),
            "0x401136;0xffffffff81000010_[k] 1\n");
}

TEST(Bpftrace, SaysWhenItCannotTellTwoStacksApart) {
  const model::Profile profile = read("@[\n  inner+1\n,\n  outer+2\n]: 1\n");
  EXPECT_EQ(as_folded(profile), "outer;inner 1\n");
  EXPECT_EQ(profile.warnings.at(0).code, "stack-order");
}

TEST(Bpftrace, KeepsMapsApartAndNamesThoseItSkips) {
  const model::Profile profile = read(
      "@bytes[\n  f+1\n]: 4096\n@calls[\n  f+1\n]: 2\n@by_comm[dd]: 7\n"
      "@sizes[\n  f+1\n]: \n[4, 8)  1 |@@@@|\n");
  ASSERT_EQ(profile.measures.size(), 2);
  EXPECT_EQ(profile.measures[1].name, "@calls");
  EXPECT_EQ(as_folded(profile, 0) + as_folded(profile, 1), "f 4096\nf 2\n");
  EXPECT_THAT(profile.warnings.at(0).text, HasSubstr("skipped line 7 of in"));
  EXPECT_THAT(profile.warnings.at(1).text, HasSubstr("skipped line 8 of in"));
}

TEST(Bpftrace, ARefusalNamesItsLine) {
  const std::pair<std::string, std::string> cases[] = {
      {"@[\n f+1\n]: 1\n@[\n f+2\n", "line 4 of in (@[) starts an entry that has no closing"},
      {"@[\n f+1\n@[\n f+2\n]: 1\n", "line 1 of in"},
      {" f+1\n]: 1\n@[\n f+2\n]: 1\n", "line 2 of in (]: 1) ends an entry"},
      {"@[\n f+1\n]: -4\n", "line 3 of in"},
      {"@[\n f+1\n]: 1\n@[\n f+1\n]:", "line 6 of in"},
      {"@[\n f+1\n]: 18446744073709551615\n@[]: 1\n", "past 64 bits"},
      {"Attaching 1 probe...\n@[dd]: 1\n", "no map has a stack"}};
  for (const auto& refused : cases) {
    EXPECT_THAT(test::error_of([&] { read(refused.first); }), HasSubstr(refused.second));
  }
}

TEST(Bpftrace, LeavesFoldedStacksAlone) {
  EXPECT_FALSE(is_bpftrace("Attaching 1 probe...\nmain;f 1\n"));
  EXPECT_FALSE(is_bpftrace("@[main];f 1\n"));
}

}  // namespace
}  // namespace flame::host::text

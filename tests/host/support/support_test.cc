#include <gtest/gtest.h>

#include "common/base/error.h"
#include "host/support/output_file.h"
#include "host/support/text.h"
#include "tests/support/files.h"

namespace flame::host::support {
namespace {

TEST(Text, NothingPrintableCanDriveATerminal) {
  EXPECT_EQ(printable("\x1b]0;title\a\n"), "\\x1b]0;title\\x07\\x0a");
  EXPECT_EQ(printable("\xC2\x9B"), "\\x9b");
  EXPECT_EQ(printable("\xE2\x80\xA8"), "\\u2028");
  EXPECT_EQ(printable("\xE2\x80\x8F\xD8\x9C"), "\\u200f\\u061c");
  EXPECT_EQ(printable("处理<T>"), "处理<T>");
}

TEST(Text, BytesThatAreNotUtf8AreReplaced) {
  EXPECT_EQ(valid_utf8("a\xFF-z"), "a\uFFFD-z");
  EXPECT_EQ(valid_utf8("处\xE7\x90"), "处\uFFFD");  // As the kernel cuts a thread's name.
}

TEST(OutputFile, AFailureLeavesTheEarlierFileAndNothingElse) {
  const test::TempDir dir;
  write_file(dir / "graph.svg", [](std::ostream& out) { out << "earlier"; });
  const auto fail_midway = [](std::ostream& out) {
    out << "half";
    throw base::Error("no more");
  };
  EXPECT_THROW(write_file(dir / "graph.svg", fail_midway), base::Error);
  EXPECT_EQ(test::read_file(dir / "graph.svg"), "earlier");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(dir.path()), {}), 1);
}

TEST(OutputFile, AFullDiskIsAnError) {
  EXPECT_THROW(write_file("/dev/full", [](std::ostream& out) { out << "text"; }), base::Error);
}

}  // namespace
}  // namespace flame::host::support

#include "host/profiling/export/folded.h"

#include <gtest/gtest.h>

#include <sstream>

#include "tests/host/profiling/views/sketch.h"

namespace flame::host::exporter {
namespace {

std::string folded(views::Sketch& sketch) {
  std::ostringstream out;
  write_folded(out, sketch.profile(), sketch.measure());
  return out.str();
}

TEST(Folded, MergesAddressesAndThreadsOfOneNameAndSorts) {
  views::Sketch sketch;
  sketch.add("worker", {"main", "b"}, 1);
  sketch.add("app", {"main", "b"}, 2);
  sketch.add("app", {"main", "a"}, 4);
  sketch.add("app", {"main", "b_[i]"}, 8);
  EXPECT_EQ(folded(sketch), "app;main;a 4\napp;main;b 10\nworker;main;b 1\n");
}

TEST(Folded, LinesAreInTheOrderOfTheirBytesWhereOneNameBeginsAnother) {
  views::Sketch sketch;
  sketch.add("app", {"fa"}, 1);
  sketch.add("app", {"f", "g"}, 2);
  sketch.add("app", {"f.cold", "g"}, 3);
  sketch.add("app", {"f"}, 4);
  sketch.add("app", {"fé"}, 5);
  sketch.add("app-2", {"f", "g"}, 6);
  sketch.add("app", {}, 7);
  EXPECT_EQ(folded(sketch),
            "app 7\napp-2;f;g 6\napp;f 4\napp;f.cold;g 3\napp;f;g 2\napp;fa 1\napp;fé 5\n");
}

TEST(Folded, MarksKernelFramesAndCutStacks) {
  views::Sketch sketch;
  sketch.add("app", {"[truncated]", "libz.so+0x10", "read_[k]"}, 3);
  EXPECT_EQ(folded(sketch), "app;[truncated];libz.so+0x10;read_[k] 3\n");
}

TEST(Folded, NoNameBreaksALineOrAddsAFrame) {
  views::Sketch sketch;
  sketch.add("a;b", {"<[u8; 4]>::eq", "x 9\ny\x1b", ""}, 1);
  EXPECT_EQ(folded(sketch), "a:b;<[u8: 4]>::eq;x 9\\x0ay\\x1b;[unknown] 1\n");
}

TEST(Folded, ASampleWithNoFramesKeepsItsWeight) {
  views::Sketch sketch;
  EXPECT_EQ(folded(sketch), "");
  sketch.add("app", {}, 5);
  EXPECT_EQ(folded(sketch), "app 5\n");
}

}  // namespace
}  // namespace flame::host::exporter

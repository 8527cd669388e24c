#include "host/profiling/top/screen.h"

#include <gtest/gtest.h>

#include "host/render/labels.h"
#include "tests/host/profiling/views/sketch.h"

namespace flame::host::top {
namespace {

using Names = std::vector<std::string>;

class Screen : public testing::Test {
 protected:
  Screen() {
    sketch_.add("app", {"main", "walk", "visit"}, 60);
    sketch_.add("app", {"main", "read", "copy_[k]"}, 30);
    sketch_.add("app", {"main", "walk"}, 10);
    update();
  }

  void update() { screen_.show(sketch_.profile(), 0); }
  void type(std::string_view keys) {
    for (const unsigned char key : keys) screen_.press(key);
  }

  // The last column of the list, with ">" before the selected row.
  Names names() {
    constexpr size_t kNameColumn = 44;
    const std::vector<ScreenLine> lines = screen_.draw({.columns = 84, .rows = 20});
    Names found;
    for (size_t row = 3; lines[row].text.size() > kNameColumn; ++row) {
      found.push_back((lines[row].style == LineStyle::kSelected ? ">" : "") +
                      lines[row].text.substr(kNameColumn));
    }
    return found;
  }

  views::Sketch sketch_;
  TopScreen screen_;
};

TEST_F(Screen, SortsByEachColumn) {
  EXPECT_EQ(names(), (Names{">visit", "copy [k]", "walk", "main", "read"}));
  type("t");
  EXPECT_EQ(names(), (Names{">main", "walk", "visit", "read", "copy [k]"}));
  type("n");
  EXPECT_EQ(names(), (Names{">copy [k]", "main", "read", "visit", "walk"}));
  type("m");
  EXPECT_EQ(names(), (Names{">copy [k]", "visit", "walk", "main", "read"}));
}

TEST_F(Screen, FiltersAsOneTypesAndTakesCommandLettersAsText) {
  type("/Aq");
  EXPECT_EQ(names(), Names{});
  type("\x7flé\x7f\n");
  EXPECT_EQ(names(), Names{">walk"});
  type("/kernel\n");
  EXPECT_EQ(names(), Names{">copy [k]"});
  type("\x1b");
  EXPECT_EQ(names().size(), 5U);
}

TEST_F(Screen, WalksAlongCallsAndBack) {
  type("jj\n");
  EXPECT_EQ(names(), (Names{"  from main", ">walk", "  calls visit"}));
  type("k\n");
  EXPECT_EQ(names(), (Names{"  from <spontaneous>", ">main", "  calls walk", "  calls read"}));
  type("\x1b\x1b");
  EXPECT_EQ(names().at(2), ">walk");
}

TEST_F(Screen, HoldsStillWhilePausedAndThenFollowsTheSelectedFunction) {
  type("jp");
  sketch_.add("app", {"main", "walk"}, 500);
  update();
  EXPECT_EQ(names(), (Names{"visit", ">copy [k]", "walk", "main", "read"}));
  type("p");
  update();
  EXPECT_EQ(names(), (Names{"walk", "visit", ">copy [k]", "main", "read"}));
}

TEST_F(Screen, SwitchesAmongEvents) {
  model::Measure faults = sketch_.measure();
  faults.weight = {0, 5, 0};
  sketch_.profile().measures.push_back(faults);
  update();
  type("e");
  EXPECT_EQ(names(), (Names{">copy [k]", "main", "read"}));
  type("e");
  EXPECT_EQ(names().size(), 5U);
}

TEST_F(Screen, ForgettingKeepsOnlyTheRecentSamplesAndTheirStacks) {
  sketch_.builder().forget_through(1);
  model::check_valid(sketch_.profile());
  EXPECT_EQ(sketch_.profile().stacks.size(), 3U);
  update();
  EXPECT_EQ(names(), (Names{">walk", "main"}));
}

TEST_F(Screen, EveryPageFitsEverySizeAndKeepsHostileNamesAsText) {
  const std::string name = "\x1b[2J\r\n\xc2\x9b处理";
  sketch_.add("app", {name}, 1000);
  model::Profile& profile = sketch_.profile();
  profile.origin.hostname = profile.modules[0].path = profile.measures[0].name = name;
  profile.warnings = {{"code", name}};
  update();
  screen_.show_output(name);
  for (const char key : std::string_view("s\nwo?/\x9b")) {
    screen_.press(static_cast<unsigned char>(key));
    for (const ScreenSize size : {ScreenSize{1, 1}, {20, 4}, {61, 7}, {200, 60}}) {
      const std::vector<ScreenLine> lines = screen_.draw(size);
      EXPECT_EQ(lines.size(), size.rows);
      for (const ScreenLine& line : lines) {
        EXPECT_LE(render::text_columns(line.text), size.columns);
        EXPECT_EQ(line.text.find_first_of("\x1b\r\n\x9b"), std::string::npos) << line.text;
      }
    }
  }
}

}  // namespace
}  // namespace flame::host::top

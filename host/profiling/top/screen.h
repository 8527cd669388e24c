#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/profiling/top/listing.h"
#include "host/profiling/top/picture.h"

namespace flame::host::top {

// What top shows, and what each key does to it.
class TopScreen {
 public:
  enum class Request : uint8_t { kNone, kZero, kQuit };

  // Ignored while paused. `first_measure` is the one to show until a key chooses another.
  void show(model::Profile profile, size_t first_measure);
  // The end of what a started command has printed.
  void show_output(std::string output) { output_ = std::move(output); }
  void show_busy(bool busy) { busy_ = busy; }

  Request press(Key key);
  // One for each row, none wider than the screen.
  std::vector<ScreenLine> draw(ScreenSize size);

 private:
  enum class Page : uint8_t { kList, kHelp, kWarnings, kOutput };

  const model::Measure& measure() const { return profile_.measures[measure_]; }
  void count();
  void relist();
  void type_filter(Key key);
  bool move(Key key);
  void sort_by(SortOrder order);
  void turn_to(Page page);
  void open_selected();
  void go_back();

  std::vector<ScreenLine> header(size_t columns) const;
  std::vector<ScreenLine> footer() const;
  std::vector<std::string> page_text() const;
  void draw_list(std::vector<ScreenLine>& lines, size_t columns);
  void draw_text(std::vector<ScreenLine>& lines, size_t columns);

  model::Profile profile_;
  size_t measure_ = 0;
  std::optional<views::CallGraph> graph_;  // From the first profile on.
  std::string output_;
  bool busy_ = false;

  Page page_ = Page::kList;
  SortOrder order_ = SortOrder::kSelf;
  std::string filter_;
  bool typing_ = false;
  bool paused_ = false;
  std::vector<views::Function> opened_;  // The last is the one whose callers are listed.

  std::vector<ListRow> rows_;
  // Follows its function as the list changes. Without one, the top row is selected.
  std::optional<ListRow> chosen_;
  size_t selected_ = 0;
  size_t first_row_ = 0;
  size_t first_text_line_ = 0;
  size_t body_rows_ = 1;
};

}  // namespace flame::host::top

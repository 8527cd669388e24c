#include "host/profiling/top/screen.h"

#include <algorithm>

namespace flame::host::top {
namespace {

// Past the end of any list, yet safe to add to.
constexpr ptrdiff_t kFar = ptrdiff_t{1} << 40;

std::optional<ptrdiff_t> step_for(Key key, ptrdiff_t page_rows) {
  const std::pair<Key, ptrdiff_t> steps[] = {{kKeyUp, -1},
                                             {'k', -1},
                                             {kKeyDown, 1},
                                             {'j', 1},
                                             {kKeyPageUp, -page_rows},
                                             {kKeyPageDown, page_rows},
                                             {kKeyHome, -kFar},
                                             {kKeyEnd, kFar}};
  for (const auto& [known, step] : steps) {
    if (key == known) return step;
  }
  return std::nullopt;
}

size_t stepped(size_t place, ptrdiff_t step) {
  return std::max<ptrdiff_t>(static_cast<ptrdiff_t>(place) + step, 0);
}

void erase_last_character(std::string& text) {
  while (!text.empty() && (text.back() & 0xc0) == 0x80) text.pop_back();
  if (!text.empty()) text.pop_back();
}

}  // namespace

void TopScreen::show(model::Profile profile, size_t first_measure) {
  if (paused_ && graph_) return;
  if (!graph_) measure_ = first_measure;
  profile_ = std::move(profile);
  count();
}

void TopScreen::count() {
  graph_.emplace(profile_, measure());
  relist();
}

void TopScreen::relist() {
  if (!graph_) return;
  rows_ = opened_.empty() ? list_functions(profile_, *graph_, order_, filter_)
                          : list_calls(*graph_, opened_.back());
  const auto found = std::ranges::find_if(
      rows_, [&](const ListRow& row) { return !chosen_ || chosen_->is_same(row); });
  selected_ = found == rows_.end() ? 0 : found - rows_.begin();
}

void TopScreen::type_filter(Key key) {
  typing_ = key != kKeyEnter && key != kKeyEscape;
  if (key == kKeyEscape) {
    filter_.clear();
  } else if (key == kKeyBackspace) {
    erase_last_character(filter_);
  } else if (key >= ' ' && key < kKeyUp) {
    filter_ += static_cast<char>(key);
  }
  chosen_.reset();
  relist();
}

bool TopScreen::move(Key key) {
  const std::optional<ptrdiff_t> step = step_for(key, static_cast<ptrdiff_t>(body_rows_));
  if (!step) return false;
  if (page_ != Page::kList) {
    first_text_line_ = stepped(first_text_line_, *step);
  } else if (!rows_.empty()) {
    selected_ = std::min(stepped(selected_, *step), rows_.size() - 1);
    chosen_ = selected_ == 0 ? std::nullopt : std::optional(rows_[selected_]);
  }
  return true;
}

void TopScreen::sort_by(SortOrder order) {
  order_ = order;
  page_ = Page::kList;
  opened_.clear();
  chosen_.reset();
  relist();
}

void TopScreen::turn_to(Page page) {
  page_ = page_ == page ? Page::kList : page;
  first_text_line_ = page == Page::kOutput ? kFar : 0;
}

void TopScreen::open_selected() {
  if (page_ != Page::kList || rows_.empty()) return;
  const ListRow& row = rows_[selected_];
  const bool is_open = !opened_.empty() && row.role == ListRow::Role::kFunction;
  if (is_open || !views::is_code(row.function.kind)) return;
  opened_.push_back(row.function);
  chosen_ = ListRow{row.function};
  relist();
}

void TopScreen::go_back() {
  if (page_ != Page::kList) {
    page_ = Page::kList;
  } else if (!opened_.empty()) {
    chosen_ = ListRow{opened_[opened_.size() > 1 ? opened_.size() - 2 : 0]};
    opened_.pop_back();
  } else {
    filter_.clear();
  }
  relist();
}

TopScreen::Request TopScreen::press(Key key) {
  if (typing_) {
    type_filter(key);
    return Request::kNone;
  }
  if (move(key)) return Request::kNone;
  switch (key) {
    case 'q':
      return Request::kQuit;
    case 'z':
      paused_ = false;
      return Request::kZero;
    case 'p':
    case ' ':
      paused_ = !paused_;
      break;
    case 's':
      sort_by(SortOrder::kSelf);
      break;
    case 't':
      sort_by(SortOrder::kTotal);
      break;
    case 'n':
      sort_by(SortOrder::kName);
      break;
    case 'm':
      sort_by(SortOrder::kModule);
      break;
    case '/':
      filter_.clear();
      typing_ = true;
      sort_by(order_);
      break;
    case 'e':
    case '\t':
      if (!graph_) break;
      measure_ = (measure_ + 1) % profile_.measures.size();
      count();
      break;
    case 'c':
    case kKeyEnter:
    case kKeyRight:
      open_selected();
      break;
    case kKeyEscape:
    case kKeyLeft:
    case kKeyBackspace:
      go_back();
      break;
    case '?':
    case 'h':
      turn_to(Page::kHelp);
      break;
    case 'w':
      turn_to(Page::kWarnings);
      break;
    case 'o':
      turn_to(Page::kOutput);
      break;
    default:
      break;
  }
  return Request::kNone;
}

}  // namespace flame::host::top

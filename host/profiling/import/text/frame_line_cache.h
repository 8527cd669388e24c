#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <memory_resource>
#include <optional>
#include <string_view>

#include "host/profiling/model/profile.h"

namespace flame::host::text {

// A cache from lines of text to frames. A frame is usually followed by the same caller as last
// time, so that line is tried before any hashing.
class FrameLineCache {
 public:
  std::optional<model::FrameId> find(std::string_view text) {
    if (last_->next == nullptr || last_->next->text != text) {
      const auto known = by_text_.find(text);
      if (known == by_text_.end()) return std::nullopt;
      last_->next = known->second;
    }
    last_ = last_->next;
    return last_->frame;
  }

  void add(std::string_view text, model::FrameId frame) {
    if (find(text)) return;
    std::pmr::polymorphic_allocator<> allocator(&memory_);
    Line* line = allocator.new_object<Line>();
    char* copy = allocator.allocate_object<char>(text.size());
    *line = {{copy, text.copy(copy, text.size())}, frame};
    by_text_.emplace(line->text, line);
    last_ = last_->next = line;
  }

 private:
  struct Line {
    std::string_view text;
    model::FrameId frame = 0;
    Line* next = nullptr;
  };

  std::pmr::monotonic_buffer_resource memory_;  // Keeps a line beside its text.
  boost::unordered_flat_map<std::string_view, Line*, std::hash<std::string_view>> by_text_;
  Line before_first_;
  Line* last_ = &before_first_;
};

}  // namespace flame::host::text

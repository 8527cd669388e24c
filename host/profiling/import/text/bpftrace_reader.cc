#include "host/profiling/import/text/bpftrace_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "common/base/strings.h"
#include "host/profiling/import/text/bpftrace_maps.h"
#include "host/profiling/import/text/text_importer.h"
#include "host/support/text.h"
#include "host/support/words.h"

namespace flame::host::text {
namespace {

// The terminal echoes Ctrl-C into a pasted session.
std::string_view without_interrupt(std::string_view line) {
  line = base::trimmed(line);
  while (line.starts_with("^C")) line = base::trimmed(line.substr(2));
  return line;
}

bool is_greeting(std::string_view line) {
  return (line.starts_with("Attaching ") || line.starts_with("Attached ")) &&
         line.find(" probe") != support::kAbsent;
}

// "@usecs" of "@usecs[...". Empty if no entry starts here.
std::string_view map_name(std::string_view line) {
  if (!line.starts_with('@')) return {};
  const auto* const end = std::find_if(line.begin() + 1, line.end(), [](unsigned char c) {
    return std::isalnum(c) == 0 && c != '_';
  });
  return end != line.end() && *end == '[' ? std::string_view(line.begin(), end) : "";
}

bool opens_stack(std::string_view line) {
  return line.ends_with('[') || line.ends_with(',');
}

// "[4, 8)    12 |@@@@    |"
bool is_histogram_row(std::string_view line) {
  return line.find_first_of("[(") == 0 && line.ends_with('|');
}

// A C++ name may hold commas, within its brackets.
std::vector<std::string_view> split_keys(std::string_view text) {
  std::vector<std::string_view> keys;
  int depth = 0;
  size_t start = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '(' || text[at] == '<') ++depth;
    if (text[at] == ')' || text[at] == '>') --depth;
    if (text[at] == ',' &&
        (at + 1 == text.size() || (depth <= 0 && support::is_blank(text[at + 1])))) {
      keys.push_back(base::trimmed(text.substr(start, at - start)));
      start = at + 1;
    }
  }
  keys.push_back(base::trimmed(text.substr(start)));
  return keys;
}

class BpftraceReader : public TextImporter {
 public:
  explicit BpftraceReader(std::string source) : TextImporter(std::move(source)) {}

 private:
  struct Map {
    BpftraceMap content;
    size_t first_line = 0;
    bool has_stacks = false;
    bool has_other_values = false;
    uint64_t total = 0;
  };

  void read_line(std::string_view line) override {
    line = without_interrupt(line);
    if (line.empty()) return;
    if (const std::string_view name = map_name(line); !name.empty()) {
      begin_entry(name);
      read_keys(line.substr(name.size() + 1), line, false);
    } else if (entry_line_ == 0) {
      read_between_entries(line);
    } else if (line.starts_with(',') || line.starts_with(']')) {
      read_keys(line, line, true);
    } else {
      check_depth(++entry_frames_);
      entry_.keys.back().frames.push_back(frame_of(line));
    }
  }

  void read_between_entries(std::string_view line) {
    if (is_greeting(line) || line.starts_with('#') || line.starts_with("```")) return;
    if (is_histogram_row(line) && !maps_.empty() && maps_[map_].has_other_values) return;
    if (line.starts_with("]:") || (line.starts_with(',') && line.find("]:") != support::kAbsent)) {
      refuse(line_number(), line, "ends an entry whose @[ is missing; fix or remove the entry");
    }
    skip(line_number(), line, "as no part of a map of stacks");
  }

  void begin_entry(std::string_view name) {
    check_entry_is_closed();
    const auto named = [&](const Map& map) { return map.content.name == name; };
    map_ = std::ranges::find_if(maps_, named) - maps_.begin();
    if (map_ == maps_.size()) maps_.push_back({{std::string(name)}, line_number()});
    check_views(maps_.size(), "maps");
    entry_line_ = line_number();
    entry_frames_ = 0;
  }

  void check_entry_is_closed() const {
    if (entry_line_ == 0) return;
    refuse(entry_line_, maps_[map_].content.name + "[",
           "starts an entry that has no closing ]: and value; if the text is truncated, remove "
           "that entry");
  }

  // Up to the value, or to the stack that starts on the next line.
  void read_keys(std::string_view text, std::string_view line, bool after_stack) {
    const size_t end = opens_stack(line) ? support::kAbsent : text.rfind("]:");
    if (end == support::kAbsent && !opens_stack(line)) {
      refuse(line_number(), line, "ends in neither ]: and a value nor a comma; fix or remove it");
    }
    const std::vector<std::string_view> keys = split_keys(text.substr(0, end));
    check_depth(entry_.keys.size() + keys.size());
    for (size_t place = after_stack ? 1 : 0; place < keys.size(); ++place) {
      MapKey& key = entry_.keys.emplace_back();
      if (keys[place].empty()) continue;
      check_depth(++entry_frames_);
      key.frames.push_back(builder().frame({.function = builder().string(keys[place])}));
    }
    if (end != support::kAbsent) return end_entry(base::trimmed(text.substr(end + 2)), line);
    if (keys.size() == 1 && after_stack) entry_.keys.emplace_back();
    entry_.keys.back().is_stack = maps_[map_].has_stacks = true;
  }

  void end_entry(std::string_view value, std::string_view line) {
    Map& map = maps_[map_];
    if (const auto number = support::whole_number(value)) {
      add_weight(map.total, *number, line);
      entry_.value = *number;
      map.content.entries.push_back(std::move(entry_));
    } else if (map.has_stacks && (value.find_first_of("-0123456789") == 0 ||
                                  (!map.content.entries.empty() && !map.has_other_values))) {
      refuse(line_number(), line,
             "has a value that is not a plain whole number from 0 up; fix or remove the entry");
    } else {
      map.has_other_values = true;
    }
    entry_ = {};
    entry_line_ = 0;
  }

  model::FrameId frame_of(std::string_view line) {
    const auto known = frame_of_line_.find(line);
    if (known != frame_of_line_.end()) return known->second;
    // Raw mode prints addresses alone, with no "0x". A name would have an offset.
    constexpr size_t kShortestAddress = 5;
    const bool is_raw = line.size() >= kShortestAddress && support::whole_number(line, 16);
    const std::string text = fmt::format("{}{}", is_raw ? "0x" : "", line);
    return frame_of_line_[std::string(line)] = printed_frames_.add(parse_bpftrace_frame(text));
  }

  void complete() override {
    check_entry_is_closed();
    builder().thread(model::kNoThread);
    for (const Map& map : maps_) {
      if (map.has_stacks && !map.has_other_values) {
        add_map(builder(), map.content);
      } else {
        skip(map.first_line, map.content.name,
             map.has_stacks ? "and the rest of a map whose values are not all single numbers"
                            : "and the rest of a map that has no stacks");
      }
    }
    model::Profile& profile = builder().profile();
    if (profile.measures.empty()) {
      refuse_input(
          "it is bpftrace's output, but no map has a stack for a key and a number for a value, as "
          "@[kstack, ustack, comm] = count() has");
    }
    profile.origin.format = model::SourceFormat::kBpftrace;
    model::warn_of_several_measures(profile, "maps");
  }

  PrintedFrames printed_frames_{builder()};
  std::map<std::string, model::FrameId, std::less<>> frame_of_line_;
  std::vector<Map> maps_;
  size_t map_ = 0;
  MapEntry entry_;
  size_t entry_frames_ = 0;
  size_t entry_line_ = 0;  // 0 between entries.
};

}  // namespace

bool is_bpftrace(std::string_view start) {
  bool greeted = false;
  for (const std::string& text : first_lines(start)) {
    const std::string_view line = without_interrupt(text);
    greeted |= is_greeting(line);
    if (!map_name(line).empty() && (greeted || opens_stack(line))) return true;
  }
  return false;
}

std::unique_ptr<model::Importer> make_bpftrace_reader(std::string source) {
  return std::make_unique<BpftraceReader>(std::move(source));
}

}  // namespace flame::host::text

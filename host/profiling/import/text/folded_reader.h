#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.h"
#include "host/profiling/import/text/folded_weight.h"
#include "host/profiling/import/text/text_importer.h"

namespace flame::host::text {

// Reads "outermost;...;leaf WEIGHT" lines into a profile of bare stacks, in memory that grows with
// the distinct stacks only. Throws Error, with the line's number, at what it cannot read.
class FoldedReader : public TextImporter {
 public:
  // `source` names the input in messages.
  explicit FoldedReader(std::string source);

 private:
  // A line above the data that reads as a stack of one frame or as a title: "Test run 3".
  struct Doubtful {
    size_t line_number = 0;
    std::string name;
    std::string weight_text;
    FoldedWeight weight;
    bool set_apart = false;  // No stack follows it directly.
  };

  void read_line(std::string_view line) override;
  void complete() override;
  void skip_title(size_t line_number, std::string_view line);
  void add(size_t line_number, std::string_view frames, const FoldedWeight& weight);
  void check_points();
  void add_fractions();
  std::optional<model::FrameId> frame(std::string_view text);
  model::FrameId new_frame(std::string_view name);
  void settle(const Doubtful& line, bool above_stacks);
  [[noreturn]] void refuse_input(std::string_view why) const override;

  model::Measure measure_{.name = "folded"};
  std::vector<uint32_t> row_of_stack_;  // From 1; 0 for none.
  std::vector<std::optional<model::FrameId>> frame_of_string_;
  std::vector<uint64_t> millionths_;  // By row, up to the last that has a fraction.
  uint64_t total_ = 0;
  // The first line with a weight like 1.234, and whether others are like 567, or 0.5 and 1234.
  std::optional<std::pair<size_t, std::string>> ambiguous_line_;
  bool has_short_weights_ = false;
  bool has_decimal_points_ = false;
  bool has_ungrouped_weights_ = false;
  bool always_two_numbers_ = true;
  std::vector<Doubtful> doubtful_;
};

// The input matches no format, so the user should be told which formats are supported.
class UnknownFormat : public base::Error {
 public:
  using base::Error::Error;
};

}  // namespace flame::host::text

#include "host/profiling/import/text/folded_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "common/base/error.h"
#include "common/base/strings.h"
#include "host/profiling/import/text/folded_remarks.h"
#include "host/support/text.h"
#include "host/support/words.h"

namespace flame::host::text {
namespace {

constexpr size_t kMaxTitleLines = 20;
constexpr std::string_view kBlanks = " \t";

bool is_digits(std::string_view text) {
  return support::consists_of(text, "0123456789");
}

struct Fields {
  std::string_view frames;
  std::string_view weight;
};

Fields fields_of(std::string_view line) {
  const size_t blank = line.find_last_of(kBlanks);
  if (blank == support::kAbsent) return {{}, line};
  return {base::trimmed(line.substr(0, blank)), line.substr(blank + 1)};
}

std::string_view why_not_a_weight(std::string_view text) {
  if (is_digits(text)) return "has a weight that does not fit in 64 bits";
  if (text.starts_with('-') && is_digits(text.substr(1, 1))) {
    return "has a negative weight; to compare two profiles, give both to flamehost diff";
  }
  if (is_digits(text.substr(0, 1)) && support::consists_of(text, "0123456789.,'_eE+-")) {
    return "has a weight that is not a plain number; drop any thousands separators, and write a "
           "fraction with a point, as in 1234.5";
  }
  return "does not end in a space and a weight, as main;parse 12 does; fix or remove it";
}

// In prose a space follows a semicolon.
bool has_frames(std::string_view line) {
  const size_t semicolon = line.find(';');
  return semicolon != support::kAbsent && semicolon + 1 < line.size() && line[semicolon + 1] != ' ';
}

}  // namespace

FoldedReader::FoldedReader(std::string source) : TextImporter(std::move(source)) {
  builder().thread(model::kNoThread);
}

void FoldedReader::read_line(std::string_view line) {
  const bool indented = line.starts_with(' ');
  line = base::trimmed(line);
  const auto [frames, weight_text] = fields_of(line);
  // Some profilers write " 12" for the samples that have no frames.
  // No function's name ends as a setting does: "period = 10".
  const bool lacks_frames =
      (frames.empty() && !indented) || (frames.ends_with(" =") && !has_frames(frames));
  const auto weight = parse_folded_weight(lacks_frames ? "" : weight_text);
  const bool above_data = measure_.size() == 0;

  if (line.empty() || is_folded_comment(line)) {
    if (weight && has_frames(line) && !line.starts_with("# ")) skip_title(line_number(), line);
  } else if (is_prompt(line) || (!weight && above_data && !has_frames(line))) {
    skip_title(line_number(), line);
  } else if (!weight) {
    refuse(line_number(), line, why_not_a_weight(weight_text));
  } else {
    const Fields before_weight = fields_of(frames);
    const bool has_point = weight->point != FoldedWeight::kNone;
    if (above_data && frames.find(';') == support::kAbsent && doubtful_.size() < kMaxTitleLines &&
        (!before_weight.frames.empty() || (has_point && !frames.empty()))) {
      doubtful_.push_back(
          {line_number(), support::valid_utf8(frames), std::string(weight_text), *weight});
    } else {
      always_two_numbers_ &= !before_weight.frames.empty() &&
                             (is_digits(before_weight.weight) ||
                              (has_point && parse_folded_weight(before_weight.weight)));
      add(line_number(), frames, *weight);
    }
    return;
  }
  if (above_data && !doubtful_.empty()) doubtful_.back().set_apart = true;
}

void FoldedReader::skip_title(size_t line_number, std::string_view line) {
  skip(line_number, line, "as a title, prompt or comment");
  if (skipped() > kMaxTitleLines && measure_.size() == 0) {
    refuse_input(fmt::format("its first {} lines hold no stack", line_number));
  }
}

std::optional<model::FrameId> FoldedReader::frame(std::string_view text) {
  const model::StringId spelling = builder().string(text);
  frame_of_string_.resize(builder().profile().strings.size());
  std::optional<model::FrameId>& id = frame_of_string_[spelling];
  if (!id && !base::trimmed(text).empty()) id = new_frame(base::trimmed(text));
  return id;
}

model::FrameId FoldedReader::new_frame(std::string_view name) {
  constexpr std::string_view kKernel = "_[k]";
  const bool kernel = name.size() > kKernel.size() && name.ends_with(kKernel);
  if (kernel) name.remove_suffix(kKernel.size());
  return builder().frame({.function = builder().string(name),
                          .kernel = kernel,
                          .kind = model::imported_kind(name, !support::has_hex_offset(name))});
}

void FoldedReader::add(size_t line_number, std::string_view frames, const FoldedWeight& weight) {
  add_weight(total_, weight.whole, frames);
  if (weight.point == FoldedWeight::kNone) {
    // Zero is the same under either reading.
    if (weight.whole > 0)
      (weight.whole < 1000 ? has_short_weights_ : has_ungrouped_weights_) = true;
  } else if (weight.point == FoldedWeight::kDecimal) {
    has_decimal_points_ = true;
  } else if (!ambiguous_line_) {
    ambiguous_line_.emplace(
        line_number, fmt::format("{} {}.{:03}", frames, weight.whole, weight.millionths / 1000));
  }
  model::StackId stack = model::kEmptyStack;
  for (size_t depth = 0; !frames.empty();) {
    const std::string_view part = frames.substr(0, frames.find(';'));
    frames.remove_prefix(std::min(part.size() + 1, frames.size()));
    const std::optional<model::FrameId> id = frame(part);
    if (!id) continue;
    check_depth(++depth);
    stack = builder().stack(stack, *id);
  }
  row_of_stack_.resize(builder().profile().stacks.size());
  if (row_of_stack_[stack] == 0) {
    measure_.add({.stack = stack});
    row_of_stack_[stack] = measure_.size();
  }
  const size_t row = row_of_stack_[stack] - 1;
  measure_.weight[row] += weight.whole;
  if (weight.millionths == 0) return;
  millionths_.resize(measure_.size());
  millionths_[row] += weight.millionths;
}

// Where every weight is like 1.234, both readings give the same shares.
void FoldedReader::check_points() {
  if (!ambiguous_line_ || has_decimal_points_ || has_ungrouped_weights_) return;
  const auto& [line_number, line] = *ambiguous_line_;
  if (has_short_weights_) {
    refuse(line_number, line,
           "has a point that may be a decimal point or a thousands separator; drop the separators, "
           "or give one weight a fourth decimal");
  }
  builder().profile().warnings.push_back(
      {"doubtful-line",
       fmt::format("took the points in {} for decimal points; drop them if they separate thousands",
                   support::valid_utf8(source()))});
}

void FoldedReader::add_fractions() {
  if (millionths_.empty()) return;
  const uint64_t fractions = std::reduce(millionths_.begin(), millionths_.end());
  millionths_.resize(measure_.size());
  // Beside a larger total, they change no share.
  if (total_ > (INT64_MAX - fractions) / kMillion) return;
  count_in_millionths(measure_);
  for (size_t row = 0; row < measure_.size(); ++row) measure_.weight[row] += millionths_[row];
}

void FoldedReader::settle(const Doubtful& line, bool above_stacks) {
  model::Profile& profile = builder().profile();
  const std::string text = fmt::format("{} {}", line.name, line.weight_text);
  const bool is_a_frame_below = std::ranges::count(profile.strings, line.name) > 0;
  const bool like_code = line.name.find("::") != support::kAbsent || line.name.ends_with(')') ||
                         line.name.ends_with("_[k]");
  if ((above_stacks || line.set_apart) && !is_a_frame_below && !like_code) {
    // "Release 1.2"
    const bool has_the_only_point =
        line.weight.millionths != 0 && !has_decimal_points_ && !ambiguous_line_;
    const size_t words = base::split(line.name, kBlanks).size();
    if (line.set_apart || words > 2 || has_the_only_point)
      return skip_title(line.line_number, text);
    if (words == 1) return add(line.line_number, line.name, line.weight);
    profile.warnings.push_back(
        {"doubtful-line",
         fmt::format("counted line {} of {} as a stack; if it is a title, put # before it: {}",
                     line.line_number, support::valid_utf8(source()), excerpt(text))});
  }
  add(line.line_number, line.name, line.weight);
}

void FoldedReader::complete() {
  if (measure_.size() > 0 && always_two_numbers_) {
    throw base::Error(
        source() + " ends every line in two numbers, as a differential file does; give " +
        "the two profiles to flamehost diff, or if the first number is part of a name, " +
        "put ; after it");
  }
  const bool above_stacks = measure_.size() > 0;
  if (!above_stacks && skipped() == 0 && !doubtful_.empty()) doubtful_.back().set_apart = false;
  for (const Doubtful& line : doubtful_) settle(line, above_stacks);
  if (measure_.size() == 0 && skipped() == 0) {
    throw base::Error(source() + " has only blank lines and comments");
  }
  if (measure_.size() == 0) refuse_input("it holds no stack");
  check_points();
  add_fractions();
  builder().profile().measures.push_back(std::move(measure_));
}

void FoldedReader::refuse_input(std::string_view why) const {
  throw UnknownFormat(fmt::format(
      "{} is not a recording or folded stacks: {}; give the .flame file that flamehost connect or "
      "flameagent record wrote, or UTF-8 lines like main;parse 12",
      source(), why));
}

}  // namespace flame::host::text

#include "host/profiling/import/text/folded_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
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

// "12.0" is whole, but "12.000" may be twelve thousand.
std::optional<uint64_t> whole_weight(std::string_view text) {
  uint64_t weight = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), weight);
  const std::string_view rest(end, text.end());
  const bool zero_fraction = rest.starts_with('.') && support::consists_of(rest.substr(1), "0");
  if (error != std::errc() || !(rest.empty() || (zero_fraction && rest != ".000"))) return {};
  return weight;
}

std::string_view why_not_a_weight(std::string_view text) {
  if (is_digits(text)) return "has a weight that does not fit in 64 bits";
  if (text.starts_with('-') && is_digits(text.substr(1, 1))) {
    return "has a negative weight; to compare two profiles, give both to flamehost diff";
  }
  if (is_digits(text.substr(0, 1)) && support::consists_of(text, "0123456789.,'_eE+-")) {
    return "has a weight that is not a plain whole number; drop any thousands separators, and "
           "scale fractions to a smaller unit";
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
  const auto weight = whole_weight(frames.empty() && !indented ? "" : weight_text);
  const bool above_data = measure_.size() == 0;

  if (line.empty() || is_folded_comment(line)) {
    if (weight && has_frames(line) && !line.starts_with("# ")) skip_title(line_number(), line);
  } else if (is_prompt(line) || (!weight && above_data && !has_frames(line))) {
    skip_title(line_number(), line);
  } else if (!weight) {
    refuse(line_number(), line, why_not_a_weight(weight_text));
  } else {
    const Fields before_weight = fields_of(frames);
    if (above_data && frames.find(';') == support::kAbsent && !before_weight.frames.empty() &&
        doubtful_.size() < kMaxTitleLines) {
      doubtful_.push_back({line_number(), support::valid_utf8(frames), *weight});
    } else {
      always_two_numbers_ &= !before_weight.frames.empty() && is_digits(before_weight.weight);
      add(frames, *weight);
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

void FoldedReader::add(std::string_view frames, uint64_t weight) {
  add_weight(total_, weight, frames);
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
  measure_.weight[row_of_stack_[stack] - 1] += weight;
}

void FoldedReader::settle(const Doubtful& line, bool above_stacks) {
  model::Profile& profile = builder().profile();
  const std::string text = fmt::format("{} {}", line.name, line.weight);
  const bool is_a_frame_below = std::ranges::count(profile.strings, line.name) > 0;
  const bool like_code = line.name.find("::") != support::kAbsent || line.name.ends_with(')') ||
                         line.name.ends_with("_[k]");
  if ((above_stacks || line.set_apart) && !is_a_frame_below && !like_code) {
    if (line.set_apart || base::split(line.name, kBlanks).size() > 2)
      return skip_title(line.line_number, text);
    profile.warnings.push_back(
        {"doubtful-line",
         fmt::format("counted line {} of {} as a stack; if it is a title, put # before it: {}",
                     line.line_number, support::valid_utf8(source()), excerpt(text))});
  }
  add(line.name, line.weight);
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

  builder().profile().measures.push_back(std::move(measure_));
}

void FoldedReader::refuse_input(std::string_view why) const {
  throw UnknownFormat(fmt::format(
      "{} is not a recording or folded stacks: {}; give the .flame file that flamehost connect or "
      "flameagent record wrote, or UTF-8 lines like main;parse 12",
      source(), why));
}

}  // namespace flame::host::text

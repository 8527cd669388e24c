#include "host/profiling/import/text/perf_script_reader.h"

#include <fmt/format.h>

#include <utility>

#include "common/base/strings.h"
#include "host/profiling/import/text/frame_line_cache.h"
#include "host/profiling/import/text/perf_script_lines.h"
#include "host/profiling/import/text/perf_script_samples.h"
#include "host/profiling/import/text/printed_frames.h"
#include "host/profiling/import/text/text_importer.h"
#include "host/support/text.h"
#include "host/support/words.h"

namespace flame::host::text {
namespace {

// Which fields a line has. -F gives every sample the same.
unsigned layout_of(const SampleLine& sample) {
  unsigned layout = 0;
  for (const bool has : {!sample.comm.empty(), sample.tid.has_value(), sample.cpu.has_value(),
                         sample.period.has_value(), !sample.event.empty()}) {
    layout = layout * 2 + (has ? 1 : 0);
  }
  return layout;
}

// A comm may start with # too.
bool is_comment(std::string_view text) {
  if (text.starts_with("```")) return true;
  return text.starts_with('#') &&
         (support::peek_first_word(text).text == "#" || !parse_sample_line(text).time_ns);
}

bool is_surely_a_frame(std::string_view line) {
  const auto frame = parse_printed_frame(line);
  if (!frame) return false;
  return frame->module.find_first_of("/[") == 0 ||
         support::peek_first_word(line).width == kAddressWidth;
}

bool ends_in_module(std::string_view line) {
  line = base::trimmed(line);
  const auto frame = parse_printed_frame(line);
  return frame && line.ends_with(')') &&
         (frame->symbol.empty() || frame->symbol.end() != line.end());
}

// A sample lasts until the next begins, since blank lines and indentation may not survive a paste.
class PerfScriptReader : public TextImporter {
 public:
  explicit PerfScriptReader(std::string source) : TextImporter(std::move(source)) {}

 private:
  struct NumberedLine {
    size_t number = 0;  // 0 for none.
    std::string text;
  };

  void read_line(std::string_view line) override {
    if (in_stack()) {
      if (const auto known = frame_of_line_.find(line)) return push(*known);
    }
    const std::string_view text = base::trimmed(line);
    if (text.empty()) {
      if (in_stack() && line.starts_with('\t')) frame_without_module_ = line_number();
      after_blank_ = true;
    } else if (is_comment(text)) {
      samples_.read_comment(text);
    } else if (line.starts_with('\t') && first_.number > 0 && !first_.text.starts_with('\t') &&
               parse_printed_frame(line)) {
      read_frame(line);
    } else {
      classify(line, parse_sample_line(line));
    }
  }

  bool in_stack() const { return first_.number > 0 && unread_.number == 0 && !after_blank_; }

  void classify(std::string_view line, const SampleLine& sample) {
    if (!sample.record.empty()) return samples_.read_record(sample.record);
    if (sample.time_ns) return begin(line, sample);
    if (is_physical_address(line)) return;
    const bool like_frame = parse_printed_frame(line).has_value();
    if (!timed_ && like_frame && starts_untimed_sample(line, sample)) return begin(line, sample);
    if (read_source_line(line, like_frame)) return;
    if (like_frame && !is_prose(line)) return read_frame(line);
    if (!timed_ && may_start_sample(sample)) return begin(line, sample);
    skip_unread(line);
  }

  // -F +phys_addr prints one below the stack, in 16 columns and with no tab.
  bool is_physical_address(std::string_view line) const {
    const support::Word word = support::peek_first_word(line);
    return has_tabbed_frames_ && in_stack() && !line.starts_with('\t') &&
           word.width == kAddressWidth - 1 && support::whole_number(word.text, 16);
  }

  // "12 out of order events recorded."
  bool is_prose(std::string_view line) const {
    if (support::is_blank(line[0]) || is_surely_a_frame(line)) return false;
    if (!timed_) return samples_.count() == 0 && frames_.empty();
    return after_blank_ && !double_spaced_ && (!frames_.empty() || !sample_.frame.empty());
  }

  // A comm or an id may read as an address: "dd 412 cycles:".
  bool starts_untimed_sample(std::string_view line, const SampleLine& sample) const {
    const size_t width = support::peek_first_word(line).width;
    if (line.starts_with('\t') || width > kAddressWidth) return false;
    if (width == kAddressWidth) return layout_.value_or(0) == 0;
    const bool is_one_word = support::peek_first_word(line).text == base::trimmed(line);
    const bool past_comm = sample.tid || sample.cpu || sample.period || !sample.frame.empty() ||
                           base::trimmed(line).ends_with(':');
    return (past_comm || is_one_word) && may_start_sample(sample);
  }

  bool may_start_sample(const SampleLine& sample) const {
    return layout_.value_or(0) == 0 || !sample.event.empty() || layout_of(sample) == layout_ ||
           after_blank_ || !sample.frame.empty();
  }

  bool read_source_line(std::string_view line, bool like_frame) {
    const bool on_one_line = frames_.empty() && !sample_.frame.empty();
    if (like_frame || !in_stack() || (frames_.empty() && !on_one_line)) return false;
    const auto source = parse_source_line(line);
    if (!source) return false;
    model::FrameId& id = on_one_line ? lone_frame() : frames_.back();
    model::Frame frame = builder().profile().frames[id];
    frame.file = builder().string(source->file);
    frame.line = source->line;
    frame.inlined |= source->inlined;
    id = builder().frame(frame);
    return true;
  }

  void read_frame(std::string_view line) {
    if (unread_.number > 0) {
      refuse(
          unread_.number, unread_.text,
          "is neither a sample's first line nor a frame, and frames follow it; fix or remove it");
    }
    const bool has_first_line = first_.number > 0 && !first_.text.empty();
    if (!has_first_line && (first_.number == 0 || after_blank_)) begin("", {});
    if (after_blank_ && frames_.empty()) double_spaced_ = true;
    if (after_blank_ && !double_spaced_) warn_of_gap();
    if (!ends_in_module(line)) frame_without_module_ = line_number();
    has_tabbed_frames_ |= line.starts_with('\t');
    const model::FrameId frame = frame_of(line);
    // Without times, the same text may start a sample elsewhere.
    if (timed_ || line.starts_with('\t')) frame_of_line_.add(line, frame);
    push(frame);
  }

  void warn_of_gap() {
    if (std::exchange(warned_of_gap_, true)) return;
    builder().profile().warnings.push_back(
        {"doubtful-line", support::valid_utf8(fmt::format(
                              "line {} of {} is a frame after a blank line; it, and any like it, "
                              "were added to the stack above, so check that no line is missing",
                              line_number(), source()))});
  }

  model::FrameId frame_of(std::string_view text) {
    return printed_frames_.add(parse_printed_frame(text).value_or(PrintedFrame{}));
  }

  model::FrameId& lone_frame() {
    if (!lone_frame_) lone_frame_ = lone_frame_of_text_.find(sample_.frame);
    if (!lone_frame_) {
      lone_frame_ = frame_of(sample_.frame);
      lone_frame_of_text_.add(sample_.frame, *lone_frame_);
    }
    return *lone_frame_;
  }

  void push(model::FrameId frame) {
    frames_.push_back(frame);
    check_depth(frames_.size());
    after_blank_ = false;
  }

  void skip_unread(std::string_view line) {
    skip(line_number(), base::trimmed(line), "as neither a sample nor a frame");
    const bool in_payload = in_stack() && frames_.empty() && is_tracepoint(sample_.event);
    if (!in_payload) unread_ = {line_number(), std::string(base::trimmed(line))};
  }

  void begin(std::string_view line, const SampleLine& sample) {
    // As after tail.
    if (samples_.count() == 0 && first_.text.empty() && !frames_.empty() &&
        (sample.time_ns || (sample.tid && !sample.event.empty()))) {
      skip(first_.number, fmt::format("{} frames", frames_.size()),
           "and the rest of that stack, which lacks its first line");
      first_.number = 0;
    }
    end_sample();
    first_.number = line_number();
    first_.text = line;
    sample_ = sample;
    for (std::string_view* field : {&sample_.comm, &sample_.event, &sample_.frame}) {
      if (!field->empty()) *field = {&first_.text[field->begin() - line.begin()], field->size()};
    }
    timed_ |= sample.time_ns.has_value();
    unread_.number = 0;
    after_blank_ = double_spaced_ = false;
  }

  void end_sample() {
    if (frames_.empty() && !sample_.frame.empty()) frames_.push_back(lone_frame());
    if (first_.number > 0) add_sample();
    frames_.clear();
    lone_frame_.reset();
  }

  // A line with no time and no frames is a title, unless it is like the samples above.
  void add_sample() {
    if (frames_.empty() && !sample_.time_ns &&
        (layout_of(sample_) != layout_ || (!sample_.tid && sample_.event.empty()))) {
      return skip(first_.number, base::trimmed(first_.text), "as neither a sample nor a frame");
    }
    layout_ = layout_of(sample_);
    if (!samples_.add(sample_, frames_)) {
      refuse(first_.number, first_.text,
             "takes the sum of the periods past 64 bits; fix or remove it");
    }
    check_views(builder().profile().measures.size(), "events");
  }

  // The last line has no end, and lacks a field that those above it have.
  bool is_cut_within_a_line() {
    const size_t last = line_number() - 1;
    const bool has_modules = !builder().profile().modules.empty();
    if (frame_without_module_ == last) return has_modules;
    if (first_.number != last) return false;
    if (has_modules && !ends_in_module(sample_.frame) &&
        (has_tabbed_frames_ || !is_tracepoint(sample_.event))) {
      return true;
    }
    return sample_.event.empty() && !builder().profile().measures.empty() &&
           layout_of(sample_) != layout_;
  }

  void complete() override {
    if (is_cut_within_a_line()) {
      skip(first_.number, base::trimmed(first_.text),
           "and its stack, in which the text is truncated");
      first_.number = 0;
    }
    end_sample();
    if (samples_.count() == 0) refuse_input("it is perf script text with no sample in it");
    samples_.complete();
  }

  PerfScriptSamples samples_{builder()};
  PrintedFrames printed_frames_{builder()};
  FrameLineCache frame_of_line_;
  FrameLineCache lone_frame_of_text_;
  std::optional<unsigned> layout_;
  size_t frame_without_module_ = 0;  // The number of the last such line.
  bool timed_ = false;
  bool has_tabbed_frames_ = false;
  bool warned_of_gap_ = false;

  // The sample being read. Its first line is empty if -F left nothing of it.
  NumberedLine first_;
  SampleLine sample_;  // Points into first_.
  std::vector<model::FrameId> frames_;
  std::optional<model::FrameId> lone_frame_;
  NumberedLine unread_;
  bool after_blank_ = false;
  bool double_spaced_ = false;
};

}  // namespace

bool is_perf_script(std::string_view start) {
  bool only_its_header = false;
  for (const std::string& line : first_lines(start)) {
    if (is_comment(base::trimmed(line))) {
      only_its_header |= line.starts_with("# captured on");
      continue;
    }
    only_its_header = false;
    const SampleLine sample = parse_sample_line(line);
    const bool ends_in_weight =
        support::whole_number(support::peek_last_word(line).text).has_value();
    const bool like_folded = ends_in_weight && line.find(';') != support::kAbsent;
    if (sample.time_ns && !like_folded && (sample.tid || !ends_in_weight)) return true;
    if (like_folded) return sample.time_ns && sample.tid && is_tracepoint(sample.event);
    if (ends_in_weight) continue;
    if (is_surely_a_frame(line) || is_surely_a_frame(sample.frame)) return true;
  }
  return only_its_header;
}

std::unique_ptr<model::Importer> make_perf_script_reader(std::string source) {
  return std::make_unique<PerfScriptReader>(std::move(source));
}

}  // namespace flame::host::text

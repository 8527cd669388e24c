#include "host/profiling/import/text/perf_script_lines.h"

#include "common/base/nanoseconds.h"
#include "common/base/strings.h"
#include "host/profiling/import/text/printed_frames.h"
#include "host/profiling/model/importer.h"
#include "host/support/text.h"
#include "host/support/words.h"

namespace flame::host::text {
namespace {

constexpr std::string_view kRecord = "PERF_RECORD_";
constexpr size_t kIdColumns = 5;
constexpr size_t kPeriodColumns = 10;
constexpr size_t kMaxCommBytes = 15;

std::string_view before(std::string_view line, const support::Word& word) {
  return line.substr(0, word.text.end() - word.width - line.begin());
}

// -1 is what perf prints where the kernel did not say.
std::optional<uint32_t> parse_id(std::string_view text) {
  if (text == "-1") return 0;
  const auto id = support::whole_number(text);
  if (!id || *id > UINT32_MAX) return {};
  return static_cast<uint32_t>(*id);
}

bool is_id_pair(std::string_view text) {
  const size_t slash = text.find('/');
  return slash != support::kAbsent && parse_id(text.substr(0, slash)) &&
         parse_id(text.substr(slash + 1));
}

bool is_cpu(std::string_view text) {
  return text.size() > 2 && text.front() == '[' && text.back() == ']' &&
         (text == "[-01]" || parse_id(text.substr(1, text.size() - 2)));
}

bool is_task_field(std::string_view text) {
  return parse_id(text) || is_id_pair(text) || is_cpu(text);
}

bool is_address(const support::Word& word) {
  return word.width >= kAddressWidth && support::whole_number(word.text, 16);
}

// "13847.488273:". With few decimals it may be part of a comm, unless it follows an id.
std::optional<uint64_t> parse_time_ns(std::string_view text, std::string_view previous) {
  if (!text.ends_with(':')) return {};
  const size_t point = text.find('.');
  if (point == support::kAbsent) return {};
  const size_t decimals = text.size() - point - 2;
  const auto seconds = support::whole_number(text.substr(0, point));
  auto fraction = support::whole_number(text.substr(point + 1, decimals));
  if (!seconds || !fraction || decimals > 9 || *seconds >= UINT64_MAX / base::kNsPerSecond)
    return {};
  if (decimals < 6 && !is_task_field(previous)) return {};
  for (size_t place = decimals; place < 9; ++place) *fraction *= 10;
  return *seconds * base::kNsPerSecond + *fraction;
}

// -F +tod prints "2026-01-31 09:15:02.097683", and +misc the mode, as "U" or "K".
void drop_unused_fields(std::string_view& text) {
  std::string_view rest = text;
  if (support::consists_of(support::take_last_word(rest).text, "0123456789:.")) {
    const std::string_view date = support::take_last_word(rest).text;
    if (date.size() == 10 && date[4] == '-' && date[7] == '-') text = rest;
  }
  rest = text;
  if (support::consists_of(support::take_last_word(rest).text, "KUHGgMESp") &&
      is_task_field(support::peek_last_word(rest).text)) {
    text = rest;
  }
}

// From the right, since a comm may hold anything.
void read_task(std::string_view text, SampleLine& sample) {
  drop_unused_fields(text);
  if (is_cpu(support::peek_last_word(text).text)) {
    const std::string_view cpu = support::take_last_word(text).text;
    sample.cpu = parse_id(cpu.substr(1, cpu.size() - 2));
  }
  const std::string_view ids = support::peek_last_word(text).text;
  if (is_id_pair(ids)) sample.pid = parse_id(ids.substr(0, ids.find('/')));
  sample.tid = parse_id(sample.pid ? ids.substr(ids.find('/') + 1) : ids);
  if (sample.tid) support::take_last_word(text);
  sample.comm = base::trimmed(text);
}

// What -F +iregs, +uregs, +insn, +phys_addr and the like print after the frame.
std::string_view without_later_fields(std::string_view frame) {
  for (const std::string_view label : {" ABI:", " ilen: ", " insn:", " \t IPC:"}) {
    frame = frame.substr(0, frame.find(label));
  }
  const size_t end = frame.rfind(") ");
  if (end == support::kAbsent || base::trimmed(frame).ends_with(')')) return frame;
  const auto shorter = parse_printed_frame(frame.substr(0, end + 1));
  return shorter && shorter->module.find_first_of("/[") == 0 ? frame.substr(0, end + 1) : frame;
}

// A data address, with a symbol of its own, may come before the instruction's.
std::string_view from_last_address(std::string_view text) {
  std::string_view found;
  for (std::string_view rest = text; !rest.empty();) {
    const support::Word word = support::take_first_word(rest);
    if (is_address(word)) found = {word.text.end() - kAddressWidth, text.end()};
  }
  return without_later_fields(found);
}

// A tracepoint's payload may look like anything, so there only a module proves a frame.
std::string_view find_frame(std::string_view text, std::string_view event) {
  const std::string_view found = from_last_address(text);
  if (is_tracepoint(event)) {
    const auto frame = parse_printed_frame(found);
    return frame && frame->module.find_first_of("/[") == 0 ? found : "";
  }
  return found.empty() && parse_printed_frame(text) ? base::trimmed(text) : found;
}

void read_after_time(std::string_view text, SampleLine& sample) {
  std::string_view rest = text;
  const support::Word word = support::take_first_word(rest);
  const support::Word next = support::peek_first_word(rest);
  if (word.text.starts_with(kRecord)) {
    sample.record = base::trimmed(text);
    return;
  }
  if (next.text.ends_with(':') ||
      (!is_address(word) && (next.text.empty() || support::whole_number(next.text, 16)))) {
    sample.period = support::whole_number(word.text);
    if (sample.period) text = rest;
  }
  if (support::peek_first_word(text).text.ends_with(':')) {
    sample.event = support::take_first_word(text).text;
    sample.event.remove_suffix(1);
  }
  sample.frame = find_frame(text, sample.event);
}

// With no time between them, only their widths tell an id from a period.
void read_task_and_period(std::string_view text, SampleLine& sample) {
  std::string_view rest = text;
  const support::Word word = support::take_last_word(rest);
  const support::Word previous = support::peek_last_word(rest);
  if (word.width >= kPeriodColumns || is_cpu(previous.text) || is_id_pair(previous.text) ||
      (parse_id(previous.text) && previous.width > kIdColumns)) {
    sample.period = support::whole_number(word.text);
  }
  read_task(sample.period ? rest : text, sample);
}

// A word of a comm may end in a colon too.
bool is_event(const support::Word& word, std::string_view line, std::string_view rest) {
  if (word.text.size() < 2 || !word.text.ends_with(':')) return false;
  const support::Word next = support::peek_first_word(rest);
  return next.text.empty() || is_address(next) || word.text.find(':') + 1 < word.text.size() ||
         static_cast<size_t>(word.text.end() - base::trimmed(line).begin()) > kMaxCommBytes;
}

void read_without_time(std::string_view line, SampleLine& sample) {
  for (std::string_view rest = line; !rest.empty();) {
    const support::Word word = support::take_first_word(rest);
    if (word.text.starts_with(kRecord)) {
      sample.record = {word.text.begin(), line.end()};
    } else if (is_address(word)) {
      sample.frame = from_last_address(line);
    } else if (is_event(word, line, rest)) {
      sample.event = word.text.substr(0, word.text.size() - 1);
      sample.frame = find_frame(rest, sample.event);
    } else {
      continue;
    }
    return read_task_and_period(before(line, word), sample);
  }
  read_task_and_period(line, sample);
}

}  // namespace

SampleLine parse_sample_line(std::string_view line) {
  SampleLine sample;
  std::string_view previous;
  for (std::string_view rest = line; !rest.empty();) {
    const support::Word word = support::take_first_word(rest);
    sample.time_ns = parse_time_ns(word.text, previous);
    if (sample.time_ns) {
      read_task(before(line, word), sample);
      read_after_time(rest, sample);
      return sample;
    }
    previous = word.text;
  }
  read_without_time(line, sample);
  return sample;
}

std::optional<SourceLine> parse_source_line(std::string_view line) {
  SourceLine source{.inlined = support::peek_last_word(line).text == "(inlined)"};
  if (source.inlined) support::take_last_word(line);
  line = base::trimmed(line.substr(0, line.rfind(" (discriminator ")));
  const size_t mark = line.find_last_of(":[+");
  if (mark == support::kAbsent) return {};
  const std::string_view rest = line.substr(mark + 1);
  if (line[mark] == '[') {
    if (!rest.ends_with(']') || !support::whole_number(rest.substr(0, rest.size() - 1), 16))
      return {};
    return source;
  }
  const auto number = rest == "?" ? 0 : parse_id(rest);
  if (!number) return {};
  if (line[mark] == ':' && *number > 0) {
    source.file = line.substr(0, mark);
    source.line = *number;
  }
  return source;
}

bool is_tracepoint(std::string_view event) {
  return model::without_modifiers(event).find(':') != support::kAbsent &&
         !event.starts_with("mem:");
}

}  // namespace flame::host::text

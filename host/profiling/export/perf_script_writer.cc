#include "host/profiling/export/perf_script_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <numeric>
#include <ostream>

#include "common/base/nanoseconds.h"
#include "host/profiling/import/text/perf_script_samples.h"
#include "host/profiling/import/text/printed_frames.h"
#include "host/profiling/model/known_fields.h"
#include "host/support/text.h"
#include "host/support/words.h"

namespace flame::host::exporter {
namespace {

// Spells out control characters, blanks at either end, and the bytes that `breaks` picks.
template <typename Breaks>
std::string field(std::string_view text, const Breaks& breaks) {
  if (text.empty()) return std::string(text::kUnknownName);
  const std::string shown = support::printable(text);
  std::string spelled;
  for (size_t at = 0; at < shown.size(); ++at) {
    const bool outer_blank = shown[at] == ' ' && (at == 0 || at + 1 == shown.size());
    if (outer_blank || breaks(shown, at)) {
      spelled += fmt::format("\\x{:02x}", static_cast<unsigned char>(shown[at]));
    } else {
      spelled += shown[at];
    }
  }
  return spelled;
}

std::string symbol_field(std::string_view name) {
  return field(name, [](const std::string& /*text*/, size_t /*at*/) { return false; });
}

std::string word_field(std::string_view word) {
  return field(word, [](const std::string& text, size_t at) {
    return text[at] == ' ' || text[at] == '(' || text[at] == ')';
  });
}

// Not to be taken for a comment, or for a time.
std::string comm_field(std::string_view comm) {
  return field(comm, [](const std::string& text, size_t at) {
    if (at == 0) return text[at] == '#' || text[at] == '`';
    return text[at] == ':' && text[at - 1] >= '0' && text[at - 1] <= '9' &&
           (at + 1 == text.size() || text[at + 1] == ' ');
  });
}

std::string_view module_of(const model::Profile& profile, const model::Frame& frame) {
  std::string_view path;
  if (frame.module != model::kNoModule) path = profile.modules[frame.module].path;
  if (frame.kernel == text::is_kernel_module(path)) return path;
  return frame.kernel ? "[kernel.kallsyms]" : "";
}

// "\t4011a6 main", and the module for it.
std::pair<std::string, std::string> frame_fields(const model::Profile& profile,
                                                 const model::Frame& frame) {
  const std::string& name = profile.strings[frame.function];
  const std::string module = word_field(module_of(profile, frame));
  std::string_view base = name;
  const auto offset = support::take_hex_offset(base);
  // Code that is named after its function's start keeps that name, beside its own address.
  const bool is_an_address = frame.link_address == 0 || frame.link_address == offset;
  if (offset && is_an_address && !frame.inlined && module != text::kUnknownName &&
      name == fmt::format("{}+0x{:x}", support::file_name_of(module), *offset)) {
    return {fmt::format("\t{:16x} {}", *offset, text::kUnknownName), module};
  }
  // Readers take off one offset.
  return {
      fmt::format("\t{:16x} {}{}", frame.link_address, symbol_field(name), offset ? "+0x0" : ""),
      module};
}

bool is_inlined_in_caller(const model::Profile& profile, const model::StackNode& node) {
  const model::Frame& frame = profile.frames[node.frame];
  if (!frame.inlined || node.parent == model::kEmptyStack) return false;
  const model::Frame& caller = profile.frames[profile.stacks[node.parent].frame];
  return caller.kind != model::FunctionKind::kUnnamed &&
         caller.link_address == frame.link_address && caller.kernel == frame.kernel;
}

// Some readers want two characters of comm.
std::string thread_fields(const model::Profile& profile, const model::Thread& thread) {
  const std::string comm = comm_field(profile.strings[thread.name]);
  if (thread.pid == 0) return fmt::format("{:2} {:5}", comm, thread.tid);
  return fmt::format("{:2} {:5}/{:<5}", comm, thread.pid, thread.tid);
}

void write_header(std::ostream& out, const model::Origin& origin, const model::Measure& measure) {
  const std::pair<std::string_view, std::string> facts[] = {
      {"hostname", origin.hostname},
      {"os release", origin.kernel_release},
      {"arch", origin.arch},
      {"cpudesc", origin.model},
      {"stacks", measure.stacks_estimated ? "estimated" : ""},
      {text::kUnitComment, measure.unit.name()}};
  out << "# ========\n";
  for (const auto& [key, value] : facts) {
    if (!value.empty()) out << "# " << key << " : " << support::printable(value) << '\n';
  }
  out << "# ========\n#\n";
}

std::vector<size_t> rows_by_time(const model::Measure& measure) {
  std::vector<size_t> rows(measure.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, {}, [&](size_t row) { return measure.time_ns[row]; });
  return rows;
}

}  // namespace

bool needs_periods(const model::Measure& measure) {
  return measure.unit != support::Unit::kSamples ||
         std::ranges::any_of(measure.weight, [](uint64_t weight) { return weight != 1; });
}

void write_perf_script(std::ostream& out, const model::Profile& profile,
                       const model::Measure& measure) {
  std::vector<std::pair<std::string, std::string>> frames;
  frames.reserve(profile.frames.size());
  for (const model::Frame& frame : profile.frames) frames.push_back(frame_fields(profile, frame));
  std::vector<std::string> threads;
  threads.reserve(profile.threads.size());
  for (const model::Thread& thread : profile.threads)
    threads.push_back(thread_fields(profile, thread));
  const std::string event = word_field(measure.name);
  const bool with_cpus = model::has_field(profile, model::Field::kCpu);
  const bool with_periods = needs_periods(measure);

  write_header(out, profile.origin, measure);
  std::string text;
  for (const size_t row : rows_by_time(measure)) {
    text = threads[measure.thread[row]];
    const auto end = std::back_inserter(text);
    if (with_cpus && measure.cpu[row] != model::kUnknownCpu) {
      fmt::format_to(end, " [{:03}]", measure.cpu[row]);
    }
    const uint64_t time_ns = measure.time_ns[row];
    fmt::format_to(end, " {:5}.{:09}:", time_ns / base::kNsPerSecond, time_ns % base::kNsPerSecond);
    if (with_periods) fmt::format_to(end, " {:10}", measure.weight[row]);
    text.append(" ").append(event).append(": \n");
    for (model::StackId id = measure.stack[row]; id != model::kEmptyStack;
         id = profile.stacks[id].parent) {
      const auto& [symbol, module] = frames[profile.stacks[id].frame];
      const bool inlined = is_inlined_in_caller(profile, profile.stacks[id]);
      text.append(symbol).append(" (");
      text.append(inlined ? std::string_view("inlined") : module).append(")\n");
    }
    out << text << '\n';
  }
}

}  // namespace flame::host::exporter

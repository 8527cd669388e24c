#include "host/profiling/export/speedscope.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ostream>
#include <tuple>

#include "common/base/version.h"
#include "host/support/host_name.h"
#include "host/support/json.h"
#include "host/support/text.h"

namespace flame::host::exporter {
namespace {

struct ThreadRows {
  model::ThreadId thread = 0;
  uint64_t weight = 0;
  std::vector<size_t> rows;
};

std::vector<ThreadRows> rows_by_thread(const model::Profile& profile,
                                       const model::Measure& measure) {
  std::vector<ThreadRows> threads(profile.threads.size());
  for (size_t row = 0; row < measure.size(); ++row) {
    ThreadRows& own = threads[measure.thread[row]];
    own.thread = measure.thread[row];
    own.weight += measure.weight[row];
    own.rows.push_back(row);
  }
  std::erase_if(threads, [](const ThreadRows& own) { return own.weight == 0; });
  std::ranges::stable_sort(threads, std::greater{}, &ThreadRows::weight);
  for (ThreadRows& own : threads) {
    std::ranges::stable_sort(own.rows, {}, [&](size_t row) { return measure.time_ns[row]; });
  }
  // speedscope opens no file without a profile.
  if (threads.empty()) threads.emplace_back();
  return threads;
}

// speedscope merges boxes by frame, so a function is one frame, at the first line that was sampled.
// Returns the place in that list of each of the profile's frames.
std::vector<size_t> write_frames(std::ostream& out, const model::Profile& profile) {
  std::map<std::tuple<model::StringId, model::ModuleId, bool>, size_t> place_of_function;
  std::vector<const model::Frame*> functions;
  std::vector<size_t> places;
  places.reserve(profile.frames.size());
  for (const model::Frame& frame : profile.frames) {
    const auto [entry, added] = place_of_function.try_emplace(
        {frame.function, frame.module, frame.kernel}, functions.size());
    if (added) functions.push_back(&frame);
    const model::Frame*& first = functions[places.emplace_back(entry->second)];
    const bool is_above = frame.file == first->file && frame.line < first->line;
    if (frame.line > 0 && (first->line == 0 || is_above)) first = &frame;
  }
  const char* before = "\n";
  for (const model::Frame* frame : functions) {
    out << std::exchange(before, ",\n") << R"({"name":)"
        << support::json_text(profile.strings[frame->function] + (frame->kernel ? "_[k]" : ""));
    if (frame->file != model::kEmptyString)
      out << R"(,"file":)" << support::json_text(profile.strings[frame->file]);
    if (frame->line > 0) out << R"(,"line":)" << frame->line;
    out << '}';
  }
  return places;
}

// Its schema allows only these.
std::string unit_of(const model::Measure& measure) {
  for (const char* known : {"bytes", "nanoseconds", "microseconds", "milliseconds", "seconds"}) {
    if (measure.unit.name() == known) return known;
  }
  return "none";
}

std::string name_of(const model::Profile& profile, const model::Measure& measure,
                    const ThreadRows& own) {
  std::string what = measure.name + (measure.stacks_estimated ? " (estimated stacks)" : "");
  if (own.rows.empty() || model::has_bare_stacks(profile)) return what;
  const model::Thread& thread = profile.threads[own.thread];
  return fmt::format("{} {}/{}: {}", profile.strings[thread.name], thread.pid, thread.tid, what);
}

void write_samples(std::ostream& out, const model::Profile& profile, const model::Measure& measure,
                   const std::vector<size_t>& rows, const std::vector<size_t>& places) {
  std::vector<uint64_t> weights;
  std::vector<size_t> path;
  out << R"("samples":[)";
  for (const size_t row : rows) {
    path.clear();
    for (model::StackId id = measure.stack[row]; id != model::kEmptyStack;
         id = profile.stacks[id].parent) {
      path.push_back(places[profile.stacks[id].frame]);
    }
    out << fmt::format("{}[{}]", weights.empty() ? "" : ",",
                       fmt::join(path.rbegin(), path.rend(), ","));
    weights.push_back(measure.weight[row]);
  }
  out << fmt::format(R"(],"weights":[{}])", fmt::join(weights, ","));
}

}  // namespace

void write_speedscope(std::ostream& out, const model::Profile& profile,
                      const model::Measure& measure) {
  const std::string title = support::joined(
      {profile.origin.target, support::given_host_name(profile.origin.hostname)}, " on ");
  out << R"({"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"flamehost@)"
      << base::kVersion << R"(","name":)" << support::json_text(title.empty() ? "Profile" : title)
      << R"(,"activeProfileIndex":0,"shared":{"frames":[)";
  const std::vector<size_t> places = write_frames(out, profile);
  out << R"(]},"profiles":[)";
  const char* before = "\n";
  for (const ThreadRows& own : rows_by_thread(profile, measure)) {
    out << std::exchange(before, ",\n")
        << fmt::format(R"({{"type":"sampled","name":{},"unit":"{}","startValue":0,"endValue":{},)",
                       support::json_text(name_of(profile, measure, own)), unit_of(measure),
                       own.weight);
    write_samples(out, profile, measure, own.rows, places);
    out << '}';
  }
  out << "]}\n";
}

}  // namespace flame::host::exporter

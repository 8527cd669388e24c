#include "host/profiling/views/page_data.h"

#include <libdeflate.h>

#include <algorithm>
#include <bit>
#include <boost/algorithm/string/replace.hpp>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/base/error.h"
#include "host/profiling/views/call_tree.h"
#include "host/profiling/views/summary.h"
#include "host/render/labels.h"
#include "host/support/text.h"

namespace flame::host::views {
namespace {

using PageJson = nlohmann::json;

constexpr int kPageDataVersion = 1;
// Finer than a timeline can show; the digits below it are noise that would not compress.
constexpr uint64_t kTickNs = 100'000;

std::string deflated_base64(const std::vector<uint8_t>& bytes) {
  constexpr int kLevel = 6;
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> deflater(
      libdeflate_alloc_compressor(kLevel), &libdeflate_free_compressor);
  if (!deflater) throw base::Error("out of memory while compressing the page's data");
  std::vector<uint8_t> deflated(libdeflate_zlib_compress_bound(deflater.get(), bytes.size()));
  const size_t size = libdeflate_zlib_compress(deflater.get(), bytes.data(), bytes.size(),
                                               deflated.data(), deflated.size());
  namespace iterators = boost::archive::iterators;
  using Base64 = iterators::base64_from_binary<iterators::transform_width<const uint8_t*, 6, 8>>;
  return {Base64(deflated.data()), Base64(deflated.data() + size)};
}

// A byte giving the width of the largest value, then every value's lowest byte, then every
// value's next byte, and so on: like bytes side by side deflate far better than whole numbers do.
std::string column(const std::vector<uint64_t>& values) {
  uint64_t all_bits = 1;
  for (const uint64_t value : values) all_bits |= value;
  const size_t width = (std::bit_width(all_bits) + 7) / 8;
  std::vector<uint8_t> bytes{static_cast<uint8_t>(width)};
  bytes.reserve(1 + width * values.size());
  for (size_t plane = 0; plane < width; ++plane) {
    for (const uint64_t value : values) bytes.push_back(static_cast<uint8_t>(value >> (8 * plane)));
  }
  return deflated_base64(bytes);
}

template <typename Row, typename Field = std::identity>
std::string column(const std::vector<Row>& rows, Field field = {}) {
  std::vector<uint64_t> values;
  values.reserve(rows.size());
  for (const Row& row : rows) values.push_back(static_cast<uint64_t>(std::invoke(field, row)));
  return column(values);
}

// Each value less the one before: 0, -1, 1, -2... are written 0, 1, 2, 3...
template <typename Row, typename Field>
std::string delta_column(const std::vector<Row>& rows, Field field) {
  uint64_t previous = 0;
  return column(rows, [&](const Row& row) {
    const uint64_t value = std::invoke(field, row);
    const uint64_t before = std::exchange(previous, value);
    return value >= before ? 2 * (value - before) : 2 * (before - value) - 1;
  });
}

// Sorted, since a live analysis and a stored one may number the same modules differently.
std::vector<std::string> module_paths(const model::Profile& profile) {
  std::vector<std::string> paths;
  paths.reserve(profile.modules.size());
  for (const model::Module& module : profile.modules) paths.push_back(module.path);
  std::ranges::sort(paths);
  return paths;
}

PageJson table_json(const model::Profile& profile, const FunctionTable& table,
                    const std::vector<std::string>& paths) {
  PageJson names = PageJson::array();
  for (const Function& function : table.functions) {
    const std::string name = support::printable(function.name);
    names.push_back(function.kind == model::FunctionKind::kCode ? render::name_forms(name)
                                                                : std::vector{name});
  }
  const auto module_from_one = [&](const Function& function) -> ptrdiff_t {
    if (function.module == model::kNoModule) return 0;
    const std::string& path = profile.modules[function.module].path;
    return std::ranges::lower_bound(paths, path) - paths.begin() + 1;
  };
  return {{"names", std::move(names)},
          {"module", column(table.functions, module_from_one)},
          {"kind", column(table.functions, &Function::kind)},
          {"kernel", column(table.functions, &Function::kernel)},
          {"state", column(table.functions, &Function::state)},
          {"waitMechanism", column(table.functions, &Function::wait_mechanism)},
          {"all", table.all}};
}

PageJson frames_json(const model::Profile& profile, const FunctionTable& table) {
  std::vector<std::string> files{""};
  std::vector<uint32_t> file_of_string(profile.strings.size());
  for (const model::Frame& frame : profile.frames) {
    if (frame.file == model::kEmptyString || file_of_string[frame.file] != 0) continue;
    file_of_string[frame.file] = files.size();
    files.push_back(support::printable(profile.strings[frame.file]));
  }
  return {{"files", files},
          {"function", column(table.of_frame)},
          {"file",
           column(profile.frames, [&](const model::Frame& f) { return file_of_string[f.file]; })},
          {"line", column(profile.frames, &model::Frame::line)},
          {"inlined", column(profile.frames, &model::Frame::inlined)}};
}

PageJson threads_json(const model::Profile& profile, const FunctionTable& table) {
  PageJson threads = PageJson::array();
  for (size_t i = 0; i < profile.threads.size(); ++i) {
    const model::Thread& thread = profile.threads[i];
    threads.push_back({{"pid", thread.pid},
                       {"tid", thread.tid},
                       {"function", table.of_thread[i]},
                       {"process", support::printable(profile.strings[thread.process_name])}});
  }
  return threads;
}

PageJson measure_json(const model::Profile& profile, const model::Measure& measure) {
  std::vector<std::string> texts = caveats(profile, measure);
  for (std::string& text : texts) text = support::printable(text);
  return {{"name", support::printable(measure.name)},
          {"unit",
           {{"name", support::printable(measure.unit.name())},
            {"singular", support::printable(measure.unit.singular())},
            {"isMicroseconds", measure.unit == support::Unit::kMicroseconds}}},
          {"hasDuration", measure.has_duration()},
          {"hasRunningTime", model::info_of(measure.kind).has_running_time},
          {"legendStates", legend_states(measure)},
          {"summary", support::printable(measure_line(profile, measure))},
          {"caveats", texts},
          {"tick", delta_column(measure.time_ns, [](uint64_t ns) { return ns / kTickNs; })},
          {"thread", column(measure.thread)},
          {"cpu", column(measure.cpu)},
          {"stack", column(measure.stack)},
          {"weight", column(measure.weight)}};
}

PageJson gaps_json(const std::vector<model::MissingSamples>& gaps) {
  using Gap = model::MissingSamples;
  return {{"from", delta_column(gaps, [](const Gap& gap) { return gap.from_ns / kTickNs; })},
          {"to", delta_column(gaps, [](const Gap& gap) { return gap.to_ns / kTickNs; })},
          {"cause", column(gaps, &Gap::cause)},
          {"count", column(gaps, &Gap::count)}};
}

}  // namespace

std::string page_data(const model::Profile& profile, const model::Measure& shown_first,
                      std::string_view title) {
  const FunctionTable table(profile);
  PageJson modules = PageJson::array();
  const std::vector<std::string> paths = module_paths(profile);
  for (const std::string& path : paths) modules.push_back(support::printable(path));
  PageJson states = PageJson::array();
  for (const model::ThreadStateInfo& state : model::kThreadStates) {
    states.push_back({{"name", state.name}, {"ramp", state.ramp}});
  }
  PageJson measures = PageJson::array({measure_json(profile, shown_first)});
  for (const model::Measure& measure : profile.measures) {
    if (measure.name != shown_first.name) measures.push_back(measure_json(profile, measure));
  }
  const PageJson data = {{"version", kPageDataVersion},
                         {"title", support::printable(title)},
                         {"board", support::printable(board_line(profile.origin))},
                         {"tickNs", kTickNs},
                         {"modules", std::move(modules)},
                         {"states", std::move(states)},
                         {"functions", table_json(profile, table, paths)},
                         {"frames", frames_json(profile, table)},
                         {"stacks",
                          {{"parent", delta_column(profile.stacks, &model::StackNode::parent)},
                           {"frame", column(profile.stacks, &model::StackNode::frame)}}},
                         {"threads", threads_json(profile, table)},
                         {"measures", std::move(measures)},
                         {"gaps", gaps_json(profile.gaps)}};
  return boost::replace_all_copy(data.dump(), "<", "\\u003c");
}

}  // namespace flame::host::views

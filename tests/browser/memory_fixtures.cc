#include "tests/browser/memory_fixtures.h"

#include <algorithm>
#include <functional>

#include "host/profiling/model/heap_history.h"
#include "tests/host/profiling/views/sketch.h"

namespace flame::fixtures {
namespace {

namespace model = host::model;

constexpr uint64_t kKiB = 1024;

class HeapRun {
 public:
  // Of the share of the run that has passed.
  using Level = std::function<double(double)>;

  explicit HeapRun(const HeapOptions& options) : options_(options) {
    for (const auto kind :
         {model::MeasureKind::kAlloc, model::MeasureKind::kHeap, model::MeasureKind::kLeaks}) {
      sketch_.profile().measures.push_back(model::make_measure(kind));
    }
    sketch_.profile().origin.duration_ns = history_.to_ns = time_ns(options.steps);
  }

  void add_process(uint32_t pid, const std::string& name, const Level& heap_kib,
                   const Level& mapped_kib) {
    const model::StringId text = sketch_.builder().string(name + options_.suffix);
    model::HeapProcess process{.thread = sketch_.builder().thread({pid, pid, text, text}),
                               .end_ns = history_.to_ns};
    for (uint64_t step = 0; step <= options_.steps; step += options_.steps / 20) {
      const uint64_t mapped = bytes_at(mapped_kib, step);
      const uint64_t anonymous = bytes_at(heap_kib, step) + mapped;
      process.memory.push_back({time_ns(step), 4096 * kKiB + anonymous, anonymous});
      process.mapping_lists.push_back(
          {time_ns(step), {{0x7f00'0000, 64 << 20, mapped, "/memfd:frames" + options_.suffix}}});
    }
    history_.processes.push_back(std::move(process));
  }

  // In the newest process.
  void add_site(const std::string& name, const Level& kib) {
    model::StackId stack = model::kEmptyStack;
    for (const std::string& function : {std::string("main"), name + options_.suffix})
      stack = sketch_.builder().stack(stack, sketch_.frame(function, 0));
    const model::Frame malloc{.function = sketch_.builder().string("malloc"),
                              .wait_mechanism = true};
    stack = sketch_.builder().stack(stack, sketch_.builder().frame(malloc));
    const auto process = static_cast<uint32_t>(history_.processes.size() - 1);
    const model::ThreadId thread = history_.processes.back().thread;
    std::vector<model::Measure>& measures = sketch_.profile().measures;
    const bool is_kept = bytes_at(kib, options_.steps) > 0;
    uint64_t live = 0;
    for (uint64_t step = 1; step <= options_.steps; ++step) {
      const uint64_t before = std::exchange(live, bytes_at(kib, step));
      if (live == before) continue;
      const auto change = static_cast<int64_t>(live - before);
      history_.changes.push_back({time_ns(step), change, 0, process, thread, stack});
      if (change < 0) continue;
      const model::Measure::Row row{time_ns(step), thread, 0, stack, live - before};
      measures[1].add(row);
      if (is_kept) measures[2].add(row);
      if (is_kept && 10 * step <= 9 * options_.steps) measures[3].add(row);
    }
  }

  model::Profile finish() {
    const model::Measure& alloc = sketch_.profile().measures[1];
    sketch_.profile().measures[0].add({0, alloc.thread[0], 0, alloc.stack[0], 1});
    std::ranges::stable_sort(history_.changes, {}, &model::HeapChange::time_ns);
    sketch_.profile().heap = std::make_shared<model::HeapHistory>(std::move(history_));
    std::ranges::reverse(sketch_.profile().measures);
    return sketch_.profile();
  }

 private:
  uint64_t time_ns(uint64_t step) const {
    return options_.seconds * base::kNsPerSecond / options_.steps * step;
  }

  uint64_t bytes_at(const Level& kib, uint64_t step) const {
    return std::llround(kib(static_cast<double>(step) / options_.steps) * kKiB);
  }

  HeapOptions options_;
  host::views::Sketch sketch_;
  model::HeapHistory history_;
};

}  // namespace

model::Profile heap_run(const HeapOptions& options) {
  const auto leak = [&](double share) { return options.leaks ? 1000 * share : 0; };
  const auto cache = [](double share) { return std::min(2000 * share, 400.); };
  const auto config = [](double /*share*/) { return 100.; };
  const auto burst = [](double share) { return share > 0.3 && share < 0.45 ? 200. : 0; };
  const auto all = [&](double share) {
    return leak(share) + cache(share) + config(share) + burst(share);
  };
  HeapRun run(options);
  run.add_process(10, "server", all, config);
  run.add_site("cache_put", cache);
  run.add_site("load_config", config);
  run.add_site("unpack", burst);
  if (options.leaks) run.add_site("remember_session", leak);
  if (options.maps_memory) {
    run.add_process(20, "camera", config, [](double share) { return 1024 + 20'480 * share; });
    run.add_site("open_camera", config);
  }
  return run.finish();
}

}  // namespace flame::fixtures

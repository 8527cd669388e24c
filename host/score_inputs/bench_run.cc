#include "host/score_inputs/bench_run.h"

#include "proto/error.h"
#include "proto/framing.h"

namespace flame {

std::vector<BenchRun> read_bench_runs(std::string_view file, const std::string& source) {
  FrameSplitter splitter(source);
  splitter.feed(file);
  splitter.finish();

  std::vector<BenchRun> runs;
  // After damage, results wait for a header: the one that was lost may have begun another board.
  bool in_run = false;
  while (const std::optional<WireFrame> frame = splitter.next()) {
    if (frame->kind == FrameKind::kData) {
      throw Error(source + " is a recording, not benchmark results; flamehost report reads it");
    }
    if (frame->kind != FrameKind::kBench) continue;
    wire::BenchRecord record;
    const bool parsed = record.ParseFromArray(frame->payload.data(), std::ssize(frame->payload));
    if (in_run && (!parsed || frame->follows_damage)) {
      runs.back().damaged = true;
      in_run = false;
    }
    if (parsed && record.has_header()) {
      runs.push_back({.header = record.header()});
      in_run = true;
    }
    if (!in_run) {
      if (!runs.empty()) runs.back().damaged = true;
      continue;
    }
    if (record.has_label()) runs.back().label = record.label();
    if (record.has_result()) runs.back().results.push_back(record.result());
    if (record.has_end()) {
      runs.back().end = record.end();
      in_run = false;
    }
  }
  if (runs.empty()) {
    throw Error(source + " is cut short or damaged at its very start; copy it again");
  }
  return runs;
}

}  // namespace flame

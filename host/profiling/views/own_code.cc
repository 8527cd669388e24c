#include "host/profiling/views/own_code.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <tuple>

#include "host/profiling/model/known_binaries.h"
#include "host/profiling/model/stack_walk.h"
#include "host/profiling/views/toolchain_code.h"
#include "host/support/text.h"

namespace flame::host::views {
namespace {

std::string_view module_path_of(const model::Profile& profile, const model::Frame& frame) {
  if (frame.module == model::kNoModule) return {};
  return profile.modules[frame.module].path;
}

// kUnknown for one whose code is never the user's.
OwnCode::Basis basis_of(const model::Module& module) {
  const bool has_only_exports = module.status == model::SymbolStatus::kStripped ||
                                module.status == model::SymbolStatus::kMismatched;
  if (has_only_exports || module.found_in == model::FoundIn::kAgents ||
      model::is_agent(module.path) || module.path.starts_with("[vdso") ||
      model::is_toolchain_library(module.path)) {
    return OwnCode::Basis::kUnknown;
  }
  if (module.found_in == model::FoundIn::kSymbolPath) return OwnCode::Basis::kSymbolPath;
  return is_system_library(module.path) ? OwnCode::Basis::kUnknown : OwnCode::Basis::kGuess;
}

// Tells the user's functions in one binary from those that the toolchain put there.
class BinaryJudge {
 public:
  // `frames` are the binary's named ones.
  BinaryJudge(const model::Profile& profile, const std::vector<model::FrameId>& frames)
      : profile_(profile) {
    uint64_t main_address = 0;
    for (const model::FrameId id : frames) {
      const model::Frame& frame = profile.frames[id];
      const std::string_view name = profile.strings[frame.function];
      is_rust_ |= is_sign_of_rust(name);
      is_go_ |= is_sign_of_go(name);
      if (name == "main") main_address = frame.link_address;
      if (frame.link_address != 0 && is_landmark_of_c_library(name))
        c_library_from_ = std::min(c_library_from_, frame.link_address);
    }
    // A linker puts the C library last, except that lld puts code from LTO after it.
    if (main_address >= c_library_from_) c_library_from_ = UINT64_MAX;
    has_own_source_ = std::ranges::any_of(frames, [&](model::FrameId id) {
      return !file_of(profile.frames[id]).empty() && is_own(profile.frames[id]);
    });
  }

  bool is_own(const model::Frame& frame) const {
    const std::string_view name = profile_.strings[frame.function];
    const std::string_view file = file_of(frame);
    if (frame.link_address >= c_library_from_ || name == "_start" || name == "_start_c")
      return false;
    if (is_go_ && is_go_library_function(name, file)) return false;
    if (!file.empty()) return !is_toolchain_source(file);
    // Beside code that was built with -g, what has no source came from a static library.
    if (has_own_source_ || frame.module == model::kNoModule) return false;
    return !is_c_or_cpp_library_name(name) && !(is_rust_ && is_rust_library_name(name));
  }

 private:
  // A line may be in a header although the function is not, where inlined frames are missing.
  std::string_view file_of(const model::Frame& frame) const {
    const model::StringId defined_in = profile_.definitions[frame.definition].file;
    // Without DWARF, that is only the name of a static function's object or source file.
    const bool is_path = profile_.strings[defined_in].find('/') != support::kAbsent;
    return profile_.strings[is_path ? defined_in : frame.file];
  }

  const model::Profile& profile_;
  bool is_rust_ = false;
  bool is_go_ = false;
  bool has_own_source_ = false;
  uint64_t c_library_from_ = UINT64_MAX;
};

// For walk_stacks.
class OwnCounter {
 public:
  OwnCounter(const model::Profile& profile, const OwnCode& own)
      : profile_(profile), own_(own), function_of_(first_frames_of_functions(profile)) {}

  void begin(uint32_t /*group*/) {}

  void enter(model::FrameId frame) {
    Charge charge = path_.back();
    if (own_.of_frame[frame]) {
      charge = {frame};
      totals_[function_of_[frame]].enter(so_far_);
    } else if (charge.callee == kNone) {
      charge.callee = function_of_[frame];
    }
    path_.push_back(charge);
  }

  void leave(model::FrameId frame) {
    if (own_.of_frame[frame]) totals_[function_of_[frame]].leave(so_far_);
    path_.pop_back();
  }

  void add(const model::WeightedStack& stack) {
    so_far_ += stack.weight;
    const auto [frame, callee] = path_.back();
    if (frame == kNone) return;
    Tally& tally = tallies_[function_of_[frame]];
    tally.self += stack.weight;
    const model::Frame& place = profile_.frames[frame];
    auto& line =
        tally.lines.try_emplace({place.line, profile_.strings[place.file]}, 0, frame).first->second;
    line.first += stack.weight;
    // The interrupt that took the CPU away is no callee.
    const bool is_interrupted = place.state == model::ThreadState::kPreempted && callee != kNone &&
                                profile_.frames[callee].kernel;
    if (callee != kNone && !is_interrupted) tally.callees[callee] += stack.weight;
  }

  std::vector<OwnCost> finish() {
    std::vector<OwnCost> costs;
    costs.reserve(totals_.size());
    for (const auto& [function, total] : totals_) {
      const Tally& tally = tallies_[function];
      OwnCost& cost = costs.emplace_back(OwnCost{function, tally.self, total.weight()});
      uint64_t most = 0;
      for (const auto& [place, line] : tally.lines) {
        if (line.first > most) std::tie(most, cost.frame) = line;
      }
      for (const auto& [callee, weight] : tally.callees) {
        if (weight > tally.self / 2) cost.callee = callee;
      }
    }
    return costs;
  }

 private:
  static constexpr model::FrameId kNone = UINT32_MAX;

  // The innermost own frame, and the function that it called.
  struct Charge {
    model::FrameId frame = kNone;
    model::FrameId callee = kNone;
  };

  struct Tally {
    uint64_t self = 0;
    // By line and file: a weight, and a frame that is there.
    std::map<std::pair<uint32_t, std::string_view>, std::pair<uint64_t, model::FrameId>> lines;
    std::map<model::FrameId, uint64_t> callees;
  };

  const model::Profile& profile_;
  const OwnCode& own_;
  std::vector<model::FrameId> function_of_;
  boost::unordered_flat_map<model::FrameId, model::WeightWhileEntered> totals_;
  boost::unordered_flat_map<model::FrameId, Tally> tallies_;
  std::vector<Charge> path_{Charge{}};
  uint64_t so_far_ = 0;
};

}  // namespace

OwnCode::OwnCode(const model::Profile& profile) : of_frame(profile.frames.size()) {
  std::map<model::ModuleId, std::vector<model::FrameId>> by_module;
  for (model::FrameId id = 0; id < profile.frames.size(); ++id) {
    const model::Frame& frame = profile.frames[id];
    if (frame.kind == model::FunctionKind::kCode && !frame.kernel)
      by_module[frame.module].push_back(id);
  }
  for (const Basis wanted : {Basis::kSymbolPath, Basis::kGuess}) {
    for (const auto& [module, frames] : by_module) {
      const Basis its =
          module == model::kNoModule ? Basis::kGuess : basis_of(profile.modules[module]);
      if (its != wanted) continue;
      const BinaryJudge judge(profile, frames);
      for (const model::FrameId id : frames) {
        // The flat table gives a wrapper such as xmalloc no weight either.
        if (profile.frames[id].wait_mechanism || !judge.is_own(profile.frames[id])) continue;
        of_frame[id] = true;
        basis = wanted;
      }
    }
    if (basis == wanted) return;
  }
}

std::vector<model::FrameId> first_frames_of_functions(const model::Profile& profile) {
  boost::unordered_flat_map<std::tuple<model::StringId, model::ModuleId, bool>, model::FrameId> ids;
  std::vector<model::FrameId> first;
  first.reserve(profile.frames.size());
  for (const model::Frame& frame : profile.frames) {
    const auto id = static_cast<model::FrameId>(first.size());
    first.push_back(
        ids.try_emplace({frame.function, frame.module, frame.kernel}, id).first->second);
  }
  return first;
}

bool is_named_before(const model::Profile& profile, model::FrameId one, model::FrameId other) {
  const auto names = [&](model::FrameId id) {
    const model::Frame& frame = profile.frames[id];
    return std::pair(std::string_view(profile.strings[frame.function]),
                     module_path_of(profile, frame));
  };
  return names(one) < names(other);
}

std::vector<OwnCost> own_costs(const model::Profile& profile, const model::Measure& measure,
                               const OwnCode& own) {
  if (own.basis == OwnCode::Basis::kUnknown) return {};
  OwnCounter counter(profile, own);
  model::walk_stacks(profile, model::distinct_stacks(profile, measure), counter);
  std::vector<OwnCost> costs = counter.finish();
  std::ranges::sort(costs, [&](const OwnCost& one, const OwnCost& other) {
    if (one.self != other.self) return one.self > other.self;
    if (one.total != other.total) return one.total > other.total;
    return is_named_before(profile, one.frame, other.frame);
  });
  return costs;
}

}  // namespace flame::host::views

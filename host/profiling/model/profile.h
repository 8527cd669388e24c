#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/profiling/model/latency.h"
#include "host/profiling/model/measure.h"
#include "host/profiling/model/symbol_status.h"
#include "host/profiling/model/thread_state.h"

namespace flame::host::binaries {
struct BinaryFiles;
}

namespace flame::host::model {

struct BoardTracks;
struct HeapHistory;
struct Triggers;

using ModuleId = uint32_t;
using FrameId = uint32_t;
using DefinitionId = uint32_t;

inline constexpr StringId kEmptyString = 0;
inline constexpr DefinitionId kNoDefinition = 0;
inline constexpr ModuleId kNoModule = std::numeric_limits<ModuleId>::max();

struct Module {
  std::string path;
  std::string build_id;  // Hex; empty if there is none.
  SymbolStatus status = SymbolStatus::kMissing;
  std::vector<std::string> files_used;
  std::vector<std::string> files_rejected;  // Each with its reason.
  // The open files in which a frame's link_address has its meaning, or null. For one thread.
  std::shared_ptr<const binaries::BinaryFiles> files;
  FoundIn found_in = FoundIn::kElsewhere;
};

// What a frame, or a box of a graph, stands for. viewer/model/profile.ts has the same numbers.
enum class FunctionKind : uint8_t {
  kCode = 0,
  kUnnamed = 1,    // Code without a symbol.
  kTruncated = 2,  // The outermost frame of a stack that lacks its root.
  kThread = 3,     // This and the rest are only ever boxes.
  kAll = 4,
  kProcess = 5
};

inline constexpr std::string_view kTruncatedName = "[truncated]";

// For a frame that another tool's file gives by name.
constexpr FunctionKind imported_kind(std::string_view name, bool has_symbol) {
  if (name == kTruncatedName) return FunctionKind::kTruncated;
  return has_symbol ? FunctionKind::kCode : FunctionKind::kUnnamed;
}

// What tells a function from others of its name. Each part is empty or 0 where it is unknown.
struct Definition {
  StringId name = kEmptyString;        // As it is without the rest.
  StringId parameters = kEmptyString;  // "(char const*) const"
  StringId file = kEmptyString;
  uint32_t line = 0;
  bool is_local = false;  // Static, or in an anonymous namespace.

  bool operator==(const Definition&) const = default;
};

// One function at one address; an address in inlined code has several.
struct Frame {
  // Without the "_[k]" of folded text. Where there is no symbol, "module+0xOFFSET". It has
  // parameters or a file only where another function of the profile has the same name.
  StringId function = kEmptyString;
  StringId file = kEmptyString;
  uint32_t line = 0;
  ModuleId module = kNoModule;
  uint64_t link_address = 0;
  bool kernel = false;
  bool inlined = false;
  FunctionKind kind = FunctionKind::kCode;
  ThreadState state = ThreadState::kRunning;  // Every frame of a stack has the same.
  // A frame of the waiting mechanism rather than of the code that waits: the kernel, the C library
  // or the final "[sleeping]". Tables give its self time to its caller.
  bool wait_mechanism = false;
  DefinitionId definition = kNoDefinition;

  bool operator==(const Frame&) const = default;
};

// Frames in one stack, inlined ones included. An 8 MiB stack overflows at about this many calls of
// a small function, and the unwinders stop at 16,384.
inline constexpr uint32_t kMaxStackDepth = 100'000;

// Stacks are a prefix tree: a stack is its leaf's node, and a parent's id is below its child's.
struct StackNode {
  StackId parent = kEmptyStack;
  FrameId frame = 0;
};

// A thread under one name. After a rename or an exec it is another entry.
struct Thread {
  uint32_t pid = 0;
  uint32_t tid = 0;
  StringId name = kEmptyString;
  StringId process_name = kEmptyString;

  bool operator==(const Thread&) const = default;
};

// Exactly how often one function called another, where the input counts that.
struct CallCount {
  StringId caller = kEmptyString;  // Empty where it is not known.
  StringId callee = kEmptyString;
  uint64_t count = 0;
};

// Something that makes the profile incomplete, and what would fix it.
struct Warning {
  std::string code;
  std::string text;
  std::optional<double> share;  // Of the samples that it affects, 0 to 1, where they were counted.
  std::string binary;           // A module's path, if it is about one.
};

// A time range whose samples are missing, all or some, so that it must not look idle.
struct MissingSamples {
  // kNotRecorded lies between recordings that were joined, and is no loss.
  enum class Cause : uint8_t { kLink, kDamage, kNotRecorded };

  uint64_t from_ns = 0;  // Since the recording began.
  uint64_t to_ns = 0;
  Cause cause = Cause::kLink;
  uint64_t count = 0;  // 0 where it is not known.
};

// Since the recording began. The end is left out.
struct TimeRange {
  uint64_t from_ns = 0;
  uint64_t to_ns = std::numeric_limits<uint64_t>::max();
};

// The target's CPU time as the samples have it, and as the kernel counted it.
struct CpuTime {
  uint64_t sampled_ns = 0;
  uint64_t kernel_ns = 0;
};

// kOwn is a recording or folded text; the rest are other tools' files.
enum class SourceFormat : uint8_t { kOwn, kPerfData, kPerfScript, kPprof, kBpftrace, kGmon };

constexpr std::string_view name_of(SourceFormat format) {
  constexpr std::string_view kNames[] = {"",      "perf.data", "perf script",
                                         "pprof", "bpftrace",  "gmon.out"};
  return kNames[static_cast<size_t>(format)];
}

// How much of its target's work a recording holds. Several that were joined do not say.
enum class Extent : uint8_t {
  kUnknown,
  kWindow,       // Whatever ran between two moments.
  kWholeCommand  // A command, from its start to its exit.
};

// Where the profile came from. Empty or absent where the input does not say.
struct Origin {
  std::string hostname;
  std::string model;
  std::string arch;
  std::string kernel_release;
  std::string target;
  std::optional<int64_t> start_unix_s;
  uint64_t duration_ns = 0;
  std::string cores;  // "4 x Cortex-A55, 4 x Cortex-A76"
  SourceFormat format = SourceFormat::kOwn;
  std::optional<CpuTime> cpu_time;
  Extent extent = Extent::kUnknown;
};

// The one model: views and exports read only this. Its text is valid UTF-8, and untrusted.
struct Profile {
  Origin origin;
  std::vector<std::string> strings{""};
  std::vector<Module> modules;
  std::vector<Definition> definitions{Definition{}};
  std::vector<Frame> frames;
  std::vector<StackNode> stacks{StackNode{}};  // kEmptyStack has no frame.
  std::vector<Thread> threads;
  std::vector<Measure> measures;
  Scheduling scheduling;
  std::vector<Span> spans;                    // By start_ns.
  std::shared_ptr<const HeapHistory> heap;    // Null unless frees were recorded.
  std::shared_ptr<const BoardTracks> tracks;  // Null unless the board's state was recorded.
  std::vector<CallCount> call_counts;
  uint64_t lost = 0;
  std::vector<MissingSamples> gaps;  // By from_ns.
  std::vector<Warning> warnings;
  std::shared_ptr<const Triggers> triggers;  // Null unless one fired.
  TimeRange kept_time;                       // What --time has left. It may outlast the recording.
};

// Folded text has stacks and weights, but no threads, times or CPUs. Its samples all belong to this
// stand-in, which no view shows; a first frame may be a thread's name or a function.
inline constexpr Thread kNoThread{};

inline bool has_bare_stacks(const Profile& profile) {
  return profile.threads.size() == 1 && profile.threads[0] == kNoThread;
}

// Throws Error, with the offending value, if an id is out of range or a column is short.
void check_valid(const Profile& profile);

inline ThreadState state_of(const Profile& profile, StackId stack) {
  if (stack == kEmptyStack) return ThreadState::kRunning;
  return profile.frames[profile.stacks[stack].frame].state;
}

// The share, 0 to 1, of the weight whose stack reaches its root. 0 for an empty measure.
double complete_share(const Profile& profile, const Measure& measure);

}  // namespace flame::host::model

#include "host/profiling/import/flame/waits.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/profiling/import/flame/from_wire.h"
#include "host/profiling/import/flame/wait_place.h"
#include "host/profiling/model/span_filter.h"

namespace flame::host::flame_file {
namespace {

// Less than this comes of any recording's edges, and changes no picture.
constexpr double kSmallestShareTold = 0.005;
constexpr size_t kMostEarlierWakers = 3;

model::ThreadState state_from_wire(wire::OffCpu::State state) {
  if (state == wire::OffCpu::STATE_RUNNING) return model::ThreadState::kRunning;
  if (state == wire::OffCpu::STATE_SLEEPING) return model::ThreadState::kSleeping;
  if (state == wire::OffCpu::STATE_RUNNABLE) return model::ThreadState::kRunnable;
  return state == wire::OffCpu::STATE_PREEMPTED ? model::ThreadState::kPreempted
                                                : model::ThreadState::kUnknown;
}

void warn_of_share(model::Profile& profile, const char* code, uint64_t part_ns, uint64_t whole_ns,
                   std::string_view text) {
  const double share = static_cast<double>(part_ns) / static_cast<double>(whole_ns);
  if (part_ns == 0 || share < kSmallestShareTold) return;
  profile.warnings.push_back({code, fmt::format("{:.1f}% of {}", 100 * share, text), share});
}

}  // namespace

wire::OffCpu part_since(const wire::OffCpu& spans, uint64_t start_ns) {
  wire::OffCpu part = spans;
  part.set_start_ns(start_ns);
  part.clear_spans();
  part.add_spans()->set_state(wire::OffCpu::STATE_UNKNOWN);
  uint64_t early_ns = start_ns - spans.start_ns();
  for (const wire::OffCpu::Span& span : spans.spans()) {
    const uint64_t cut_ns = std::min(early_ns, span.duration_ns());
    early_ns -= cut_ns;
    if (cut_ns == span.duration_ns()) continue;
    if (cut_ns != 0 && span.merged() != 0) {  // What is left of a sum has no true count.
      part.mutable_spans(0)->set_duration_ns(span.duration_ns() - cut_ns);
    } else {
      (*part.add_spans() = span).set_duration_ns(span.duration_ns() - cut_ns);
    }
  }
  return part;
}

Waits::Waits(size_t event, const wire::Header& header, stacks::Resolver& resolver,
             SampleResolver& samples, model::ProfileBuilder& builder)
    : header_(header),
      resolver_(resolver),
      samples_(samples),
      builder_(builder),
      off_cpu_(event),
      wall_(builder.profile().measures.size()),
      config_(config_from_wire(header)),
      list_(builder.profile(), header.generation()),
      paths_{{builder.frame({.function = builder.string(model::kNoStackName)})}} {
  std::vector<model::Measure>& measures = builder.profile().measures;
  measures[off_cpu_] = model::make_measure(model::MeasureKind::kOffCpu);
  measures.push_back(model::make_measure(model::MeasureKind::kWall));
}

model::StackId Waits::stack_from_proc(const wire::WaitStack& wait,
                                      const stacks::SampleRecord& sample,
                                      const stacks::AddressSpace& space) {
  stacks::SampleConfig config = config_;
  config.counts_losses = false;  // Such a stack is truncated for reasons of its own.
  model::StackId stack =
      sample.in_kernel ? model::kEmptyStack : samples_.resolve(sample, config, space);
  const auto& functions = wait.kernel_functions();
  for (auto name = functions.rbegin(); name != functions.rend(); ++name) {
    stack = resolver_.push_kernel_function(stack, *name);
  }
  return stack;
}

void Waits::add_stack(const wire::WaitStack& wait, const stacks::SampleRecord& sample,
                      const stacks::AddressSpace& space) {
  const bool from_proc = wait.from_proc();
  const model::StackId leaf =
      from_proc ? stack_from_proc(wait, sample, space) : samples_.resolve(sample, config_, space);
  if (leaf == model::kEmptyStack) return;
  const model::Profile& profile = builder_.profile();
  const auto [known, added] = path_of_stack_.try_emplace(leaf, paths_.size());
  if (added) {
    Path& path = paths_.emplace_back();
    for (model::StackId id = leaf; id != model::kEmptyStack; id = profile.stacks[id].parent) {
      path.push_back(profile.stacks[id].frame);
    }
    std::ranges::reverse(path);
    path_bytes_ += path.capacity() * sizeof(model::FrameId);
  }
  const bool is_truncated =
      profile.frames[paths_[known->second].front()].kind == model::FunctionKind::kTruncated;
  by_id_[wait.id()] = {known->second, from_proc && is_truncated};
}

model::StackId Waits::marked(uint32_t path, model::ThreadState state) {
  const auto [known, added] = marked_.try_emplace({path, state});
  if (!added) return known->second;
  const size_t of_place = frames_of_place(builder_.profile(), paths_[path]);
  model::StackId stack = model::kEmptyStack;
  for (size_t index = 0; index < paths_[path].size(); ++index) {
    model::Frame frame = builder_.profile().frames[paths_[path][index]];
    frame.state = state;
    frame.wait_mechanism = index >= of_place;
    stack = builder_.stack(stack, builder_.frame(frame));
  }
  if (state == model::ThreadState::kRunning) return known->second = stack;  // A waker's.
  const model::StringId mark = builder_.string(fmt::format("[{}]", model::info_of(state).name));
  return known->second = builder_.stack(
             stack, builder_.frame({.function = mark, .state = state, .wait_mechanism = true}));
}

model::StackId Waits::lone_frame(std::string_view name, model::ThreadState state) {
  return builder_.stack(model::kEmptyStack,
                        builder_.frame({.function = builder_.string(name), .state = state}));
}

uint32_t Waits::path_of(uint64_t stack_id) const {
  const auto found = by_id_.find(stack_id);
  return found == by_id_.end() ? 0 : found->second.path;
}

model::StackId Waits::stack_of(const wire::OffCpu::Span& span) {
  all_ns_ += span.duration_ns();
  const model::ThreadState state = state_from_wire(span.state());
  if (state == model::ThreadState::kRunning) return lone_frame(model::kNotSampledName, state);
  if (state == model::ThreadState::kUnknown) {
    unknown_ns_ += span.duration_ns();
    return lone_frame("[state not recorded]", state);
  }
  const auto found = by_id_.find(span.stack_id());
  const WaitStack stack = found == by_id_.end() ? WaitStack{} : found->second;
  waited_ns_ += span.duration_ns();
  if (stack.path == 0) stackless_ns_ += span.duration_ns();
  if (stack.path != 0 && span.estimated()) estimated_ns_ += span.duration_ns();
  if (stack.cut_in_proc) cut_in_proc_ns_ += span.duration_ns();
  return marked(stack.path, state);
}

void Waits::add_row(size_t index, model::ThreadId thread, uint32_t cpu, model::StackId stack,
                    uint64_t start_us, uint64_t end_us) {
  if (end_us <= start_us) return;
  model::Measure& measure = builder_.profile().measures[index];
  const auto [last, is_first] = last_row_.try_emplace({index, thread});
  const size_t row = last->second;
  if (!is_first && measure.stack[row] == stack && measure.cpu[row] == cpu &&
      model::row_end_ns(measure, row) == start_us * base::kNsPerUs) {
    measure.weight[row] += end_us - start_us;
    return;
  }
  last->second = measure.size();
  measure.add({start_us * base::kNsPerUs, thread, cpu, stack, end_us - start_us});
}

model::ThreadId Waits::thread_of(const wire::OtherThread& other) {
  if (other.name().empty()) return resolver_.processes().thread(other.pid(), other.tid());
  const model::StringId name = builder_.string(other.name());
  return builder_.thread({other.pid(), other.tid(), name, name});
}

std::optional<model::Waker> Waits::waker_of(const wire::Waker& from) {
  // A kind from a later release must not pass for a thread.
  if (!wire::Waker::Kind_IsValid(from.kind())) return std::nullopt;
  model::Waker waker;
  if (from.kind() == wire::Waker::KIND_THREAD) waker.thread = thread_of(from.thread());
  if (from.kind() == wire::Waker::KIND_INTERRUPT) waker.kind = model::Waker::Kind::kInterrupt;
  if (from.kind() == wire::Waker::KIND_TIMER) waker.kind = model::Waker::Kind::kTimer;
  if (const uint32_t path = path_of(from.stack_id()); path != 0) {
    waker.stack = marked(path, model::ThreadState::kRunning);
  }
  return waker;
}

model::WaitCause Waits::cause_of(const wire::OffCpu::Span& span) {
  model::WaitCause cause;
  if (span.has_waker()) cause.waker = waker_of(span.waker());
  for (const wire::Waker* last = &span.waker();
       cause.waker && last->has_woken_by() && cause.earlier_wakers.size() < kMostEarlierWakers;
       last = &last->woken_by()) {
    const std::optional<model::Waker> earlier = waker_of(last->woken_by());
    if (!earlier) break;
    cause.earlier_wakers.emplace_back(*earlier).lead_ns = last->awake_ns();
  }
  cause.ran_instead.reserve(span.ran_instead_size());
  for (const wire::RanInstead& other : span.ran_instead()) {
    cause.ran_instead.push_back({.duration_ns = other.duration_ns()});
    if (other.thread().tid() != 0) cause.ran_instead.back().thread = thread_of(other.thread());
  }
  std::ranges::stable_sort(cause.ran_instead, std::greater{}, &model::RanInstead::duration_ns);
  return cause;
}

void Waits::add_spans(const wire::OffCpu& spans, model::ThreadId thread) {
  if (header_.has_piece() && spans.start_ns() < header_.start_ns()) {
    return add_spans(part_since(spans, header_.start_ns()), thread);
  }
  uint64_t time_ns = std::max(spans.start_ns(), header_.start_ns()) - header_.start_ns();
  list_.begin_record(spans, thread, time_ns);
  for (const wire::OffCpu::Span& span : spans.spans()) {
    const model::ThreadState state = state_from_wire(span.state());
    const bool is_here = span.state() != wire::OffCpu::STATE_ELSEWHERE;
    const bool waits = model::info_of(state).is_wait;
    const model::Wait part{.start_ns = time_ns,
                           .duration_ns = span.duration_ns(),
                           .thread = thread,
                           .cpu = span.cpu(),
                           .stack = is_here ? stack_of(span) : model::kEmptyStack,
                           .state = state};
    time_ns = part.end_ns();
    list_.add(span, part, waits && path_of(span.stack_id()) != 0,
              waits ? cause_of(span) : model::WaitCause{});
    if (!is_here) continue;
    // Rounding the ends, not the lengths, keeps the sum of many short spans right.
    add_row(waits ? off_cpu_ : wall_, thread, span.cpu(), part.stack,
            part.start_ns / base::kNsPerUs, time_ns / base::kNsPerUs);
  }
}

void Waits::forget_through(uint64_t time_ns) {
  path_of_stack_.clear();
  marked_.clear();
  last_row_.clear();
  list_.forget_through(time_ns);
}

void Waits::begin_part() {
  by_id_.clear();
  list_.begin_part();
}

void Waits::complete(model::Profile& profile) const {
  profile.measures[wall_] = wall_time(profile, profile.measures[wall_], profile.measures[off_cpu_],
                                      header_.has_kernel_stacks());
  list_.complete(profile);
  warn_of_share(
      profile, "waits-estimated", estimated_ns_, waited_ns_,
      "the off-CPU time is in waits whose own stack was not taken; their lengths are "
      "exact, and each has the stack of a wait of the same thread that was about as long");
  warn_of_share(profile, "waits-without-stack", stackless_ns_, waited_ns_,
                "the off-CPU time has its length but no stack, and is under [stack not recorded]");
  warn_of_share(profile, "waits-cut", cut_in_proc_ns_, waited_ns_,
                "the off-CPU time has a truncated stack from /proc, which gives few registers, and "
                "none without ptrace permission; record as root, and start before the wait begins");
  warn_of_share(
      profile, "waits-unknown", unknown_ns_, all_ns_,
      "the threads' time is missing from off-cpu, and is [state not recorded] in wall, "
      "because switches were lost or came while attaching; raise -m or record for longer");
}

}  // namespace flame::host::flame_file

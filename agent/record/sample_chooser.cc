#include "agent/record/sample_chooser.h"

#include <algorithm>

#include "agent/os/system.h"
#include "agent/perf/perf_records.h"

namespace flame::agent::record {
namespace {

using Pace = perf::EventSource::Pace;

// At the slow pace each thread loses half a period. These are that loss over all the CPU time.
constexpr double kSlowDownBelow = 0.005;
constexpr double kSpeedUpAbove = 0.01;

constexpr uint64_t kLargeInterruptPercent = 5;
constexpr uint64_t kFewestTimedSamples = 64;
constexpr uint64_t kFinestTimerNs = 1000;

uint64_t interrupts_so_far() {
  return os::number_after("intr", "/proc/stat").value_or(0);
}

}  // namespace

SampleChooser::SampleChooser(const perf::EventPlan& plan, perf::EventSet& events,
                             perf::PerfKernel& kernel)
    : first_(plan.sources.front()), events_(events), thinners_(plan.events.size()) {
  if (kernel.timer_resolution_ns() > kFinestTimerNs) return;
  const auto timer = std::ranges::find_if(plan.sources, [](const perf::EventSource& source) {
    return source.is_cpu_wide && source.spec().is_clock() && source.period_ns != 0 &&
           !source.attr.exclude_kernel && !source.attr.exclude_user;
  });
  if (timer == plan.sources.end()) return;
  interrupt_timer_ = &*timer;
  busy_meter_.emplace(timer->period_ns);
  idle_meter_.emplace(timer->period_ns);
}

void SampleChooser::start(CpuTimeCheck::Subject subject, size_t threads) {
  threads_ = threads;
  if (interrupt_timer_ != nullptr) first_interrupts_ = interrupts_so_far();
  start_ns_ = os::now_ns();
  if (first_.period_ns == 0 || first_.attr.exclude_user) return;
  subject.is_user_only = first_.attr.exclude_kernel;
  subject.period_ns = first_.period_ns;
  account_.emplace(std::move(subject));
}

double SampleChooser::worth_of(const perf::EventSource& source, const perf::RingRecord& record,
                               const wire::Sample& sample) {
  if (source.attr.freq && !source.spec().is_discrete()) {
    return thinners_[source.event].worth_of_period(sample.period());
  }
  if (!source.is_cpu_wide || source.period_ns == 0) return 1;
  // Completing a stack follows a sample at once, so it is never sampled itself, and is subtracted
  // from the time that the next sample represents.
  const uint64_t inspection_ns =
      std::exchange(inspection_ns_[sample.cpu()], record.repair ? record.repair->inspection_ns : 0);
  return 1 -
         std::min(1.0, static_cast<double>(inspection_ns) / static_cast<double>(source.period_ns));
}

bool SampleChooser::admits(const perf::EventSource& source, const perf::RingRecord& record,
                           const wire::Sample& sample, bool is_idle) {
  if (&source == interrupt_timer_ && busy_meter_ && idle_meter_) {
    (is_idle ? *idle_meter_ : *busy_meter_)
        .add(sample.cpu(), record.time_ns, perf::parse_sample_id(record));
  }
  if (is_idle || source.only_times_interrupts) return false;
  if (!thinners_[source.event].keeps(worth_of(source, record, sample))) return false;
  if (source.event != first_.event) return true;
  ++kept_;
  if (account_) account_->add_sample();
  return true;
}

void SampleChooser::on_record(const perf::RingRecord& record) {
  if (record.type != PERF_RECORD_FORK) return;
  ++threads_;
  if (is_slow()) choose_pace(/*is_idle=*/false);
}

void SampleChooser::tick() {
  if (account_) account_->compare_if_due();
  if (first_.pace != Pace::kOnly) choose_pace(std::exchange(kept_at_tick_, kept_) == kept_);
}

// The fast pace costs nothing while the target sleeps, and is then ready for what it starts.
void SampleChooser::choose_pace(bool is_idle) {
  const double loss = 0.5 * static_cast<double>(threads_) / static_cast<double>(kept_ + 1);
  const bool may_be_slow = !is_idle && loss < (is_slow() ? kSpeedUpAbove : kSlowDownBelow);
  const Pace pace = may_be_slow ? Pace::kSlow : Pace::kFast;
  if (std::exchange(pace_, pace) != pace) events_.set_pace(pace);
}

std::string SampleChooser::cause_of_missing_time(const output::RecordWriter& writer) const {
  if (writer.ring_losses() != 0) return "some were lost in a full ring buffer";
  if (!first_.is_cpu_wide) {
    return "an ordinary user can sample only thread by thread, which misses threads that run for "
           "under a millisecond; run flameagent as root, or run `sysctl -w "
           "kernel.perf_event_paranoid=0`";
  }
  if (!first_.spec().is_clock()) {
    return "cycles measure time only at a core's highest clock; use -e cpu-clock";
  }
  if (interrupt_timer_ == nullptr && !first_.attr.exclude_kernel) {
    return "this kernel's timer cannot fire between its ticks";
  }
  return "the kernel took fewer samples than were due, or the work runs in lockstep with them; try "
         "another -F";
}

void SampleChooser::report_interrupts(output::RecordWriter& writer) {
  if (!busy_meter_ || !idle_meter_) return;
  const uint64_t elapsed_ns = os::now_ns() - start_ns_;
  const uint64_t period_ns = interrupt_timer_->period_ns;
  // A sample can cause four interrupts: its timer, its signal, and two context switches.
  const uint64_t own = 4 * interrupt_timer_->cpus.size() * (elapsed_ns / period_ns);
  const uint64_t all = interrupts_so_far() - first_interrupts_;
  const uint64_t interrupts = all - std::min(all, own);
  const auto culprits = [] {
    const bool is_virtual =
        os::read_small_file("/proc/cpuinfo").find(" hypervisor") != std::string::npos;
    return std::string(is_virtual ? "interrupt handlers, or the hypervisor,"
                                  : "interrupt handlers");
  };
  const auto report = [&](InterruptMeter& meter, uint64_t whole_ns, const char* code,
                          const char* words) {
    if (meter.samples() < kFewestTimedSamples) return;
    const uint64_t percent = (100 * meter.handlers_ns(interrupts) + whole_ns / 2) / whole_ns;
    if (percent < kLargeInterruptPercent) return;
    writer.add_notice({code, culprits() + " took about " + std::to_string(percent) + "% of " +
                                 words + "; /proc/interrupts on the board shows their sources"});
  };
  report(*busy_meter_, busy_meter_->samples() * period_ns, "interrupt-time",
         "the sampled time; they cannot be sampled, so the code that they interrupted is charged "
         "for them");
  report(*idle_meter_, elapsed_ns, "idle-interrupt-time",
         "a CPU that was otherwise idle; they cannot be sampled, so the profile lacks that time");
}

void SampleChooser::stop() {
  if (account_) account_->stop();
}

void SampleChooser::finish(output::RecordWriter& writer) {
  if (account_) account_->finish();
  if (const std::optional<wire::CpuTime> result = account_ ? account_->result() : std::nullopt) {
    wire::Record record;
    *record.mutable_cpu_time() = *result;
    writer.add(record);
    if (const auto notice = account_->complaint(cause_of_missing_time(writer)))
      writer.add_notice(*notice);
  }
  report_interrupts(writer);
}

}  // namespace flame::agent::record

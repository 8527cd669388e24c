#include "agent/record/tracks/track_recorder.h"

#include <algorithm>

#include "agent/os/system.h"
#include "agent/record/tracks/kernel_counts.h"
#include "agent/record/tracks/sensor_pool.h"
#include "agent/record/tracks/target_memory.h"
#include "common/wire/track_values.h"

namespace flame::agent::tracks {
namespace {

// A little under a second, so that each of an idle recorder's wake-ups has a reading.
constexpr uint64_t kReadingIntervalNs = 900 * base::kNsPerMs;
// A packet for each reading would keep an idle board's flash busy.
constexpr size_t kMostHeldReadings = 10;
constexpr uint64_t kBriefWaitNs = 50 * base::kNsPerMs;
constexpr uint64_t kTemperatureTrialNs = 2 * base::kNsPerSecond;

}  // namespace

// The tracks are in this order: the sensors, the kernel's counts, and the target's RSS.
class TrackRecorder::State {
 public:
  State(output::RecordWriter& writer, bool has_target, const std::string& root)
      : writer_(writer), pool_(find_sensors(root)), counts_(root) {
    if (has_target) memory.emplace(root);
  }

  bool can_measure_temperature() {
    pool_.begin_round(/*of_all=*/true);
    for (uint64_t waited_ns = 0; waited_ns < kTemperatureTrialNs; waited_ns += kBriefWaitNs) {
      if (pool_.await_round(kBriefWaitNs) || !temperatures().empty()) break;
    }
    return !temperatures().empty();
  }

  void add_sensor_facts(wire::BoardFacts& facts) {
    pool_.begin_round(/*of_all=*/true);
    pool_.await_round(kBriefWaitNs);
    for (const auto& [sensor, millicelsius] : temperatures()) {
      wire::Temperature& temperature = *facts.add_temperatures();
      temperature.set_sensor(sensor);
      temperature.set_millicelsius(millicelsius);
    }
    for (size_t i = 0; i < pool_.sensors().size(); ++i) {
      const wire::Track& track = pool_.sensors()[i].track;
      for (wire::ClusterFacts& cluster : *facts.mutable_clusters()) {
        if (track.kind() != wire::Track::KIND_CLOCK || track.cpus(0) != cluster.cpus(0)) continue;
        cluster.set_current_khz(pool_.value(i).value_or(0) * 1000);
      }
    }
  }

  std::vector<Temperature> temperatures() const {
    std::vector<Temperature> all;
    for (size_t i = 0; i < pool_.sensors().size(); ++i) {
      const wire::Track& track = pool_.sensors()[i].track;
      if (track.kind() != wire::Track::KIND_TEMPERATURE) continue;
      if (const Value tenths = pool_.latest_value(i)) {
        all.push_back({track.name(), static_cast<int32_t>(*tenths * 100)});
      }
    }
    return all;
  }

  void start() {
    wire::Record record;
    wire::Tracks& tracks = *record.mutable_tracks();
    for (const Sensor& sensor : pool_.sensors()) *tracks.add_tracks() = sensor.track;
    for (const wire::Track& track : counts_.tracks()) *tracks.add_tracks() = track;
    if (memory) *tracks.add_tracks() = make_track(wire::Track::KIND_TARGET_RSS);
    writer_.add(record);
    begin_reading(os::now_ns(), /*of_all=*/true);
  }

  void tick(uint64_t time_ns) {
    if (time_ns >= reading_ns_ + kReadingIntervalNs) begin_reading(time_ns, /*of_all=*/false);
    if (pool_.await_round(0)) end_reading();
    const bool has_samples = writer_.samples() != samples_at_write_;
    if (has_samples || held_.size() >= kMostHeldReadings) write_held();
  }

  void finish() {
    pool_.await_round(kBriefWaitNs);
    begin_reading(std::max(writer_.time_ns(), reading_ns_), /*of_all=*/true);
    pool_.await_round(kBriefWaitNs);
    end_reading();
    write_held();
  }

  void write_all() {
    end_reading();
    write_held();
  }

  std::optional<TargetMemory> memory;
  Value rss_kib;

 private:
  struct Reading {
    uint64_t time_ns = 0;
    std::vector<Value> values;
  };

  void begin_reading(uint64_t time_ns, bool of_all) {
    end_reading();
    reading_ns_ = time_ns;
    open_.resize(pool_.sensors().size());
    counts_.read(os::now_ns(), of_all, open_);
    if (memory) open_.push_back(rss_kib = memory->read_kib());
    for (const Sensor& sensor : pool_.sensors()) {
      if (sensor.chosen_cpu) *sensor.chosen_cpu = counts_.busiest_of(sensor.track.cpus());
    }
    pool_.begin_round(of_all);
  }

  // A sensor that has not answered by now has a gap.
  void end_reading() {
    if (open_.empty()) return;
    for (size_t i = 0; i < pool_.sensors().size(); ++i) open_[i] = pool_.value(i);
    held_.push_back({reading_ns_, std::exchange(open_, {})});
    open_.reserve(held_.back().values.size());
  }

  void write_held() {
    if (held_.empty()) return;
    writer_.set_time(std::max(writer_.time_ns(), held_.back().time_ns));
    wire::TrackReadings& readings = *record_.mutable_track_readings();
    readings.Clear();
    for (size_t i = 0; i < held_.size(); ++i) {
      const uint64_t next_ns = i + 1 < held_.size() ? held_[i + 1].time_ns : writer_.time_ns();
      readings.add_until_next_ms(next_ns / base::kNsPerMs - held_[i].time_ns / base::kNsPerMs);
    }
    for (size_t track = 0; track < held_.front().values.size(); ++track) {
      wire::TrackValueCoder coder;
      for (const Reading& reading : held_) readings.add_values(coder.encode(reading.values[track]));
    }
    held_.clear();
    writer_.add(record_);
    samples_at_write_ = writer_.samples();
  }

  output::RecordWriter& writer_;
  SensorPool pool_;
  KernelCounts counts_;
  uint64_t reading_ns_ = 0;
  std::vector<Value> open_;  // Of the reading whose sensors may still answer.
  std::vector<Reading> held_;
  wire::Record record_;
  uint64_t samples_at_write_ = 0;
};

TrackRecorder::TrackRecorder(output::RecordWriter& writer, bool has_target, const std::string& root)
    : state_(std::make_unique<State>(writer, has_target, root)) {}

TrackRecorder::~TrackRecorder() = default;

bool TrackRecorder::can_measure_temperature() {
  return state_->can_measure_temperature();
}

void TrackRecorder::add_sensor_facts(wire::BoardFacts& facts) {
  state_->add_sensor_facts(facts);
}

void TrackRecorder::add_process(uint32_t pid) {
  if (auto& memory = state_->memory) memory->add(pid);
}

void TrackRecorder::on_exit(uint32_t pid) {
  if (auto& memory = state_->memory) memory->on_exit(pid);
}

void TrackRecorder::start() {
  state_->start();
}

void TrackRecorder::tick(uint64_t time_ns) {
  state_->tick(time_ns);
}

void TrackRecorder::finish() {
  state_->finish();
}

void TrackRecorder::write_held_readings() {
  state_->write_all();
}

std::vector<TrackRecorder::Temperature> TrackRecorder::temperatures() const {
  return state_->temperatures();
}

std::optional<uint64_t> TrackRecorder::target_rss_bytes() const {
  const Value kib = state_->rss_kib;
  return kib ? std::optional(static_cast<uint64_t>(*kib) << 10) : std::nullopt;
}

}  // namespace flame::agent::tracks

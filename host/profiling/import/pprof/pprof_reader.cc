#include "host/profiling/import/pprof/pprof_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "common/wire/protobuf_wire.h"
#include "host/profiling/import/pprof/comments.h"
#include "host/profiling/import/pprof/conventions.h"
#include "host/profiling/import/pprof/locations.h"
#include "host/profiling/model/known_fields.h"
#include "host/profiling/model/namesakes.h"
#include "host/support/text.h"

namespace flame::host::pprof {
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 30;
// Samples, labels, locations, lines and the like. One of two bytes takes up to 100 once parsed.
constexpr uint64_t kMaxEntries = 30'000'000;
constexpr uint64_t kFrameBytes = 16;

constexpr uint32_t kSampleTag =
    wire::field_tag(Profile::kSamplesFieldNumber, wire::WireType::kBytes);
constexpr uint32_t kLocationTag =
    wire::field_tag(Profile::kLocationsFieldNumber, wire::WireType::kBytes);

constexpr model::MeasureKind kHeapKinds[] = {model::MeasureKind::kAlloc, model::MeasureKind::kHeap,
                                             model::MeasureKind::kLeaks};

// Without keeping any. Where the bytes are damaged, of those that come before.
uint64_t count_entries(std::string_view message, bool is_profile) {
  wire::FieldReader fields(message);
  uint64_t entries = 0;
  for (uint32_t tag = 0; entries <= kMaxEntries && (tag = fields.next_tag()) != 0;) {
    entries += wire::FieldReader::type_of(tag) == wire::WireType::kBytes ? 1 : 0;
    if (is_profile && (tag == kSampleTag || tag == kLocationTag)) {
      const std::optional<std::string_view> inner = fields.read_bytes();
      if (!inner) break;
      entries += count_entries(*inner, /*is_profile=*/false);
    } else if (!fields.skip(tag)) {
      break;
    }
  }
  return entries;
}

// Go's sample types, as the views that a recording has. A comment may have named one already.
void name_heap_measures(std::vector<model::Measure>& measures) {
  for (model::Measure& measure : measures) {
    if (measure.objects.empty() && measure.size() > 0) continue;
    for (const model::MeasureKind kind : kHeapKinds) {
      const model::MeasureInfo& info = model::info_of(kind);
      if (measure.unit != info.unit) continue;
      if (measure.name != info.name && measure.name != info.pprof_type) continue;
      measure.name = info.name;
      measure.kind = kind;
    }
  }
}

class Decoder {
 public:
  Decoder(const std::string& source, const Profile& file, size_t file_bytes)
      : source_(source), file_(file), tables_(source, file, file_bytes) {}

  model::Profile decode(const binaries::SearchPaths& paths) {
    if (file_.comments_size() > 100'000) tables_.refuse("it has over 100000 comments");
    std::vector<std::string> comments;
    for (const int64_t comment : file_.comments()) comments.push_back(tables_.text(comment));
    Locations locations(tables_, paths, has_link_addresses(comments), builder_);
    add_measures();
    for (const Sample& sample : file_.samples()) add_sample(sample, locations);

    model::Profile& profile = builder_.profile();
    if (profile.threads.empty()) builder_.thread(model::kNoThread);
    describe(profile);
    apply_comments(comments, profile);
    name_heap_measures(profile.measures);
    // The writer's account of symbols is out of date if -s has named more.
    std::erase_if(profile.warnings, [](const model::Warning& warning) {
      return warning.code.starts_with("symbols-");
    });
    model::keep_namesakes_apart(profile);
    locations.explain(profile.warnings);
    return std::move(profile);
  }

 private:
  struct Labels {
    model::Thread thread;
    uint32_t cpu = model::kUnknownCpu;
  };

  void add_measures() {
    if (file_.sample_types().empty()) tables_.refuse("it has no sample type");
    if (std::cmp_greater(file_.sample_types_size(), model::kMaxViews)) {
      tables_.refuse(fmt::format("it has over {} sample types", model::kMaxViews));
    }
    for (const ValueType& type : file_.sample_types()) {
      const std::string name = tables_.text(type.type());
      const std::string unit = tables_.text(type.unit());
      const bool is_count = support::Unit::named(name) == support::Unit::kSamples || unit == kCount;
      builder_.profile().measures.push_back({name, support::Unit::named(is_count ? name : unit)});
    }
    totals_.resize(file_.sample_types_size());
    find_object_counts();
  }

  void find_object_counts() {
    const std::vector<model::Measure>& measures = builder_.profile().measures;
    const auto type_named = [&](std::string_view name) {
      return std::ranges::find(measures, name, &model::Measure::name) - measures.begin();
    };
    objects_type_.resize(measures.size());
    for (const model::MeasureKind kind : kHeapKinds) {
      const auto space = type_named(model::info_of(kind).pprof_type);
      const auto objects = type_named(model::info_of(kind).pprof_row_type);
      if (std::max(space, objects) < std::ssize(measures)) objects_type_[space] = objects;
    }
  }

  void describe(model::Profile& profile) const {
    model::Origin& origin = profile.origin;
    origin.format = model::SourceFormat::kPprof;
    origin.duration_ns = std::max<int64_t>(file_.duration_ns(), 0);
    if (file_.start_unix_ns() > 0)
      origin.start_unix_s = file_.start_unix_ns() / int64_t{base::kNsPerSecond};
    if (!file_.mappings().empty()) {
      const std::string program = tables_.text(file_.mappings(0).file());
      if (!program.starts_with('[')) origin.target = support::file_name_of(program);
    }
    std::vector<model::Measure>& measures = profile.measures;
    auto first = std::ranges::find(measures, tables_.text(file_.default_sample_type()),
                                   &model::Measure::name);
    if (first == measures.end()) --first;
    std::rotate(measures.begin(), first, first + 1);
  }

  uint32_t number_of(const Label& label, uint32_t unknown = 0) const {
    const std::string text = tables_.text(label.text());
    const bool is_number = text.empty() && std::in_range<uint32_t>(label.number());
    uint32_t number = is_number ? label.number() : unknown;
    std::from_chars(text.data(), text.data() + text.size(), number);
    return number;
  }

  // The other spellings are Parca's and perf_to_profile's.
  Labels labels_of(const Sample& sample) {
    Labels labels;
    model::Thread& thread = labels.thread;
    for (const Label& label : sample.labels()) {
      const std::string key = tables_.text(label.key());
      const auto name = [&] { return builder_.string(tables_.text(label.text())); };
      if (key == kThreadLabel || key == "thread_comm") thread.name = name();
      if (key == kProcessLabel) thread.process_name = name();
      if (key == kPidLabel) thread.pid = number_of(label);
      if (key == kTidLabel || key == "thread_id") thread.tid = number_of(label);
      if (key == kCpuLabel) labels.cpu = number_of(label, model::kUnknownCpu);
    }
    if (thread.name == model::kEmptyString) thread.name = thread.process_name;
    return labels;
  }

  void add_sample(const Sample& sample, Locations& locations) {
    if (sample.values_size() != file_.sample_types_size()) {
      tables_.refuse(fmt::format("a sample has {} values for {} sample types", sample.values_size(),
                                 file_.sample_types_size()));
    }
    model::StackId stack = model::kEmptyStack;
    size_t depth = 0;
    for (int index = sample.location_ids_size(); index-- > 0;) {
      const std::vector<model::FrameId>& frames = locations.frames_of(sample.location_ids(index));
      depth += frames.size();
      if (depth > model::kMaxStackDepth) {
        tables_.refuse(
            fmt::format("a stack is past the limit of {} frames", model::kMaxStackDepth));
      }
      tables_.count_unfolded(frames.size() * kFrameBytes);
      for (const model::FrameId frame : frames) stack = builder_.stack(stack, frame);
    }
    const Labels labels = labels_of(sample);
    const model::ThreadId thread = builder_.thread(labels.thread);
    for (int type = 0; type < sample.values_size(); ++type) {
      const int64_t value = sample.values(type);
      if (value < 0) {
        throw base::Error(source_ +
                          " has negative values, as a difference of two profiles does; give " +
                          "both profiles to flamehost diff");
      }
      if (__builtin_add_overflow(totals_[type], value, &totals_[type])) {
        tables_.refuse("its values add up to more than 64 bits");
      }
      if (value == 0) continue;
      model::Measure& measure = builder_.profile().measures[type];
      measure.add({0, thread, labels.cpu, stack, static_cast<uint64_t>(value)});
      if (const std::optional<int> objects = objects_type_[type])
        measure.objects.push_back(static_cast<uint64_t>(sample.values(*objects)));
    }
  }

  const std::string& source_;
  const Profile& file_;
  Tables tables_;
  model::ProfileBuilder builder_;
  std::vector<uint64_t> totals_;
  std::vector<std::optional<int>> objects_type_;  // By sample type: that which counts its blocks.
};

}  // namespace

bool is_pprof(std::string_view start) {
  constexpr uint32_t kLastField = 20;  // With room for later ones.
  // Text has no such byte, and the empty first string is one.
  if (std::ranges::none_of(start, [](unsigned char byte) { return byte < '\t'; })) return false;
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(start.data()),
                                            static_cast<int>(start.size()));
  int tables = 0;
  for (uint32_t tag = 0; in.ReadVarint32(&tag);) {
    const uint32_t field = tag >> 3;
    const wire::WireType type = wire::FieldReader::type_of(tag);
    const bool is_sized = type == wire::WireType::kBytes;
    const bool is_table = field <= Profile::kStringsFieldNumber;
    if (field == 0 || field > kLastField ||
        (!is_sized && (is_table || type != wire::WireType::kVarint))) {
      return false;
    }
    uint64_t value = 0;
    if (!in.ReadVarint64(&value)) break;
    if (is_sized && (value > start.size() || !in.Skip(static_cast<int>(value)))) break;
    tables += is_table ? 1 : 0;
  }
  return tables >= 2;
}

void PprofReader::feed(std::string_view bytes) {
  if (bytes_.size() + bytes.size() > kMaxFileBytes) {
    throw base::Error(source_ +
                      " is a pprof profile of over 1 GiB; cut it down with pprof -proto -focus");
  }
  bytes_ += bytes;
}

model::Profile PprofReader::finish() {
  const size_t file_bytes = bytes_.size();
  if (count_entries(bytes_, /*is_profile=*/true) > kMaxEntries) {
    throw base::Error(
        fmt::format("{} is a pprof profile of over {} samples, labels and other entries; cut it "
                    "down with pprof -proto -focus",
                    source_, kMaxEntries));
  }
  Profile file;
  if (!file.ParseFromString(std::exchange(bytes_, {}))) {
    throw base::Error(source_ + " is a pprof profile that is truncated or damaged; copy it again");
  }
  return Decoder(source_, file, file_bytes).decode(paths_);
}

}  // namespace flame::host::pprof

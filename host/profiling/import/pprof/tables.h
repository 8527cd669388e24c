#pragma once

#include <string>
#include <unordered_map>

#include "common/base/error.h"
#include "host/profiling/import/pprof/profile.pb.h"
#include "host/profiling/model/importer.h"
#include "host/support/text.h"

namespace flame::host::pprof {

// A parsed file, whose indexes and ids are checked as they are followed.
class Tables {
 public:
  Tables(std::string source, const Profile& file, size_t file_bytes)
      : source_(std::move(source)), file_(file), file_bytes_(file_bytes) {
    index(file.mappings(), mappings_, "mapping");
    index(file.locations(), locations_, "location");
    index(file.functions(), functions_, "function");
  }

  const Mapping& mapping(uint64_t id) const { return find(mappings_, id, "mapping"); }
  const Location& location(uint64_t id) const { return find(locations_, id, "location"); }
  const Function& function(uint64_t id) const { return find(functions_, id, "function"); }

  std::string text(int64_t place) const {
    if (place < 0 || place >= file_.strings_size()) {
      refuse("it lacks string " + std::to_string(place));
    }
    const std::string& bytes = file_.strings(static_cast<int>(place));
    count_unfolded(bytes.size());
    return support::valid_utf8(bytes);
  }

  // Strings and locations are stored once and may be used any number of times.
  void count_unfolded(uint64_t bytes) const {
    constexpr model::ExpansionLimit kUnfoldedBytes{64 << 20, 1000};
    unfolded_bytes_ += bytes;
    if (!kUnfoldedBytes.is_passed(unfolded_bytes_, file_bytes_)) return;
    refuse("its names and stacks expand to over " + std::to_string(kUnfoldedBytes.per_input_byte) +
           " times its size");
  }

  [[noreturn]] void refuse(const std::string& why) const {
    throw base::Error(source_ + " is a damaged pprof profile: " + why + "; copy or write it again");
  }

 private:
  template <typename Item>
  using ById = std::unordered_map<uint64_t, const Item*>;

  template <typename Items, typename Item>
  void index(const Items& items, ById<Item>& by_id, const std::string& kind) {
    for (const Item& item : items) {
      if (!by_id.emplace(item.id(), &item).second) {
        refuse("it has " + kind + " " + std::to_string(item.id()) + " twice");
      }
    }
  }

  template <typename Item>
  const Item& find(const ById<Item>& by_id, uint64_t id, const std::string& kind) const {
    const auto found = by_id.find(id);
    if (found == by_id.end()) refuse("it lacks " + kind + " " + std::to_string(id));
    return *found->second;
  }

  std::string source_;
  const Profile& file_;
  size_t file_bytes_;
  mutable uint64_t unfolded_bytes_ = 0;
  ById<Mapping> mappings_;
  ById<Location> locations_;
  ById<Function> functions_;
};

}  // namespace flame::host::pprof

#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/model/profile_builder.h"
#include "host/profiling/stacks/files_quality.h"
#include "host/profiling/stacks/records.h"
#include "host/profiling/symbolize/symbolizer.h"

namespace flame::host::stacks {

model::Module describe_module(const std::string& path, const std::string& build_id,
                              const binaries::FoundBinary& found);

// The name of code with no symbol: "libc.so.6+0x1f40".
std::string unnamed_function(std::string_view module_path, uint64_t link_address);
// `place` has all that the source does not give, such as the module and the link address.
model::FrameId add_frame(model::ProfileBuilder& builder, const symbolize::SourceFrame& source,
                         model::Frame place);

struct BinaryRecord {
  binaries::BoardBinary board;
  std::string unreadable_reason;
  binaries::BinaryFinder::Fetch fetch;  // Empty where the board cannot be asked.
  std::optional<binaries::FoundBinary>
      found;  // Given by a reader that had to find the files itself.
  std::function<binaries::FoundBinary()> find;  // Given by one that knows other places to look.
  model::ModuleId module = model::kNoModule;    // Given by one that already has it in the profile.
  std::optional<FilesQuality> stored;  // That of the files behind the input's own names for it.
};

// The code that an input's mappings name, and the workstation's files for it. Files are sought
// only once a binary is on some stack: a whole system maps hundreds that never run.
class BinaryTable {
 public:
  struct Entry : BinaryRecord {
    std::optional<unwind::RuleSource> rules;  // None for memory with no file behind it.
    bool is_resolved = false;                 // Then it has `found` and `module`.
    bool may_improve_on_stored = false;
    std::shared_ptr<std::optional<symbolize::Symbolizer>> symbolizer =
        std::make_shared<std::optional<symbolize::Symbolizer>>();
  };

  BinaryTable(const binaries::SearchPaths& paths, model::ProfileBuilder& builder)
      : finder_(paths), builder_(builder) {}

  BinaryId add(BinaryRecord binary);
  // The next piece of a file that the input itself carries.
  void add_content(BinaryId id, uint64_t offset, std::string_view data);
  // For memory with no file behind it, such as "[anon]". Without a name, it is "[unknown]".
  BinaryId fileless(const std::string& name = "");

  unwind::CodeRegion region_for(const MmapRecord& mapping);

  // False for code in no file, or in one that is not ELF, as a JIT's is.
  bool is_identified(BinaryId id) const {
    return entries_[id].rules && entries_[id].unreadable_reason.empty();
  }

  // With its files sought, and its module in the profile.
  const Entry& resolved(BinaryId id);
  std::vector<symbolize::SourceFrame> symbolize(BinaryId id, uint64_t link_address);

  const std::deque<Entry>& entries() const { return entries_; }
  const binaries::BinaryFinder& finder() const { return finder_; }
  binaries::BinaryFinder& finder() { return finder_; }

 private:
  binaries::FoundBinary find(Entry& entry);

  binaries::BinaryFinder finder_;
  model::ProfileBuilder& builder_;
  std::deque<Entry> entries_;  // Regions point into these.
  std::map<std::string, BinaryId> fileless_by_name_;
  // By architecture, build id, code hash and first link address, which prelink changes.
  std::map<std::tuple<arch::Arch, std::string, std::string, uint64_t>, const Entry*> by_identity_;
  uint64_t carried_bytes_ = 0;
};

// Warnings of symbols that are missing or from another build, each with its share and remedy.
std::vector<model::Warning> explain_symbols(const BinaryTable& binaries,
                                            const model::Profile& profile);

}  // namespace flame::host::stacks

// An input is an ELF image, as a board could send it, whose last bytes are also read as the
// registers and stacks of samples. So the code, the unwind tables and the debug data all vary.

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "host/profiling/binaries/packed_sections.h"
#include "host/profiling/symbolize/symbolizer.h"
#include "host/profiling/unwind/rule_cache.h"
#include "common/base/error.h"

namespace flame {
namespace {

constexpr size_t kSamples = 4;
constexpr size_t kRegisters = 33;
constexpr size_t kStackWords = 64;
constexpr size_t kChainWords = 8;
constexpr uint64_t kStack = 0x7ef00000;
constexpr uint64_t kLoadBias = 0x10000;

void require(bool holds) {
  if (!holds) std::abort();
}

// Random words would lead nowhere, so most become addresses in the code or on the stack.
class Words {
 public:
  Words(std::string_view bytes, const CodeRegion& code) : rest_(bytes), code_(code) {}

  uint64_t take(size_t bytes) {
    bytes = std::min(bytes, rest_.size());
    uint64_t value = 0;
    std::memcpy(&value, rest_.data() + rest_.size() - bytes, bytes);
    rest_.remove_suffix(bytes);
    return value;
  }

  uint64_t in_code() { return code_.start + take(2) % (code_.end - code_.start); }

  uint64_t next() {
    const uint64_t kind = take(1);
    if (kind < 128) return in_code();
    return kind < 240 ? kStack + 4 * (kind - 128) : take(8);
  }

  std::string next(size_t count, size_t word_bytes) {
    std::string bytes;
    for (; count > 0; --count) {
      const uint64_t word = next();
      bytes.append(reinterpret_cast<const char*>(&word), word_bytes);
    }
    return bytes;
  }

 private:
  std::string_view rest_;
  const CodeRegion& code_;
};

void check(const std::vector<UnwoundFrame>& frames, StackEnd end) {
  require(frames.size() <= kMaxUnwoundFrames);
  require(frames.empty() == (end == StackEnd::kNoRegisters));
  for (size_t i = 0; i < frames.size(); ++i) {
    require((frames[i].found_by == FoundBy::kSample) == (i == 0));
    require(i == 0 || frames[i].region != nullptr);
  }
}

void unwind_one(Arch arch, Words& words, const CodeRegion& code, Symbolizer& symbolizer) {
  std::string registers = words.next(kRegisters, sizeof(uint64_t));
  const ArchInfo& info = arch_info(arch);
  const uint64_t address = words.in_code();
  std::memcpy(&registers[8 * info.perf_number(kRegPc)], &address, sizeof address);
  if (words.take(1) < 240)
    std::memcpy(&registers[8 * info.perf_number(info.sp)], &kStack, sizeof kStack);
  const std::string stack = words.next(kStackWords, info.word_bytes);
  const StackPiece outer[] = {{kStack + stack.size() + 4, stack}, {UINT64_MAX - 8, stack}};
  const UserState state{words.take(1) < 240 ? UINT64_MAX : words.take(8), registers, stack, outer};
  std::vector<uint64_t> chain(kChainWords);
  for (uint64_t& word : chain) word = words.next();

  std::vector<UnwoundFrame> frames;
  check(frames, repair_callchain(arch, chain, state, {&code, 1}, frames));
  const StackEnd end = unwind(arch, state, {&code, 1}, frames);
  check(frames, end);

  // A reading thread, with only the rules that are known by now, must agree.
  std::vector<UnwoundFrame> again;
  require(RuleCache().unwind_to_root(arch, state, {&code, 1}, again) == (end == StackEnd::kRoot));
  require(std::ranges::equal(frames, again, {}, &UnwoundFrame::lookup_address,
                             &UnwoundFrame::lookup_address));

  frames.resize(std::min(frames.size(), kChainWords));
  for (const UnwoundFrame& frame : frames) {
    for (const SourceFrame& source :
         symbolizer.symbolize(frame.lookup_address - kLoadBias, Definitions::kInclude)) {
      require(!source.function.empty());
    }
  }
}

void explore(std::string_view input) {
  const std::shared_ptr<ElfFile> file = ElfFile::from_memory(std::string(input), "input");
  const ElfIdentity& identity = file->identity();
  const auto text = std::ranges::find(identity.segments, true, &LoadSegment::executable);
  if (text == identity.segments.end()) return;
  BinaryFiles files{file->has_code() ? file : nullptr, {file}};
  if (auto mini = open_mini_debug_info(*file)) files.all.push_back(std::move(mini));

  RuleSource rules(identity.arch, [&] { return files; });
  const uint64_t start = text->link_address + kLoadBias;
  const CodeRegion code{start, start + text->file_bytes, kLoadBias, &rules};
  if (code.end <= code.start) return;
  Symbolizer symbolizer(files);
  Words words(input, code);
  for (size_t i = 0; i < kSamples; ++i) unwind_one(identity.arch, words, code, symbolizer);
}

}  // namespace
}  // namespace flame

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  flame::explore({reinterpret_cast<const char*>(data), size});
  return 0;
} catch (const flame::Error&) {
  return 0;
}

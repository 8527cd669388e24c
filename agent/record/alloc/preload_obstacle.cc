#include "agent/record/alloc/preload_obstacle.h"

#include <link.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <map>

#include "agent/target/processes.h"
#include "common/arch/arch.h"
#include "common/base/elf_identity.h"

namespace flame::agent::alloc {
namespace {

// These bound the work that a damaged file can ask for.
constexpr size_t kMostDynamicEntries = 4096;
constexpr size_t kLongestHashChain = 4096;

// The dynamic section of a program for this machine, read as the loader reads it, since the section
// headers may have been stripped.
class DynamicSection {
 public:
  DynamicSection(const base::ReadAt& read, const base::ElfIdentity& identity)
      : read_(read), segments_(identity.segments) {
    const auto file = at_offset<ElfW(Ehdr)>(0);
    for (size_t i = 0; i < file.e_phnum; ++i) {
      const auto segment = at_offset<ElfW(Phdr)>(file.e_phoff + i * sizeof(ElfW(Phdr)));
      for (size_t n = 0; segment.p_type == PT_DYNAMIC && n < kMostDynamicEntries; ++n) {
        const auto entry = at_offset<ElfW(Dyn)>(segment.p_offset + n * sizeof(ElfW(Dyn)));
        if (entry.d_tag == DT_NULL) break;
        entries_.emplace(entry.d_tag, entry.d_un.d_val);
      }
    }
  }

  bool defines(std::string_view name) const {
    return value_of(DT_GNU_HASH) != 0 ? is_in_gnu_hash(name) : is_in_hash(name);
  }

 private:
  // All zeros if it cannot be read.
  template <typename T>
  T at_offset(uint64_t offset) const {
    T value{};
    return read_(offset, &value, sizeof value) ? value : T{};
  }

  template <typename T>
  T element(uint64_t array_address, uint64_t index) const {
    for (const base::LoadSegment& segment : segments_) {
      const uint64_t within = array_address + index * sizeof(T) - segment.link_address;
      if (within < segment.file_bytes) return at_offset<T>(segment.file_offset + within);
    }
    return {};
  }

  uint64_t value_of(int64_t tag) const {
    const auto found = entries_.find(tag);
    return found == entries_.end() ? 0 : found->second;
  }

  // A long one is cut short.
  std::string name_at(uint64_t offset) const {
    const auto start = element<std::array<char, 32>>(value_of(DT_STRTAB) + offset, 0);
    return {start.begin(), std::ranges::find(start, '\0')};
  }

  bool is_definition(uint32_t index, std::string_view name) const {
    const auto symbol = element<ElfW(Sym)>(value_of(DT_SYMTAB), index);
    return symbol.st_shndx != SHN_UNDEF && name_at(symbol.st_name) == name;
  }

  bool is_in_gnu_hash(std::string_view name) const {
    struct Header {
      uint32_t buckets, first_symbol, bloom_words, bloom_shift;
    };
    const auto header = element<Header>(value_of(DT_GNU_HASH), 0);
    if (header.buckets == 0) return false;
    uint32_t hash = 5381;
    for (const unsigned char letter : name) hash = hash * 33 + letter;
    const uint64_t buckets =
        value_of(DT_GNU_HASH) + sizeof header + uint64_t{header.bloom_words} * sizeof(ElfW(Addr));
    const uint64_t chains = buckets + uint64_t{header.buckets} * sizeof(uint32_t);
    auto index = element<uint32_t>(buckets, hash % header.buckets);
    for (size_t n = 0; index != 0 && n < kLongestHashChain; ++n, ++index) {
      if (is_definition(index, name)) return true;
      if (element<uint32_t>(chains, index - header.first_symbol) % 2 == 1) break;
    }
    return false;
  }

  bool is_in_hash(std::string_view name) const {
    const uint64_t table = value_of(DT_HASH);
    const uint64_t buckets = table != 0 ? element<uint32_t>(table, 0) : 0;
    if (buckets == 0) return false;
    uint32_t hash = 0;
    for (const unsigned char letter : name) {
      hash = (hash << 4) + letter;
      hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    auto index = element<uint32_t>(table, 2 + hash % buckets);
    for (size_t n = 0; index != 0 && n < kLongestHashChain; ++n) {
      if (is_definition(index, name)) return true;
      index = element<uint32_t>(table, 2 + buckets + index);
    }
    return false;
  }

  const base::ReadAt& read_;
  std::vector<base::LoadSegment> segments_;
  std::multimap<int64_t, uint64_t> entries_;
};

// The loader then ignores LD_PRELOAD.
bool runs_in_secure_mode(int file) {
  struct stat status {};
  struct statvfs mount {};
  if (::fstat(file, &status) != 0) return false;
  const bool is_nosuid = ::fstatvfs(file, &mount) == 0 && (mount.f_flag & ST_NOSUID) != 0;
  const mode_t mode = is_nosuid ? 0 : status.st_mode;
  const uid_t user = (mode & S_ISUID) != 0 ? status.st_uid : ::geteuid();
  const gid_t group = (mode & S_ISGID) != 0 && (mode & S_IXGRP) != 0 ? status.st_gid : ::getegid();
  if (user != ::getuid() || group != ::getgid()) return true;
  return !is_nosuid && user != 0 && ::fgetxattr(file, "security.capability", nullptr, 0) > 0;
}

}  // namespace

std::optional<Obstacle> obstacle_to_preloading(const std::string& path) {
  const base::UniqueFd file = target::open_regular_file(path);
  if (!file) return Obstacle{"cannot be read", "run flameagent as a user who may read it"};
  const base::ReadAt read = base::read_from_fd(file.get());
  const std::optional<base::ElfIdentity> identity = base::read_elf_identity(read);
  if (!identity) return Obstacle{"is not an ELF program", "start it through its interpreter"};
  if (identity->arch != arch::kNativeArch) {
    return Obstacle{"is not built for " + std::string(arch::kNative.name) + ", as this agent is",
                    "use the agent for its architecture"};
  }
  const DynamicSection dynamic(read, *identity);
  // A loader that is run as the program obeys LD_PRELOAD as ever.
  if (dynamic.defines("_r_debug") && dynamic.defines("_rtld_global")) return std::nullopt;
  if (base::read_interpreter(read).empty()) {
    return Obstacle{"is linked statically",
                    "link it dynamically, or if it only starts another program, give that one"};
  }
  if (runs_in_secure_mode(file.get())) {
    return Obstacle{"is setuid or setgid, or has file capabilities",
                    "run a copy that is not, as a user who has those rights"};
  }
  if (dynamic.defines("malloc")) {
    return Obstacle{"defines malloc itself", "link its allocator as a shared library"};
  }
  return std::nullopt;
}

}  // namespace flame::agent::alloc

#include "host/profiling/views/toolchain_code.h"

#include <algorithm>

#include "host/support/text.h"

namespace flame::host::views {
namespace {

using Texts = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view text, Texts starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

bool holds_any(std::string_view text, Texts parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != support::kAbsent; });
}

// `words` has a space before and after each.
bool is_among(std::string_view word, std::string_view words) {
  return !word.empty() && word.size() < words.size() && word.find(' ') == support::kAbsent &&
         words.find(" " + std::string(word) + " ") != support::kAbsent;
}

// Without the return type that a demangled template has, as in "void std::sort<...>".
std::string_view from_its_scope(std::string_view name) {
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at < name.size() && !(depth == 0 && name[at] == '('); ++at) {
    if (depth == 0 && name.substr(at).starts_with("operator")) break;
    if (name[at] == '<') ++depth;
    if (name[at] == '>') --depth;
    if (name[at] == ' ' && depth == 0) start = at + 1;
  }
  return name.substr(start);
}

}  // namespace

bool is_toolchain_library(std::string_view path) {
  const std::string_view file = support::file_name_of(path);
  if (starts_with_any(file, {"ld-", "ld.so", "ld64.so", "libuClibc", "libclang_rt", "libnss_"}))
    return file.find(".so") != support::kAbsent;
  // glibc before 2.34 has libc-2.31.so.
  const size_t end = std::min({file.find(".so"), file.find("-2."), file.find(".musl")});
  return end != support::kAbsent &&
         is_among(file.substr(0, end),
                  " libc libm libmvec libdl librt libpthread libresolv libutil libstdc++ libc++ "
                  "libc++abi libgcc_s libunwind libatomic libgomp libomp libgfortran libasan "
                  "libtsan liblsan libubsan libjemalloc libtcmalloc libmimalloc ");
}

bool is_system_library(std::string_view path) {
  return support::file_name_of(path).find(".so") != support::kAbsent &&
         starts_with_any(path, {"/lib/", "/lib32/", "/lib64/", "/usr/lib/", "/usr/lib32/",
                                "/usr/lib64/", "/system/", "/apex/"});
}

bool is_toolchain_source(std::string_view file) {
  // A cross toolchain's headers are in TRIPLET/include.
  const std::string_view above = support::file_name_of(file.substr(0, file.find("/include/")));
  if (file.find("/include/") != support::kAbsent &&
      holds_any(above, {"-linux-gnu", "-linux-musl", "-linux-uclibc"})) {
    return true;
  }
  return holds_any(file, {"/include/c++/", "/usr/include/", "/usr/local/include/", "/lib/gcc/",
                          "/lib/gcc-cross/", "/lib/clang/", "/libgcc/", "/libstdc++-v3/",
                          "/libcxx/", "/libcxxabi/", "/compiler-rt/", "/sysdeps/", "/glibc-2.",
                          "/musl-1.", "/rustlib/", "/rust/deps/", "cargo/registry/", "/.conan",
                          "/vcpkg_installed/"}) ||
         starts_with_any(file, {"/rustc/", "/usr/src/rustc-", "library/std/", "library/core/",
                                "library/alloc/"});
}

bool is_c_or_cpp_library_name(std::string_view name) {
  name = from_its_scope(name);
  return name.ends_with("@plt") ||
         starts_with_any(name, {"std::", "__", "_IO_", "_int_", "_dl_", "_itoa", "_Unwind_", "uw_",
                                "pthread_", "operator new", "operator delete"}) ||
         is_among(name.substr(0, name.find('.')),
                  " start_thread thread_start clone clone3 execute_native_thread_routine "
                  "execute_cfa_program search_object malloc calloc realloc free cfree memchr "
                  "memcmp memcpy memmove memset strchr strcmp strcpy strlen strncmp strstr qsort "
                  "qsort_r msort_with_tmp printf fprintf snprintf vfprintf vsnprintf read write "
                  "poll select syscall usleep nanosleep clock_gettime clock_nanosleep sin sinf cos "
                  "cosf sincos sincosf tan tanf atan atanf atan2 atan2f exp expf log logf log10 "
                  "pow powf sqrt sqrtf fmod fmodf ");
}

bool is_sign_of_rust(std::string_view name) {
  return starts_with_any(name, {"std::rt::", "std::sys::", "std::sys_common::", "core::ops::"});
}

bool is_sign_of_go(std::string_view name) {
  return is_among(name,
                  " runtime.goexit runtime.main runtime.mstart runtime.systemstack "
                  "runtime.mcall runtime.goexit.abi0 ");
}

bool is_rust_library_name(std::string_view name) {
  // "<T as Trait>::f" is by whoever wrote T, and "<T as ...>" with a bare T is the library's.
  if (name.starts_with('<')) {
    const size_t trait = name.find(" as ");
    const std::string_view type = name.substr(1, std::min(trait, name.find('>')) - 1);
    const bool is_bare = type.find("::") == support::kAbsent;
    name = is_bare && trait != support::kAbsent ? name.substr(trait + 4) : type;
  }
  return starts_with_any(name, {"std::", "core::", "alloc::", "hashbrown::", "compiler_builtins::",
                                "rust_begin_unwind", "rust_panic"});
}

bool is_go_library_function(std::string_view name, std::string_view file) {
  if (file == "<autogenerated>") return true;
  if (name.starts_with("main.")) return false;
  // A module that was downloaded has its version in its path. The runtime's assembly has no
  // package.
  if (holds_any(file, {"@v", "/vendor/"}) || file.ends_with(".s")) return true;
  const std::string_view path = name.substr(0, name.find_first_of("(["));
  const size_t slash = path.find('/');
  return is_among(path.substr(0, slash == support::kAbsent ? path.find_first_of(".:") : slash),
                  " archive bufio bytes cmp compress container context crypto database debug embed "
                  "encoding errors expvar flag fmt go hash html image index internal io iter log "
                  "maps math mime net os path plugin reflect regexp runtime slices sort strconv "
                  "strings sync syscall testing text time type unicode unique vendor weak ");
}

bool is_landmark_of_c_library(std::string_view name) {
  return is_among(name,
                  " __libc_start_main __libc_start_main_impl __libc_start_call_main "
                  "libc_start_main_stage2 __clone __clone3 __thread_start _int_malloc _int_free ");
}

}  // namespace flame::host::views

#include "host/profiling/binaries/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include <cstdlib>
#include <cstring>
#include <sstream>

#include "common/base/error.h"
#include "common/base/unique_fd.h"

namespace flame::host::binaries {
namespace {

void check_urls(const std::string& urls) {
  std::istringstream words(urls);
  for (std::string url; words >> url;) {
    if (url.starts_with("http://") || url.starts_with("https://")) continue;
    throw base::UsageError("--debuginfod takes a URL such as http://localhost:8002, not '" + url +
                           "'");
  }
}

// Loaded only when asked for: it brings curl and some thirty other libraries with it.
template <typename Function>
Function* library_function(const char* name) {
  static void* const library = ::dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
  void* function = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (function == nullptr) {
    throw base::Error("--debuginfod needs libdebuginfod.so.1; on Debian, install libdebuginfod1");
  }
  return reinterpret_cast<Function*>(function);
}

bool is_unreachable(int error) {
  return error == ECONNREFUSED || error == EHOSTUNREACH || error == ETIME;
}

}  // namespace

struct Debuginfod::State {
  using Find = decltype(debuginfod_find_debuginfo);

  Find* find_debug_file = library_function<Find>("debuginfod_find_debuginfo");
  Find* find_program = library_function<Find>("debuginfod_find_executable");
  std::unique_ptr<debuginfod_client, decltype(&debuginfod_end)> client{
      library_function<decltype(debuginfod_begin)>("debuginfod_begin")(),
      library_function<decltype(debuginfod_end)>("debuginfod_end")};
  std::string outage;  // Waiting for a dead server once is enough.
};

Debuginfod::Debuginfod(const std::string& urls) {
  check_urls(urls);
  ::setenv(DEBUGINFOD_URLS_ENV_VAR, urls.c_str(), 1);  // The library takes them no other way.
  state_ = std::make_unique<State>();
  if (!state_->client) throw base::Error("cannot start the debuginfod client");
}

Debuginfod::~Debuginfod() = default;

std::filesystem::path Debuginfod::fetch(Kind kind, const std::string& build_id) {
  if (!state_->outage.empty()) throw base::Error(state_->outage);
  State::Find* find = kind == Kind::kDebugFile ? state_->find_debug_file : state_->find_program;
  char* path = nullptr;
  const int result =
      find(state_->client.get(), reinterpret_cast<const unsigned char*>(build_id.data()),
           static_cast<int>(build_id.size()), &path);
  const std::unique_ptr<char, void (*)(void*)> owner(path, std::free);
  if (result >= 0) {
    const base::UniqueFd unused(result);
    return path;
  }
  if (result == -ENOENT) throw base::Error("no server has it");
  const std::string failure = std::string("no server answered: ") + std::strerror(-result);
  if (is_unreachable(-result)) state_->outage = failure;
  throw base::Error(failure);
}

}  // namespace flame::host::binaries

#include "common/net/token.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "common/base/error.h"
#include "common/base/random.h"
#include "common/base/strings.h"
#include "common/base/unique_fd.h"

namespace flame::net {
namespace {

constexpr const char* kTokenVariable = "FLAME_TOKEN";
constexpr size_t kMaxTokenFileBytes = 4096;

void drop_prefix(std::string_view& text, std::string_view prefix) {
  if (text.starts_with(prefix)) text.remove_prefix(prefix.size());
}

// The token in a shell line or a service's environment file. A bare token keeps its quotes.
std::string_view assigned_value(std::string_view line) {
  const size_t length = line.size();
  drop_prefix(line, "export FLAME_TOKEN=");
  drop_prefix(line, "FLAME_TOKEN=");
  const bool is_quoted = line.size() < length && line.size() >= 2 && line.front() == line.back() &&
                         (line.front() == '"' || line.front() == '\'');
  return is_quoted ? line.substr(1, line.size() - 2) : line;
}

std::string take_token_variable() {
  char* variable = std::getenv(kTokenVariable);
  std::string value = variable ? variable : "";
  // unsetenv alone would leave it in /proc/PID/environ and on the stack.
  if (variable) explicit_bzero(variable, value.size());
  unsetenv(kTokenVariable);
  return value;
}

const std::string& token_variable() {
  static const std::string value = take_token_variable();
  return value;
}

}  // namespace

void hide_token_variable() {
  token_variable();
}

std::string parse_token(std::string_view text, const std::string& source) {
  if (text.find('\0') != std::string_view::npos) {
    throw base::Error(source + " is not plain text; save the token as ASCII or UTF-8, not UTF-16");
  }
  drop_prefix(text, "\xEF\xBB\xBF");
  const std::vector<std::string_view> lines = base::split(text, "\r\n");
  if (lines.size() > 1) {
    throw base::Error(source + " has " + std::to_string(lines.size()) +
                      " lines of text; it should hold the token and nothing else");
  }
  const std::string_view token = assigned_value(lines.empty() ? "" : lines.front());
  if (token.size() < kMinTokenLength) {
    throw base::Error("the token in " + source + " has " + std::to_string(token.size()) +
                      " characters; use at least " + std::to_string(kMinTokenLength) +
                      ", since a shorter one can be guessed");
  }
  return std::string(token);
}

std::string read_token_file(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
  if (!file) throw base::errno_error("cannot open the token file " + path);
  std::string text(kMaxTokenFileBytes + 1, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (std::ferror(file.get())) throw base::errno_error("cannot read the token file " + path);
  if (text.size() > kMaxTokenFileBytes) {
    throw base::Error(path +
                      " is too long for a token file; it should hold the token and nothing else");
  }
  return parse_token(text, path);
}

std::string token_file_warning(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      (status.st_mode & (S_IROTH | S_IWOTH | S_IRGRP | S_IWGRP)) == 0) {
    return "";
  }
  return "the token file " + path + " is open to other users; run `chmod 600` on it";
}

std::optional<std::string> given_token(const std::string& token_file) {
  const std::string& value = token_variable();
  if (!token_file.empty()) return read_token_file(token_file);
  if (value.empty()) return std::nullopt;
  return parse_token(value, kTokenVariable);
}

void save_token_file(const std::string& path, std::string_view token) {
  for (size_t slash = path.find('/', 1); slash != std::string::npos;
       slash = path.find('/', slash + 1)) {
    mkdir(path.substr(0, slash).c_str(), 0700);  // A failure shows when the file is created.
  }
  std::string temporary = path + ".XXXXXX";
  const base::UniqueFd file(mkostemp(temporary.data(), O_CLOEXEC));
  if (!file) throw base::errno_error("cannot write " + path);
  const std::string line = std::string(token) + "\n";
  if (write(file.get(), line.data(), line.size()) != std::ssize(line) || fsync(file.get()) != 0 ||
      rename(temporary.c_str(), path.c_str()) != 0) {
    const int cause = errno;
    unlink(temporary.c_str());
    throw base::errno_error("cannot write " + path, cause);
  }
}

std::string random_token() {
  // Without i, l, o and u, so it can be read off a serial console. 26 of these are 130 bits.
  constexpr std::string_view kAlphabet = "0123456789abcdefghjkmnpqrstvwxyz";
  std::array<unsigned char, 26> random;
  if (!base::fill_random(random.data(), random.size()))
    throw base::errno_error("cannot make a random token");
  std::string token;
  for (const unsigned char byte : random) token += kAlphabet[byte % kAlphabet.size()];
  return token;
}

}  // namespace flame::net

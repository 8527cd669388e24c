#pragma once

#include <span>
#include <string>
#include <string_view>

namespace flame::agent::preload {

extern const std::string_view kLibraryImage;
// It differs for each build of the library.
extern const std::string_view kLibraryDigest;

// How the names of its files begin.
std::string library_name();

// Writes the library to the first of these directories that may hold code, unless it is there, and
// returns its path. It is never removed, since a program may start another at any time. Throws
// Error.
std::string install_library(std::span<const std::string> directories);

// The value of LD_PRELOAD that loads the library ahead of what `old_value` names, which may be
// null. Throws Error.
std::string preload_list(const char* old_value);

}  // namespace flame::agent::preload

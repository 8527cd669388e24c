#pragma once

#include <string_view>

// Recognizes code that came with a compiler, a C library or a package manager.
namespace flame::host::views {

// A shared library in /lib, /usr/lib or the like.
bool is_system_library(std::string_view path);

// Installed headers, and the sources of the languages' own libraries and of downloaded ones.
bool is_toolchain_source(std::string_view file);

// For a function whose source file is not known.
bool is_c_or_cpp_library_name(std::string_view name);

// True of some function in nearly every stack of a program in that language. Names such as
// core::run and sort.Ints say nothing without it.
bool is_sign_of_rust(std::string_view name);
bool is_sign_of_go(std::string_view name);
bool is_rust_library_name(std::string_view name);
bool is_go_library_function(std::string_view name, std::string_view file);

// In a static program, such a function lies among the C library's.
bool is_landmark_of_c_library(std::string_view name);

}  // namespace flame::host::views

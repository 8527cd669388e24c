#pragma once

#include <string>

#include "host/profiling/symbolize/function_names.h"

namespace flame::host::symbolize {

// "(char const*) const", spelled as the demangler would. For a C++ function with no linkage name.
std::string declared_parameters(Dwarf_Die declaration, FunctionNames& names);

}  // namespace flame::host::symbolize

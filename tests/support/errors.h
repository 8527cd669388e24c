#pragma once

#include <string>

#include "common/base/error.h"

namespace flame::test {

// The text of the error that `action` throws.
template <typename Expected = base::Error, typename Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Expected& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

}  // namespace flame::test

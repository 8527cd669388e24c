#pragma once

#include "proto/error.h"

namespace flame {

// The input matches no format, so the user should be told which formats are supported.
class UnknownFormat : public Error {
 public:
  using Error::Error;
};

}  // namespace flame

#pragma once

#include <string_view>

#include "host/support/text.h"

// Lines in folded text that are not stacks, for the reader to skip and the writer to avoid.
namespace flame::host::text {

inline bool is_folded_comment(std::string_view line) {
  return line.starts_with('#') || line.starts_with("```");
}

// "$ cat x", "me@pc:~$ cat x", "[me@pc tmp]# cat x", "PS C:\> cat x"
inline bool is_prompt(std::string_view line) {
  if (line.starts_with("PS ") && line.find(":\\") == 4) return true;
  const size_t sign = line.find_first_of("$#%>;");
  if (sign == support::kAbsent || line[sign] == ';') return false;
  if (sign + 1 < line.size() && line[sign + 1] != ' ') return false;
  return sign == 0 || (line[sign] != '>' && line.substr(0, sign).find('@') != support::kAbsent);
}

}  // namespace flame::host::text

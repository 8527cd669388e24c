#pragma once

#include <string>
#include <string_view>

// What may leave a recording for a file that is handed on. Version 1 recordings, and the pprof
// files made from them, hold a started command's whole command line.
namespace flame::wire {

class Header;
class Notice;

// Both leave alone what is already fit to share.
void make_shareable(Header& header);
void make_shareable(Notice& notice);

// How a target's description names the program at `path`.
std::string program_name(std::string_view path);
// A target's description, with only the program's name for a command.
std::string without_arguments(std::string_view target);
// Likewise for the text of a notice, or of the warning that was made from it.
std::string notice_without_arguments(std::string_view code, std::string_view text);

// Without the lines that tell one board from another of its kind, such as a serial number.
std::string cpuinfo_without_identifiers(std::string_view cpuinfo);

}  // namespace flame::wire

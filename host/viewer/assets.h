#pragma once

#include <string_view>

// The viewer's files, bundled by esbuild and compiled in.
namespace flame::host::viewer {

// For a diff's SVG.
extern const std::string_view kDiffPatterns;
extern const std::string_view kDiffShades;
// For waits and spans, and for the heap's growth. The bodies and the styles follow the page's, and
// the script replaces its own.
extern const std::string_view kFullScript;
extern const std::string_view kLatencyBody;
extern const std::string_view kLatencyStyle;
extern const std::string_view kMemoryBody;
extern const std::string_view kMemoryStyle;
extern const std::string_view kPageBody;
extern const std::string_view kPageScript;
extern const std::string_view kPageStyle;
extern const std::string_view kSvgScript;
extern const std::string_view kSvgStyle;

}  // namespace flame::host::viewer

#pragma once

#include <string>
#include <vector>

#include "host/diff/diff.h"
#include "host/views/svg_picture.h"

// How both pictures colour and explain a box. The classes are in host/viewer/diff/shades.css.
namespace flame {

std::string shade_of(const Scales& scales, const Change& change);

std::vector<SvgKey> shade_legend(const Scales& scales);

// What widths and colours mean.
std::string picture_line(const Scales& scales);

}  // namespace flame

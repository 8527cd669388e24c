# cmake -D SOURCE_DIR=... -D BUNDLE_DIR=... -P embed.cmake: writes BUNDLE_DIR/assets.cc.

set(source "#include \"host/viewer/assets.h\"\n")

# `forbidden` is what would end the element that the file is pasted into.
function(embed name path forbidden)
  file(READ ${path} text)
  if(text MATCHES "${forbidden}")
    message(FATAL_ERROR "${path} cannot be inlined: it contains ${CMAKE_MATCH_0}")
  endif()
  set(source "${source}const std::string_view flame::host::viewer::${name} = R\"asset(${text})asset\";\n"
      PARENT_SCOPE)
endfunction()

# Replaces each @KEY@ or @KEY.PART@, so that the SVG has the page's colours.
function(embed_coloured name file_name forbidden)
  file(READ ${SOURCE_DIR}/comparison/colours.json colours)
  file(READ ${SOURCE_DIR}/comparison/${file_name} text)
  while(text MATCHES "@([a-z0-9.]+)@")
    set(placeholder ${CMAKE_MATCH_0})
    string(REPLACE "." ";" keys ${CMAKE_MATCH_1})
    string(JSON colour GET "${colours}" light ${keys})
    string(REPLACE ${placeholder} "${colour}" text "${text}")
  endwhile()
  file(WRITE ${BUNDLE_DIR}/comparison/${file_name} "${text}")
  embed(${name} ${BUNDLE_DIR}/comparison/${file_name} "${forbidden}")
  set(source "${source}" PARENT_SCOPE)
endfunction()

embed_coloured(kDiffPatterns patterns.svg "</svg")
embed_coloured(kDiffShades svg.css "]]>")
embed(kFullScript ${BUNDLE_DIR}/full_page.js "</script|<!--")
embed(kLatencyBody ${SOURCE_DIR}/latency/page.html "</body")
embed(kLatencyStyle ${BUNDLE_DIR}/latency/page.css "</style")
embed(kMemoryBody ${SOURCE_DIR}/memory/page.html "</body")
embed(kMemoryStyle ${BUNDLE_DIR}/memory/page.css "</style")
embed(kPageBody ${SOURCE_DIR}/page.html "</body")
embed(kPageScript ${BUNDLE_DIR}/page.js "</script|<!--")
embed(kPageStyle ${BUNDLE_DIR}/page.css "</style")
embed(kSvgScript ${BUNDLE_DIR}/svg.js "]]>")
embed(kSvgStyle ${SOURCE_DIR}/svg.css "]]>")
file(WRITE ${BUNDLE_DIR}/assets.cc "${source}")

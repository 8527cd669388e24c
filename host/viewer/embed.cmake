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

embed(kDiffBody ${SOURCE_DIR}/diff/page.html "</body")
embed(kDiffScript ${BUNDLE_DIR}/diff/page.js "</script|<!--")
embed(kDiffShades ${SOURCE_DIR}/diff/shades.css "]]>")
embed(kDiffStyle ${BUNDLE_DIR}/diff/page.css "</style")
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

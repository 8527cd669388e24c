find_program(ESBUILD esbuild REQUIRED)

file(GLOB_RECURSE viewer_sources CONFIGURE_DEPENDS *.ts *.css *.html *.json *.svg)
set(bundle ${ESBUILD} --bundle --minify --target=es2020 --log-level=warning)
add_custom_command(
  OUTPUT assets.cc
  COMMAND ${bundle} page.ts page.css svg.ts latency/page.css memory/page.css
          --define:WITH_LATENCY=false --define:WITH_MEMORY=false --outdir=${CMAKE_CURRENT_BINARY_DIR}
  COMMAND ${bundle} page.ts --define:WITH_LATENCY=true --define:WITH_MEMORY=true
          --outfile=${CMAKE_CURRENT_BINARY_DIR}/full_page.js
  COMMAND ${CMAKE_COMMAND} -D SOURCE_DIR=${CMAKE_CURRENT_SOURCE_DIR}
          -D BUNDLE_DIR=${CMAKE_CURRENT_BINARY_DIR} -P embed.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${viewer_sources} embed.cmake
  COMMENT "Bundling the viewer"
  VERBATIM)

flame_directory(GENERATED ${CMAKE_CURRENT_BINARY_DIR}/assets.cc)

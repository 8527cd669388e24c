flame_directory(USES common::arch deps::mbedtls)

# kProtocolVersion follows what the two programs agree on, so nobody has to remember to raise it.
file(GLOB shared ${PROJECT_SOURCE_DIR}/proto/*.proto ../net/* ../probes/* ../wire/*)
list(FILTER shared INCLUDE REGEX "\.(proto|h|cc)$")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shared})
foreach(file IN LISTS shared)
  file(READ ${file} text)
  string(SHA256 digest "${digest}${text}")
endforeach()
string(SUBSTRING ${digest} 0 8 digest)
configure_file(version.h.in ${PROJECT_BINARY_DIR}/generated/common/base/version.h)

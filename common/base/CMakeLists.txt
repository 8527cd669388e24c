flame_directory(USES common::arch deps::mbedtls)

# Any change to a schema changes kProtocolVersion, so nobody has to remember to raise it.
file(GLOB schemas ${PROJECT_SOURCE_DIR}/proto/*.proto)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schemas})
foreach(schema IN LISTS schemas)
  file(READ ${schema} text)
  string(SHA256 schema_digest "${schema_digest}${text}")
endforeach()
string(SUBSTRING ${schema_digest} 0 8 schema_digest)
configure_file(version.h.in ${PROJECT_BINARY_DIR}/generated/common/base/version.h)

# cmake -D LIBRARY=... -D OUTPUT=... -P embed.cmake: writes the library as a C++ constant.
file(READ ${LIBRARY} digits HEX)
string(REGEX REPLACE ".." "\\\\x\\0" bytes ${digits})
file(SIZE ${LIBRARY} size)
file(SHA256 ${LIBRARY} digest)
string(SUBSTRING ${digest} 0 8 digest)
file(WRITE ${OUTPUT} "#include \"agent/record/preload/library_file.h\"
namespace flame::agent::preload {
const std::string_view kLibraryImage{\"${bytes}\", ${size}};
const std::string_view kLibraryDigest = \"${digest}\";
}
")

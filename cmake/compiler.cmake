# The language standard, the warnings, and the C++ runtime library.

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
                    $<IF:$<CXX_COMPILER_ID:GNU>,-Wshadow=local,-Wshadow>)
# In GCC these are heuristics, with false positives for std::optional and for temporary arguments.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-dangling-reference -Wno-dangling-pointer -Wno-maybe-uninitialized)
endif()

# clang builds the targets that need sanitizers, with the same standard library.
include(CheckSourceCompiles)
check_source_compiles(CXX "#include <version>
  static_assert(_GLIBCXX_RELEASE >= 16);
  int main() {}" JITCHECK_HAS_LIBSTDCXX_16)
if(NOT JITCHECK_HAS_LIBSTDCXX_16)
  unset(JITCHECK_HAS_LIBSTDCXX_16 CACHE)
  message(FATAL_ERROR "jitcheck needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} does not have its library")
endif()

# Sets `variable` to what the compiler prints for `option`.
function(query_compiler variable option)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS}")
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${flags} ${option} OUTPUT_VARIABLE output
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} ${output} PARENT_SCOPE)
endfunction()

# A GCC that is not the system's has a newer libstdc++ than the dynamic loader would find. Its
# directory may hold other libraries that must not replace Debian's, so the programs get a copy.
query_compiler(libstdcxx -print-file-name=libstdc++.so.6)
file(REAL_PATH ${libstdcxx} libstdcxx)
if(NOT libstdcxx MATCHES "^(/usr)?/lib(64|/${CMAKE_LIBRARY_ARCHITECTURE})?/[^/]+$")
  set(JITCHECK_PRIVATE_RUNTIME ${PROJECT_BINARY_DIR}/runtime)
  configure_file(${libstdcxx} ${JITCHECK_PRIVATE_RUNTIME}/libstdc++.so.6 COPYONLY)
  list(APPEND CMAKE_BUILD_RPATH ${JITCHECK_PRIVATE_RUNTIME})
endif()

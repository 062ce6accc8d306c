# Third-party libraries.

find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)

function(find_external_library name header)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  add_library(external::${name} INTERFACE IMPORTED)
  target_include_directories(external::${name} INTERFACE ${${name}_INCLUDE_DIR})
  target_link_libraries(external::${name} INTERFACE ${${name}_LIBRARY})
endfunction()
find_external_library(bpf bpf/libbpf.h)
find_external_library(dw elfutils/libdwfl.h)
find_external_library(elf gelf.h)
find_external_library(pcap pcap/pcap.h)
find_external_library(seccomp seccomp.h)
find_external_library(unicorn unicorn/unicorn.h)
find_external_library(z3 z3++.h)

# This LLVM's clang compiles the kernel's C at run time, and its compiler-rt supplies libFuzzer.
set(JITCHECK_LLVM 22 CACHE STRING "The major version of LLVM to prefer, unless LLVM_DIR is set")
find_package(LLVM CONFIG REQUIRED HINTS /usr/lib/llvm-${JITCHECK_LLVM})
if(LLVM_VERSION_MAJOR LESS 19)
  message(FATAL_ERROR "jitcheck needs LLVM 19 or later, and ${LLVM_DIR} has ${LLVM_PACKAGE_VERSION}")
endif()
add_library(llvm INTERFACE)
target_include_directories(llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_compile_definitions(llvm INTERFACE "JITCHECK_LLVM_DIRECTORY=\"${LLVM_TOOLS_BINARY_DIR}\"")
target_link_libraries(llvm INTERFACE LLVM)

find_library(LIBFUZZER NAMES clang_rt.fuzzer_no_main clang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR}
             PATHS ${LLVM_LIBRARY_DIR}/clang/${LLVM_VERSION_MAJOR}/lib
             PATH_SUFFIXES linux ${LLVM_HOST_TRIPLE} NO_DEFAULT_PATH REQUIRED)
string(REPLACE "_no_main" "" libfuzzer_with_main ${LIBFUZZER})
add_library(external::fuzzer INTERFACE IMPORTED)
target_link_libraries(external::fuzzer INTERFACE $<LINK_LIBRARY:WHOLE_ARCHIVE,${LIBFUZZER}>)
add_library(external::fuzzer_with_main INTERFACE IMPORTED)
target_link_libraries(external::fuzzer_with_main INTERFACE $<LINK_LIBRARY:WHOLE_ARCHIVE,${libfuzzer_with_main}>)

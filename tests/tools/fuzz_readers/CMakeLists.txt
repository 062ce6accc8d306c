# The readers of users' files, built by clang with libFuzzer, ASan and UBSan.
cmake_minimum_required(VERSION 4.4)
project(fuzz_readers LANGUAGES C CXX)

set(root ${PROJECT_SOURCE_DIR}/../../..)
include(${root}/cmake/compiler.cmake)
include(${root}/cmake/dependencies.cmake)

add_compile_options(-fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined -fuse-ld=lld)
include_directories(${root})
link_libraries(llvm external::bpf external::elf external::seccomp nlohmann_json::nlohmann_json)

add_executable(fuzz_readers main.cpp ${root}/solver/rule_files/rule_file.cpp)

function(add_sanitized_sources name)
  list(TRANSFORM ARGN PREPEND ${root}/)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  list(FILTER sources EXCLUDE REGEX "/packet\\.cpp$")
  add_library(${name} OBJECT ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(fuzz_readers PRIVATE ${name})
endfunction()
add_sanitized_sources(support support/*.cpp)
add_sanitized_sources(bpf bpf/isa/*.cpp bpf/case/*.cpp bpf/reference/*.cpp)
add_sanitized_sources(import bpf/import/*.cpp)
add_sanitized_sources(journal reports/journal/framing.cpp reports/journal/records.cpp
                      reports/journal/history.cpp reports/model/coverage.cpp)

find_package(GTest REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
include(ExternalProject)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^tools/")
add_executable(jitcheck_tests ${sources})
# The tests' own code is not where their time goes, and optimizing it would triple their build.
target_compile_options(jitcheck_tests PRIVATE $<$<CONFIG:Release>:-Og>)
# Each assertion of GoogleTest ends in an else.
target_compile_options(jitcheck_tests PRIVATE -Wno-dangling-else)
# A unity build has two units, one for each core.
set_target_properties(jitcheck_tests PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  set(group libraries)
  if(source MATCHES "^(cli|kernel/guest|harness|probe|scripts)/")
    set(group commands)
  endif()
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
target_link_libraries(jitcheck_tests PRIVATE
  cli external::fuzzer nlohmann_json::nlohmann_json GTest::gtest_main ${RAPIDCHECK_LIBRARY})
target_compile_definitions(jitcheck_tests PRIVATE
  "JITCHECK_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"" "JITCHECK_PROGRAM=\"$<TARGET_FILE:jitcheck>\"")
add_dependencies(jitcheck_tests jitcheck jitcheck-fuzzer jitcheck-conformance-plugin manual without_landlock)
gtest_discover_tests(jitcheck_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                     PROPERTIES TIMEOUT 3600)

add_executable(tidy_glue tools/tidy_glue.cpp)
target_link_libraries(tidy_glue PRIVATE kernel_hosted)

add_executable(without_landlock tools/without_landlock.cpp)
target_link_libraries(without_landlock PRIVATE external::seccomp)

# GCC has no -fsanitize=fuzzer, so clang builds this target, as a project of its own.
query_compiler(libgcc -print-libgcc-file-name)
cmake_path(GET libgcc PARENT_PATH gcc_directory)
ExternalProject_Add(fuzz_readers
  SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/tools/fuzz_readers
  CMAKE_ARGS -DCMAKE_C_COMPILER=${LLVM_TOOLS_BINARY_DIR}/clang
             -DCMAKE_CXX_COMPILER=${LLVM_TOOLS_BINARY_DIR}/clang++
             -DCMAKE_CXX_FLAGS=--gcc-install-dir=${gcc_directory} -DLLVM_DIR=${LLVM_DIR}
             -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=${CMAKE_CURRENT_BINARY_DIR}/sanitized
  CMAKE_CACHE_ARGS -DCMAKE_PREFIX_PATH:STRING=${CMAKE_PREFIX_PATH}
  INSTALL_COMMAND "" BUILD_ALWAYS ON)

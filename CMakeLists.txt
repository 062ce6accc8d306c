cmake_minimum_required(VERSION 4.4)
# CMake would prefer `c++`, which may be an older GCC than `g++`.
if(NOT DEFINED ENV{CXX})
  find_program(CMAKE_CXX_COMPILER NAMES g++-16 g++)
endif()
project(jitcheck VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "checks the arm64 BPF JIT of a Linux source tree")

option(JITCHECK_TESTS "Build the tests and benchmarks" OFF)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/libraries.cmake)

# docs/architecture.md describes each library.
add_jitcheck_library(support PRIVATE llvm external::seccomp)
add_jitcheck_library(arm64 PUBLIC support PRIVATE llvm)
add_jitcheck_library(bpf/isa PUBLIC support)
add_jitcheck_library(bpf/case PUBLIC bpf_isa)
add_jitcheck_library(bpf/reference PUBLIC bpf_case)
add_jitcheck_library(bpf/loader PUBLIC bpf_reference PRIVATE external::bpf)
add_jitcheck_library(bpf/import PUBLIC bpf_reference
                     PRIVATE llvm external::bpf external::elf external::pcap nlohmann_json::nlohmann_json)
add_jitcheck_library(reports/model PUBLIC support)
add_jitcheck_library(reports/journal PUBLIC arm64 reports_model)
add_jitcheck_library(reports/render PUBLIC reports_model PRIVATE nlohmann_json::nlohmann_json)
add_jitcheck_library(generators PUBLIC bpf_reference)
add_jitcheck_library(kernel/source PUBLIC support)
add_jitcheck_library(kernel/hosted PUBLIC bpf_loader kernel_source reports_model
                     PRIVATE llvm ${CMAKE_DL_LIBS})
add_jitcheck_library(kernel/guest PUBLIC bpf_loader kernel_source)
add_jitcheck_library(emulator PUBLIC arm64 kernel_hosted PRIVATE external::unicorn)
add_jitcheck_library(probe PUBLIC kernel_hosted
                     PRIVATE external::dw external::elf nlohmann_json::nlohmann_json)
add_jitcheck_library(oracle/violations PUBLIC emulator)
add_jitcheck_library(oracle/attachments PUBLIC oracle_violations)
add_jitcheck_library(oracle/execute PUBLIC oracle_attachments)
add_jitcheck_library(oracle/compare PUBLIC oracle_execute)
add_jitcheck_library(solver PUBLIC oracle_compare PRIVATE llvm external::z3 nlohmann_json::nlohmann_json)
add_jitcheck_library(triage/blame PUBLIC oracle_compare)
add_jitcheck_library(triage/minimize PUBLIC bpf_reference)
add_jitcheck_library(triage/reproduce PUBLIC kernel_guest triage_blame)
add_jitcheck_library(triage PUBLIC generators reports_journal reports_render triage_blame triage_minimize)
add_jitcheck_library(fuzz PUBLIC triage)
add_jitcheck_library(check/change PUBLIC oracle_compare PRIVATE llvm)
add_jitcheck_library(check PUBLIC bpf_import check_change fuzz kernel_guest solver)
add_jitcheck_library(cli PUBLIC check probe triage_reproduce PRIVATE CLI11::CLI11)

# libpcap and the kernel's UAPI both define struct bpf_insn.
set_source_files_properties(bpf/import/packet.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

embed_files(kernel/hosted glue)
embed_files(kernel/hosted kernel_glue)
embed_files(kernel/hosted suite)
embed_files(kernel/guest init)
embed_files(reports/render page)
embed_templates(bpf/loader)
embed_templates(kernel/guest)
embed_templates(triage/reproduce)
include(kernel/hosted/ir_code_digest.cmake)

# A hosted JIT is a shared object that calls back into the program that has loaded it.
target_link_options(kernel_hosted INTERFACE "LINKER:--undefined=jitcheck_host_unsupported"
                    "LINKER:--export-dynamic-symbol=jitcheck_host_*")
target_compile_definitions(reports_model PUBLIC "JITCHECK_VERSION=\"${PROJECT_VERSION}\"")
file(RELATIVE_PATH data_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/jitcheck)
target_compile_definitions(check PRIVATE "JITCHECK_DATA_FROM_PROGRAM=\"${data_from_program}\"")
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/corpus ${PROJECT_BINARY_DIR}/jitcheck-data SYMBOLIC)

add_executable(jitcheck cli/main.cpp)
target_link_libraries(jitcheck PRIVATE cli external::fuzzer)

add_executable(jitcheck-conformance-plugin cli/plugin/main.cpp)
target_link_libraries(jitcheck-conformance-plugin PRIVATE cli external::fuzzer)

set(JITCHECK_FUZZING_ENGINE "" CACHE STRING "What jitcheck-fuzzer links instead of LLVM's libFuzzer")
add_executable(jitcheck-fuzzer cli/fuzzer/main.cpp)
target_link_libraries(jitcheck-fuzzer PRIVATE cli
  $<IF:$<BOOL:${JITCHECK_FUZZING_ENGINE}>,${JITCHECK_FUZZING_ENGINE},external::fuzzer_with_main>)

include(packaging/install.cmake)

if(JITCHECK_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()

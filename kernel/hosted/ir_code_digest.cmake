# What is cached depends on the code that made it.
file(GLOB makers CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/ir/* ${CMAKE_CURRENT_LIST_DIR}/site_table.* ${CMAKE_CURRENT_LIST_DIR}/coverage.*
     ${CMAKE_CURRENT_LIST_DIR}/address_map.hpp ${PROJECT_SOURCE_DIR}/bpf/case/environment.hpp
     ${PROJECT_SOURCE_DIR}/bpf/isa/function_ids.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${makers})
set(digests "")
foreach(path IN LISTS makers)
  file(SHA256 ${path} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 digest "${digests}")
file(CONFIGURE OUTPUT generated/ir_code_digest.inc CONTENT "\"@digest@\"" @ONLY)

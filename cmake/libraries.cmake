# Functions that define the project's own libraries.

# add_jitcheck_library(DIRECTORY [PUBLIC targets...] [PRIVATE targets...])
#
# Builds the sources below DIRECTORY, except main.cpp and those of an earlier library. The target's
# name is DIRECTORY with underscores for slashes.
function(add_jitcheck_library directory)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "PUBLIC;PRIVATE")
  string(REPLACE "/" "_" target ${directory})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${directory}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  get_property(assigned_sources GLOBAL PROPERTY JITCHECK_ASSIGNED_SOURCES)
  list(REMOVE_ITEM sources ${assigned_sources})
  set_property(GLOBAL APPEND PROPERTY JITCHECK_ASSIGNED_SOURCES ${sources})
  add_library(${target} STATIC ${sources})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR} PRIVATE ${PROJECT_BINARY_DIR}/generated)
  target_link_libraries(${target} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# Writes NAME_files.inc, with the name and text of each file in DIRECTORY/NAME. The program needs
# those files at run time.
function(embed_files directory name)
  file(GLOB paths CONFIGURE_DEPENDS ${directory}/${name}/[a-z]*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  set(entries "")
  foreach(path IN LISTS paths)
    cmake_path(GET path FILENAME file_name)
    file(READ ${path} text)
    string(APPEND entries "{\"${file_name}\", R\"c(${text})c\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT generated/${name}_files.inc CONTENT "@entries@" @ONLY)
endfunction()

# Writes TARGET_templates.hpp, with a constant for each C fragment in DIRECTORY/templates: kFooBar
# holds the text of foo_bar.c.
function(embed_templates directory)
  file(GLOB paths CONFIGURE_DEPENDS ${directory}/templates/*.c)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  set(header "#pragma once\n")
  foreach(path IN LISTS paths)
    cmake_path(GET path STEM stem)
    string(REPLACE "_" ";" words ${stem})
    set(constant k)
    foreach(word IN LISTS words)
      string(SUBSTRING ${word} 0 1 initial)
      string(SUBSTRING ${word} 1 -1 rest)
      string(TOUPPER ${initial} initial)
      string(APPEND constant ${initial}${rest})
    endforeach()
    file(READ ${path} text)
    string(APPEND header "inline constexpr const char* ${constant} = R\"c(${text})c\";\n")
  endforeach()
  string(REPLACE "/" "_" target ${directory})
  file(CONFIGURE OUTPUT generated/${target}_templates.hpp CONTENT "@header@" @ONLY)
endfunction()

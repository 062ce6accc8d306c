# What `cmake --install` and `cpack` put in place.

set(programs jitcheck jitcheck-fuzzer jitcheck-conformance-plugin)

# Libraries from a prefix of the user's must still be found once the build directory is gone.
if(CMAKE_PREFIX_PATH OR DEFINED ENV{CMAKE_PREFIX_PATH})
  set_target_properties(${programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

if(JITCHECK_PRIVATE_RUNTIME)
  set(runtime_directory ${CMAKE_INSTALL_LIBDIR}/jitcheck)
  file(RELATIVE_PATH runtime_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/jitcheck)
  set_property(TARGET ${programs} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${runtime_from_program}")
  install(PROGRAMS ${JITCHECK_PRIVATE_RUNTIME}/libstdc++.so.6 DESTINATION ${runtime_directory})
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${JITCHECK_PRIVATE_RUNTIME})
endif()

add_custom_command(OUTPUT jitcheck.1.gz
  COMMAND ${CMAKE_CURRENT_LIST_DIR}/manual.sh $<TARGET_FILE:jitcheck> jitcheck.1.gz
  DEPENDS jitcheck ${CMAKE_CURRENT_LIST_DIR}/manual.sh VERBATIM)
add_custom_target(manual ALL DEPENDS jitcheck.1.gz)

install(TARGETS ${programs})
install(DIRECTORY corpus/ DESTINATION ${CMAKE_INSTALL_DATADIR}/jitcheck)
install(FILES ${PROJECT_BINARY_DIR}/jitcheck.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES packaging/completion.bash RENAME jitcheck
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The jitcheck project")
set(CPACK_PACKAGE_DESCRIPTION "It compiles the tree's own JIT for the host, fuzzes it in an emulator
against a reference interpreter, and proves its encodings with Z3.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These build a kernel tree's JIT at run time.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "clang-${LLVM_VERSION_MAJOR}, lld-${LLVM_VERSION_MAJOR}, llvm-${LLVM_VERSION_MAJOR}, libc6-dev, make, flex, bison, bc, perl, patch, git, xz-utils, pahole")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "linux-source-6.12")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "linux-source-6.1, qemu-system-arm, clang-19, lld-19, llvm-19, bash-completion")
include(CPack)

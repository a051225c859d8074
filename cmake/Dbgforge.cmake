# Installs PDBs for Windows programs that GCC or clang built with DWARF. It needs CMake 3.21.
#
#   dbgforge_install_pdbs(TARGETS target... [DESTINATION bin] [COMPONENT name] [KEEP_DWARF] [OPTIONS option...])
#
# Call it after install(TARGETS), with the same DESTINATION and COMPONENT. It replaces each installed image by one that
# names its PDB, and puts the PDB beside it. The DWARF moves to IMAGE.debug, where gdb finds it, or with KEEP_DWARF
# stays in the image. OPTIONS go to `dbgforge pdb`. The build tree does not change.
#
# With Microsoft's ABI it installs the linker's PDB, and for other systems than Windows it does nothing.
# The cache variable DBGFORGE_EXECUTABLE names the program, if it is not on the path.

include_guard(GLOBAL)
cmake_policy(VERSION 3.21)

function(dbgforge_install_pdbs)
  cmake_parse_arguments(PARSE_ARGV 0 arg "KEEP_DWARF" "DESTINATION;COMPONENT" "TARGETS;OPTIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR NOT arg_TARGETS)
    message(FATAL_ERROR "dbgforge_install_pdbs needs TARGETS, and does not take: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT WIN32)
    return()
  endif()
  if(NOT DEFINED arg_DESTINATION)
    set(arg_DESTINATION bin)
  endif()
  set(component "")
  if(DEFINED arg_COMPONENT)
    set(component COMPONENT "${arg_COMPONENT}")
  endif()

  if(MSVC OR CMAKE_C_SIMULATE_ID STREQUAL "MSVC" OR CMAKE_CXX_SIMULATE_ID STREQUAL "MSVC")
    foreach(target IN LISTS arg_TARGETS)
      install(FILES "$<TARGET_PDB_FILE:${target}>" DESTINATION "${arg_DESTINATION}" ${component} OPTIONAL)
    endforeach()
    return()
  endif()

  find_program(DBGFORGE_EXECUTABLE dbgforge NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  set(options "")
  foreach(option IN LISTS arg_OPTIONS)
    string(APPEND options " [==[${option}]==]")
  endforeach()

  # The input is the build tree's image, since `cmake --install --strip` has already stripped the installed one.
  set(script [=====[
    set(dbgforge_image [==[@arg_DESTINATION@/$<TARGET_FILE_NAME:@target@>]==])
    if(NOT IS_ABSOLUTE "${dbgforge_image}")
      get_filename_component(dbgforge_image "${CMAKE_INSTALL_PREFIX}/${dbgforge_image}" ABSOLUTE)
    endif()
    cmake_path(REPLACE_EXTENSION dbgforge_image LAST_ONLY .pdb OUTPUT_VARIABLE dbgforge_pdb)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${dbgforge_pdb}")
    set(dbgforge_staged "${dbgforge_image}")
    if(NOT "$ENV{DESTDIR}" STREQUAL "")
      string(REGEX REPLACE "^[A-Za-z]:" "" dbgforge_staged "${dbgforge_staged}")
      set(dbgforge_staged "$ENV{DESTDIR}${dbgforge_staged}")
    endif()
    set(dbgforge_strip "")
    if("@arg_KEEP_DWARF@" MATCHES "^FALSE$")
      set(dbgforge_strip --strip --debug-out "${dbgforge_staged}.debug")
      list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${dbgforge_image}.debug")
    endif()
    message(STATUS "Installing the PDB of ${dbgforge_staged}")
    execute_process(
      COMMAND [==[@DBGFORGE_EXECUTABLE@]==] pdb [==[$<TARGET_FILE:@target@>]==] --quiet --strict
        --image-out "${dbgforge_staged}" ${dbgforge_strip} @options@
      COMMAND_ERROR_IS_FATAL ANY)
  ]=====])
  # install(CODE) expands generator expressions only if the caller's policies allow it, so each script is a file.
  get_property(has_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  foreach(target IN LISTS arg_TARGETS)
    string(CONFIGURE "${script}" code @ONLY)
    string(MD5 hash "${code}")
    set(stem "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/dbgforge-${hash}")
    if(has_configurations)
      file(GENERATE OUTPUT "${stem}-$<LOWER_CASE:$<CONFIG>>.cmake" CONTENT "${code}")
      set(choice "string(TOLOWER \"-\${CMAKE_INSTALL_CONFIG_NAME}\" dbgforge_suffix)")
    else()
      file(GENERATE OUTPUT "${stem}.cmake" CONTENT "${code}")
      set(choice "set(dbgforge_suffix \"\")")
    endif()
    install(CODE "${choice}\n  include(\"${stem}\${dbgforge_suffix}.cmake\")" ${component})
  endforeach()
endfunction()

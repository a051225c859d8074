cmake_minimum_required(VERSION 3.21)
project(app C)

add_executable(app app.c crash_handler.c)
target_link_libraries(app dbghelp)
add_library(plugin SHARED plugin.c)

list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_SOURCE_DIR}/../../cmake")
include(Dbgforge)
install(TARGETS app plugin RUNTIME DESTINATION bin)
dbgforge_install_pdbs(TARGETS app plugin DESTINATION bin)

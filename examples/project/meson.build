project('app', 'c', default_options: ['buildtype=debugoptimized'])

dbghelp = meson.get_compiler('c').find_library('dbghelp')
app = executable('app', 'app.c', 'crash_handler.c', dependencies: dbghelp)
subdir('shipped')

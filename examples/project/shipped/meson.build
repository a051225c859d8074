custom_target(
  input: app,
  output: ['app.exe', 'app.pdb', 'app.exe.debug'],
  command: [
    find_program('dbgforge', native: true), 'pdb', '@INPUT@', '--quiet', '--strict', '--strip',
    '--image-out', '@OUTPUT0@', '--output', '@OUTPUT1@', '--debug-out', '@OUTPUT2@',
  ],
  install: true,
  install_dir: get_option('bindir'),
)

# A workflow for GitHub Actions, to copy into .github/workflows. It has never run; actionlint accepts it.
name: Symbols
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install -y gcc-mingw-w64-x86-64
      - name: Install dbgforge
        run: cargo install --locked --git "$DBGFORGE_GIT" dbgforge
        env:
          DBGFORGE_GIT: ${{ vars.DBGFORGE_GIT }}
      - name: Build
        run: mkdir dist && x86_64-w64-mingw32-gcc -g -O2 app.c -o dist/app.exe
      - name: Convert
        run: dbgforge pdb dist --strict --strip --debug-out symbols/dwarf --store symbols/store
      - uses: actions/upload-artifact@v4
        with:
          name: symbols
          path: symbols

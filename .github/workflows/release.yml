# This workflow has never run. The tests check it with actionlint.
# A tag makes a draft of a release. Publishing it, the crate and the wheels is left to a maintainer.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  build:
    strategy:
      matrix:
        include:
          # The oldest runners, since a binary needs the C library that it was linked with.
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
          - { os: macos-latest, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --locked --release --target "$TARGET"
      - name: Convert the sample, and pack the command
        run: |
          name="dbgforge-$GITHUB_REF_NAME-$TARGET"
          mkdir "$name" dist
          if [ "$RUNNER_OS" = Windows ]; then program=dbgforge.exe; else program=dbgforge; fi
          cp -R "target/$TARGET/release/$program" README.md CHANGELOG.md LICENSE-* cmake docs examples "$name"
          "$name/$program" pdb examples/hello.exe --verify --image-out target/hello.exe
          "$name/$program" man "$name/man"
          if [ "$RUNNER_OS" = Windows ]; then 7z a "dist/$name.zip" "$name"; else tar -czf "dist/$name.tar.gz" "$name"; fi
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --locked --release --strip --out dist --target-dir target/wheel
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  sources:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: cargo package --locked --package dbgforge && mkdir dist && cp target/package/*.crate dist
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: sources
          path: dist

  draft:
    needs: [build, sources]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: cd dist && sha256sum -- * > ../SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" --notes "CHANGELOG.md has the changes." dist/* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}

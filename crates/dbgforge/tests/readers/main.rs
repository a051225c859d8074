//! Tests whose judges are other people's readers: WinDbg's engine, DIA and LLVM's tools.
//! `cargo xtask test` installs those, and the compilers, and runs this.

mod agreement;
mod arm64;
mod breakpad;
mod build_systems;
mod corpus;
mod crash;
mod distributed;
mod every_type;
mod everyday;
mod faults;
mod frames;
mod generators;
mod gpu;
mod images;
mod limits;
mod manual;
mod msvc;
#[path = "../support/mutation.rs"]
mod mutation;
mod nothing_lost;
mod objects;
mod optimized;
mod packages;
mod page;
mod reading;
mod rules;
mod safe_defaults;
mod sessions;
mod shipping;
mod source_files;
mod stacks;
mod support;
mod symbol_places;
mod to_dwarf;
mod trees;
mod unread;
mod view;
mod windows_host;
mod wrong_values;

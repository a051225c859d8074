//! A front end that writes LLVM IR as text: `cargo run --example llvm -- windows|linux > shapes.ll`.
//!
//! ```text
//! 1  fn area(box: Box) -> f64 = box.sides * box.length
//! 2
//! 3  fn main() -> i32 {
//! 4      let box = Box { sides: 4, length: 2.5 }
//! 5      let total = area(box)
//! 6      return 0
//! 7  }
//! ```

use dbgforge::codegen::llvm::{Options, Writer};
use dbgforge::codegen::*;

fn main() -> dbgforge::Result<()> {
    let is_windows = std::env::args().any(|word| word == "windows");
    let (platform, triple, format) = match is_windows {
        true => (Platform::Windows, "x86_64-w64-windows-gnu", DebugFormat::CodeView),
        false => (Platform::SystemV, "x86_64-unknown-linux-gnu", DebugFormat::Dwarf5),
    };
    let mut builder = Builder::new(Architecture::X64, platform, Mode::Full);
    builder.unit("shapes.toy", "/src", "toy 1.0", Language::C);
    let file = builder.file("shapes.toy", None);
    let at = |line| SourceLine { file, line, column: 5 };
    let [short, int] = [("i16", 2), ("i32", 4)].map(|(name, size)| builder.primitive(name, Encoding::Signed, size));
    let float = builder.primitive("f64", Encoding::Float, 8);
    let shape = builder.structure("Box", &[Member::field("sides", short), Member::field("length", float)]);
    let [of_area, of_main] = [builder.signature(float, &[shape]), builder.signature(int, &[])];
    let [area, main] = [builder.subprogram("area", of_area, at(1)), builder.subprogram("main", of_main, at(3))];

    let mut options = Options::default();
    options.format = format;
    let mut writer = Writer::new(&options);
    println!("target triple = \"{triple}\"\ndeclare void @stop()");
    println!("@count = global i32 -7{}", writer.global("count", "", int, at(2), true));
    let (body, attachment) = writer.begin_function(main);
    println!("define i32 @main() uwtable{attachment} {{\n%box = alloca {{ i16, double }}\n%total = alloca double");
    for (name, ty, line) in [("box", shape, 4), ("total", float, 5)] {
        let variable = writer.local(body, name, ty, at(line));
        print!("{}", writer.declare(variable, &format!("ptr %{name}")));
    }
    writer.set_location(body, at(4));
    println!("store {{ i16, double }} {{ i16 4, double 2.5 }}, ptr %box{}", writer.attachment());

    let call = writer.inlined(body, area, at(5));
    let parameter = writer.parameter(call, "box", shape, at(1), 1);
    print!("{}", writer.declare(parameter, "ptr %box"));
    writer.set_location(call, at(1));
    println!("call void @stop(){}", writer.call_attachment());
    println!("store double 10.0, ptr %total{}", writer.attachment());

    writer.set_location(body, at(6));
    println!("call void @stop(){}", writer.call_attachment());
    println!("ret i32 0{}\n}}", writer.attachment());
    print!("{}", writer.text(&builder)?);
    Ok(())
}

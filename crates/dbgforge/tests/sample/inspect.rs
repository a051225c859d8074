//! The sample program as data, from its DWARF and from its PDB.

use dbgforge::inspect::{Address, FrameBase, Location, ScopeKind, TypeKind};
use dbgforge::{DebugInfo, LookupOptions, PdbOptions, write_pdb};

use crate::{Folder, sample};

#[test]
fn both_formats_give_the_same_data() {
    let folder = Folder::with(&sample());
    let dwarf = DebugInfo::open(folder.path("app.exe"), &Default::default()).unwrap();
    let mut options = PdbOptions::default();
    options.strip = true;
    options.image_out = Some(folder.path("stripped.exe"));
    let outcome = write_pdb(folder.path("app.exe"), &options).unwrap();
    let pdb = DebugInfo::open(folder.path("stripped.exe"), &Default::default()).unwrap();
    assert_eq!((dwarf.debug_id(), pdb.debug_id().as_deref()), (None, Some(outcome.key())));
    assert!(pdb.code_id().unwrap().starts_with("00000000"));
    for info in [&dwarf, &pdb] {
        let register = |name| info.architecture().register_named(name).unwrap();
        let units: Vec<_> = info.units().map(Result::unwrap).collect();
        let greet = units.iter().flat_map(|unit| unit.functions()).find(|it| it.name() == "greet").unwrap();
        assert_eq!(Some(greet.entry()), info.address_of("greet"));
        assert_eq!(greet.ty().to_string(), "int(const greeting*)");
        let (_, first_line) = greet.lines().next().unwrap();
        assert_eq!((first_line.file, first_line.line), ("examples/hello.c", 23));
        let calls = greet.scopes().filter_map(|scope| match scope.kind() {
            ScopeKind::Inlined { callee, call, .. } => Some((callee, call.unwrap().line)),
            _ => None,
        });
        assert_eq!(Vec::from_iter(calls), [("print", 27)]);

        let parameter = greet.scopes().next().unwrap().variables().next().unwrap();
        let (code, location) = parameter.locations().next().unwrap();
        assert_eq!((parameter.name(), parameter.is_parameter()), ("greeting", true));
        assert_eq!((code.start, location), (greet.entry(), Location::Register(register("rcx"))));
        let mut with_variables = LookupOptions::default();
        with_variables.variables = true;
        let found = info.lookup(&[greet.entry()], &with_variables);
        let variable = &found.stacks().next().unwrap()[0].variables()[0];
        assert_eq!(variable.location_data(), Some(&Location::Register(register("rcx"))));

        let TypeKind::Pointer(_, target) = info.type_with_id(variable.type_id()).unwrap().kind() else { panic!() };
        let TypeKind::Aggregate(greeting) = target.bare().kind() else { panic!() };
        let fields = Vec::from_iter(greeting.fields.iter().map(|it| (it.name, it.bit_offset, it.bit_size)));
        assert_eq!(
            fields,
            [("text", 0, None), ("length", 64, Some(12)), ("repeats", 76, Some(4)), ("next", 128, None)]
        );
        assert_eq!((target.bare().name(), target.size()), (Some("greeting"), Some(24)));

        let first = units.iter().flat_map(|unit| unit.globals()).find(|it| it.name == "first").unwrap();
        assert_eq!(first.location, Location::Memory(Address::Static(info.address_of("first").unwrap())));
        let rules = info.frame_rules(greet.code().next().unwrap());
        assert_eq!((rules[0].base, rules[0].saved.len()), (FrameBase::Offset(register("rsp"), 8), 0));
        assert_eq!(rules[1].base, FrameBase::Offset(register("rsp"), 16));
        assert_eq!(rules[1].saved[0].1, Address::Frame(-16));
        assert_eq!(info.frame_rules(0..u64::MAX)[0], rules[0]);
    }
}

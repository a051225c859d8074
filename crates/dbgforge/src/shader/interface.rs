//! What each stage gets and gives: the function's arguments, inputs, built-ins and exports.

use std::collections::BTreeMap;
use std::ops::Range;

use rspirv::spirv::{BuiltIn, Decoration};

use super::arithmetic::{extract_bits, from_quad};
use super::code::{Kind, Scalar, float, int, list};
use super::lower::Lowering;
use super::module::{Result, Subject, unsupported};
use super::types::Shape;
use super::{Family, Stage};

/// The targets of exports. Colours start at 0.
const DEPTH: u32 = 8;
const NOTHING: u32 = 9;
const POSITIONS: u32 = 12;
const ATTRIBUTES: u32 = 32;
/// The rasteriser is to put `gl_PointCoord` behind all the user's attributes.
const POINT_COORDINATE: u32 = 31;
/// Before it come the primitive's number, layer and viewport.
const OF_PRIMITIVE: u32 = 30;

/// Where one scalar of an input or output is.
#[derive(Clone, Copy, Default)]
struct Port {
    built_in: Option<BuiltIn>,
    location: u32,
    /// In a built-in, the scalar's index.
    component: u32,
    is_flat: bool,
    is_linear: bool,
    sampling: Option<&'static str>,
}

/// A scalar of an output that some store reaches.
#[derive(Clone)]
struct Written {
    slot: String,
    offset: Scalar,
    kind: Kind,
}

pub struct Interface {
    pub stage: Stage,
    pub group: [u32; 3],
    /// By target and component.
    exports: BTreeMap<u32, [Option<Written>; 4]>,
}

impl Interface {
    pub fn new(stage: Stage) -> Self {
        Self { stage, group: [1; 3], exports: BTreeMap::new() }
    }
}

impl Lowering<'_> {
    pub fn symbol(&self, name: &str) -> String {
        let name = String::from_iter(name.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }));
        if self.family == Family::Host { format!("shader_{name}") } else { name }
    }

    pub fn heading(&self, name: &str) -> String {
        if self.family == Family::Host {
            return format!(
                "declare void @workgroup_barrier()\ndefine void @\"{name}\"(ptr %descriptors, ptr %push, ptr %ids)"
            );
        }
        let size = self.interface.group.iter().product::<u32>();
        // The hardware decides the order of the arguments in vector registers.
        let (convention, arguments) = match self.interface.stage {
            Stage::Vertex if self.family == Family::Rdna4 => (
                "gs",
                "ptr addrspace(4) inreg %vertices, ptr addrspace(4) inreg %draw, <4 x i32> inreg %ring, <3 x i32> %primitive, i32 %vertex, i32 %instance",
            ),
            Stage::Vertex if self.family == Family::Rdna3 => (
                "gs",
                "ptr addrspace(4) inreg %vertices, ptr addrspace(4) inreg %draw, <4 x i32> inreg %ring, <5 x i32> %primitive, i32 %vertex, <2 x i32> %unused, i32 %instance",
            ),
            Stage::Vertex => (
                "vs",
                "ptr addrspace(4) inreg %vertices, ptr addrspace(4) inreg %draw, i32 %vertex, <2 x i32> %unused, i32 %instance",
            ),
            Stage::Fragment => (
                "ps",
                "ptr addrspace(4) inreg %draw, i32 inreg %primitive, <2 x float> %sample, <2 x float> %centre, <2 x float> %centroid, <3 x float> %pull, \
                 <2 x float> %linear_sample, <2 x float> %linear_centre, <2 x float> %linear_centroid, float %stipple, \
                 float %position0, float %position1, float %position2, float %position3, i32 %front, i32 %ancillary, i32 %coverage",
            ),
            Stage::Compute => ("cs", "<3 x i32> inreg %groups, <3 x i32> inreg %group, <3 x i32> %local"),
        };
        let group = if convention == "cs" {
            format!(" \"amdgpu-flat-work-group-size\"=\"{size},{size}\"")
        } else {
            String::new()
        };
        format!(
            "define amdgpu_{convention} void @\"{name}\"(ptr addrspace(4) inreg %descriptors, ptr addrspace(4) inreg %push, {arguments}) \
             nounwind \"denormal-fp-math-f32\"=\"preserve-sign\"{group}"
        )
    }

    fn ports(&self, variable: u32) -> Result<Vec<(Port, Kind)>> {
        let ty = self.types.pointee(self.type_of(variable)?)?;
        let mut ports = Vec::new();
        self.add_ports((variable, None), ty, &mut Port::default(), &mut ports)?;
        let kinds = self.types.kinds(ty)?;
        if kinds.iter().any(|kind| kind.size() == 8) {
            return unsupported("an input or output of 64 bits");
        }
        Ok(ports.into_iter().zip(kinds).collect())
    }

    /// `next` gives what the subject inherits, and gets the location behind it.
    fn add_ports(&self, subject: Subject, ty: u32, next: &mut Port, ports: &mut Vec<Port>) -> Result<()> {
        let get = |which| self.module.decoration(subject, which);
        let has = |which| self.module.has(subject, which);
        if let Some(which) = [Decoration::PerVertexKHR, Decoration::Index]
            .into_iter()
            .find(|&it| get(it) > Some(0) || (it != Decoration::Index && has(it)))
        {
            return unsupported(format_args!("the decoration {which:?}"));
        }
        let sampling =
            [(Decoration::Sample, "sample"), (Decoration::Centroid, "centroid")].into_iter().find(|it| has(it.0));
        let mut port = Port {
            built_in: get(Decoration::BuiltIn)
                .map(|it| BuiltIn::from_u32(it).ok_or("a built-in is unknown"))
                .transpose()?,
            location: get(Decoration::Location).unwrap_or(next.location),
            component: get(Decoration::Component).unwrap_or(next.component),
            is_flat: next.is_flat || has(Decoration::Flat),
            is_linear: next.is_linear || has(Decoration::NoPerspective),
            sampling: sampling.map(|it| it.1).or(next.sampling),
        };
        let shape = self.types.shape(ty)?;
        let width = self.types.width(ty)?;
        if port.built_in.is_some() || matches!(shape, Shape::Vector(..)) || width.is_none() {
            let components = (0..self.types.get(ty)?.scalars).map(|index| port.component.saturating_add(index));
            ports.extend(components.map(|component| Port { component, ..port }));
            port.location = port.location.saturating_add(1);
        } else {
            for index in 0..width.unwrap_or(0) {
                self.add_ports((ty, Some(index)), self.types.part(ty, index)?.0, &mut port, ports)?;
            }
        }
        next.location = port.location;
        Ok(())
    }

    /// Those of a variable's scalars. They are read where they are used, so that the code has that line.
    pub fn inputs(&self, variable: u32, scalars: Range<u32>) -> Result<Vec<Scalar>> {
        let ports = self.ports(variable)?;
        let ports = ports.get(scalars.start as usize..scalars.end as usize).ok_or("an index lies outside an input")?;
        let read = |&(port, kind): &(Port, Kind)| {
            let value = match (port.built_in, self.interface.stage) {
                (Some(built_in), _) => self.built_in(built_in, port.component)?,
                _ if port.location >= OF_PRIMITIVE || port.component > 3 => {
                    return unsupported("a location past 29");
                }
                (_, Stage::Vertex) => {
                    let buffer = self.load_fixed("<4 x i32>", "vertices", int(16 * port.location));
                    let arguments = format!("{buffer}, i32 %vertex, i32 0, i32 0, i32 0");
                    self.code.call_four("amdgcn.struct.buffer.load.format", arguments)[port.component as usize]
                }
                (_, Stage::Fragment) => self.interpolate(port),
                (_, Stage::Compute) => return Err("a compute shader has an input that is no built-in".into()),
            };
            Ok(self.code.narrowed(value, kind))
        };
        ports.iter().map(read).collect()
    }

    fn interpolate(&self, port: Port) -> Scalar {
        let code = &self.code;
        let attribute = format!("i32 {}, i32 {}, i32 %primitive", port.component, port.location);
        let call = |name: &str, arguments: String| code.call(Kind::Float, &format!("amdgcn.{name}"), arguments);
        let weights = format!(
            "<2 x float> %{}{}",
            if port.is_linear { "linear_" } else { "" },
            port.sampling.unwrap_or("centre")
        );
        // It needs whole quads, which cost nothing at the start.
        let corners = || code.at_start(0, || call("lds.param.load", attribute.clone()));
        let weight = |index| code.element(&weights, Kind::Float, index);
        match (self.family.has_attribute_ring(), port.is_flat) {
            (false, true) => call("interp.mov", format!("i32 2, {attribute}")),
            (false, false) => {
                let half = call("interp.p1", format!("{}, {attribute}", weight(0)));
                call("interp.p2", format!("{half}, {}, {attribute}", weight(1)))
            }
            (true, is_flat) => {
                let corners = corners();
                code.at_start(1, || {
                    if is_flat {
                        return call("wqm", from_quad(code, corners, 0).to_string());
                    }
                    let half = call("interp.inreg.p10", list(&[corners, weight(0), corners]));
                    call("interp.inreg.p2", list(&[corners, weight(1), half]))
                })
            }
        }
    }

    pub fn built_in(&self, built_in: BuiltIn, index: u32) -> Result<Scalar> {
        let code = &self.code;
        let group = self.interface.group;
        let argument = |kind: Kind, name: &str| code.scalar(kind, format!("bitcast {kind} %{name} to {kind}"));
        let id = |name: &str, row: u32, index: u32| match self.family {
            Family::Host => code.element(&self.load_fixed("<3 x i32>", "ids", int(12 * row)), Kind::Int, index),
            Family::Rdna4 if name == "group" => {
                code.call(Kind::Int, &format!("amdgcn.workgroup.id.{}", ["x", "y", "z"][index as usize]), "")
            }
            Family::Rdna3 | Family::Rdna4 if name == "local" => {
                extract_bits(code, code.element("<3 x i32> %local", Kind::Int, 0), int(10 * index), int(10), false)
            }
            _ => code.element(&format!("<3 x i32> %{name}"), Kind::Int, index),
        };
        let local = |index: u32| if group[index as usize] == 1 { int(0) } else { id("local", 2, index) };
        let of_draw = |index: u32| code.element(&self.load_fixed("<4 x i32>", "draw", int(0)), Kind::Int, index);
        let of_primitive =
            |component| self.interpolate(Port { location: OF_PRIMITIVE, component, is_flat: true, ..Port::default() });
        Ok(match (self.interface.stage, built_in, index) {
            (_, BuiltIn::DeviceIndex, _) => int(0),
            (Stage::Vertex, BuiltIn::BaseVertex, _) => of_draw(0),
            (Stage::Vertex, BuiltIn::BaseInstance, _) => of_draw(1),
            (Stage::Vertex, BuiltIn::DrawIndex, _) => of_draw(2),
            (Stage::Vertex | Stage::Fragment, BuiltIn::ViewIndex, _) => of_draw(3),
            (Stage::Fragment, BuiltIn::PrimitiveId, _) => of_primitive(0),
            (Stage::Fragment, BuiltIn::Layer, _) => of_primitive(1),
            (Stage::Fragment, BuiltIn::ViewportIndex, _) => of_primitive(2),
            (Stage::Fragment, BuiltIn::HelperInvocation, _) => {
                code.compare("eq", code.cast(code.call(Kind::Bool, "amdgcn.live.mask", ""), Kind::Int), int(0))
            }
            (Stage::Fragment, BuiltIn::SamplePosition, 0..2) => {
                let position = argument(Kind::Float, &format!("position{index}"));
                code.sub(position, code.math("floor", &[position]))
            }
            // The hardware has a bit for each direction in which a fragment is two pixels wide.
            (Stage::Fragment, BuiltIn::ShadingRateKHR, _) if self.family >= Family::Rdna2 => {
                let is_wide = |offset| extract_bits(code, argument(Kind::Int, "ancillary"), int(offset), int(1), false);
                code.add(code.binary("shl", is_wide(2), int(2)), is_wide(4))
            }
            (Stage::Fragment, BuiltIn::ShadingRateKHR, _) => int(0),
            (Stage::Fragment, BuiltIn::BaryCoordKHR | BuiltIn::BaryCoordNoPerspKHR, 0..3) => {
                let weights = if built_in == BuiltIn::BaryCoordKHR { "centre" } else { "linear_centre" };
                let [second, third] =
                    [0, 1].map(|index| code.element(&format!("<2 x float> %{weights}"), Kind::Float, index));
                [code.sub(code.sub(float(1.0), second), third), second, third][index as usize]
            }
            (Stage::Vertex, BuiltIn::VertexIndex, _) => argument(Kind::Int, "vertex"),
            (Stage::Vertex, BuiltIn::InstanceIndex, _) => argument(Kind::Int, "instance"),
            (Stage::Fragment, BuiltIn::FragCoord, 0..3) => argument(Kind::Float, &format!("position{index}")),
            (Stage::Fragment, BuiltIn::FragCoord, 3) => code.div(float(1.0), argument(Kind::Float, "position3")),
            (Stage::Fragment, BuiltIn::FrontFacing, _) => argument(Kind::Int, "front"),
            (Stage::Fragment, BuiltIn::SampleId, _) => {
                extract_bits(code, argument(Kind::Int, "ancillary"), int(8), int(4), false)
            }
            (Stage::Fragment, BuiltIn::SampleMask, 0) => argument(Kind::Int, "coverage"),
            (Stage::Fragment, BuiltIn::PointCoord, 0..2) => {
                self.interpolate(Port { location: POINT_COORDINATE, component: index, ..Port::default() })
            }
            (Stage::Compute, BuiltIn::NumWorkgroups, 0..3) => id("groups", 0, index),
            (Stage::Compute, BuiltIn::WorkgroupId, 0..3) => id("group", 1, index),
            (Stage::Compute, BuiltIn::LocalInvocationId, 0..3) => local(index),
            (Stage::Compute, BuiltIn::GlobalInvocationId, 0..3) => {
                code.add(code.mul(id("group", 1, index), int(group[index as usize])), local(index))
            }
            (Stage::Compute, BuiltIn::LocalInvocationIndex, _) => {
                code.dot([0, 1, 2].map(local), [1, group[0], group[0] * group[1]].map(int))
            }
            _ => return self.subgroup_built_in(built_in, index),
        })
    }

    /// Only what some store reaches is exported.
    pub fn note_output(&mut self, variable: u32, slot: &str, scalars: Range<u32>) -> Result<()> {
        let ports = self.ports(variable)?;
        let offsets = self.offsets(self.types.pointee(self.type_of(variable)?)?)?;
        for index in scalars {
            let &(Port { built_in, location, component, .. }, kind) =
                ports.get(index as usize).ok_or("an index lies outside an output")?;
            let (target, component) = match (self.interface.stage, built_in, component) {
                (Stage::Vertex, None, 0..4) if location < OF_PRIMITIVE => (ATTRIBUTES + location, component),
                (Stage::Vertex, Some(BuiltIn::Position), 0..4) => (POSITIONS, component),
                (Stage::Vertex, Some(BuiltIn::PointSize), 0) => (POSITIONS + 1, 0),
                (Stage::Vertex, Some(BuiltIn::Layer), 0) => (POSITIONS + 1, 2),
                (Stage::Vertex, Some(BuiltIn::ViewportIndex), 0) => (POSITIONS + 1, 3),
                (Stage::Vertex, Some(BuiltIn::ClipDistance), 0..4) => (POSITIONS + 2, component),
                (Stage::Vertex, Some(BuiltIn::CullDistance), 0..4) => (POSITIONS + 3, component),
                (Stage::Fragment, None, _) if kind == Kind::Short => return unsupported("a colour of 16-bit integers"),
                (Stage::Fragment, None, 0..4) if location < DEPTH => (location, component),
                (Stage::Fragment, Some(BuiltIn::FragDepth), 0) => (DEPTH, 0),
                (Stage::Fragment, Some(BuiltIn::SampleMask), 0) => (DEPTH, 2),
                (_, Some(built_in), _) => {
                    return unsupported(format_args!("part {component} of the built-in {built_in:?}"));
                }
                _ => return unsupported(format_args!("an output at location {location}")),
            };
            let written = Written { slot: slot.into(), offset: offsets[index as usize], kind };
            self.interface.exports.entry(target).or_default()[component as usize] = Some(written);
        }
        Ok(())
    }

    pub fn export(&mut self) -> Result<()> {
        let stage = self.interface.stage;
        let has_ring = self.family.has_attribute_ring();
        let code = &self.code;
        let exports = &mut self.interface.exports;
        // The hardware waits for one that says it is the last.
        match stage {
            Stage::Vertex => _ = exports.entry(POSITIONS).or_default(),
            Stage::Fragment if exports.is_empty() => {
                _ = exports.insert(if has_ring { 0 } else { NOTHING }, Default::default())
            }
            _ => {}
        }
        let last = exports.range(..ATTRIBUTES).next_back().map(|it| *it.0);
        for ((&target, parts), index) in exports.iter().zip(0..) {
            let mut values = parts.each_ref().map(|part| match part {
                Some(Written { slot, offset, kind }) => {
                    let kind = if *kind == Kind::Bool { Kind::Int } else { *kind };
                    code.widened(code.scalar(kind, format!("load {kind}, {}", code.address(slot, *offset))))
                }
                None => float(0.0),
            });
            let mut mask: u32 = parts.iter().zip(0..).map(|(part, bit)| u32::from(part.is_some()) << bit).sum();
            // The viewport's index goes into the upper half of the layer's word.
            if target == POSITIONS + 1 && parts[3].is_some() {
                let [layer, viewport] = [values[2], values[3]].map(|value| code.cast(value, Kind::Int));
                let both = code.binary("or", layer, code.binary("shl", viewport, int(16)));
                [values[2], values[3]] = [code.cast(both, Kind::Float), float(0.0)];
                mask = mask & 0b0011 | 0b0100;
            }
            if has_ring && target >= ATTRIBUTES {
                let place = format!("<4 x i32> %ring, i32 %vertex, i32 {}, i32 0, i32 0", 16 * (target - ATTRIBUTES));
                code.effect(format!("call void @llvm.amdgcn.struct.buffer.store({}, {place})", code.vector(&values)));
                continue;
            }
            let is_last = Some(target) == last;
            let is_position = (POSITIONS..ATTRIBUTES).contains(&target);
            // Positions are numbered without gaps.
            let target = if is_position { POSITIONS + index } else { target };
            let has_mask = is_last && !is_position;
            code.effect(format!(
                "call void @llvm.amdgcn.exp(i32 {target}, i32 {mask}, {}, i1 {is_last}, i1 {has_mask})",
                list(&values)
            ));
        }
        Ok(())
    }
}

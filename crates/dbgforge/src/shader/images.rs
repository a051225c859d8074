//! Sampling, reading, writing and measuring images.

use rspirv::spirv::{BuiltIn, Dim, Op};

use super::Family;
use super::code::{Kind, Scalar, float, int, list};
use super::lower::Lowering;
use super::memory::{Home, Pointer, SAMPLER, cache_policy};
use super::module::{Instruction, Result, unsupported};
use super::types::{Image, Shape};

#[derive(Default)]
struct Extras {
    bias: Option<Scalar>,
    level: Option<Scalar>,
    gradients: Vec<Scalar>,
    offset: Vec<Scalar>,
    sample: Option<Scalar>,
}

impl Image {
    fn axes(self) -> usize {
        match self.dimension {
            Dim::Dim1D | Dim::DimBuffer => 1,
            Dim::Dim3D | Dim::DimCube => 3,
            _ => 2,
        }
    }

    /// As intrinsics name it. Without a sampler, a cube is an array of its faces.
    fn name(self, is_sampled: bool) -> &'static str {
        let names = match self.dimension {
            Dim::Dim1D => ["1d", "1darray"],
            Dim::Dim3D => ["3d"; 2],
            Dim::DimCube => [if is_sampled { "cube" } else { "2darray" }; 2],
            _ if self.is_multisampled => ["2dmsaa", "2darraymsaa"],
            _ => ["2d", "2darray"],
        };
        names[usize::from(self.is_array)]
    }
}

impl Lowering<'_> {
    fn image(&self, ty: u32) -> Result<Image> {
        match *self.types.shape(ty)? {
            _ if self.family == Family::Host => unsupported("an image on the host"),
            Shape::SampledImage(image) => self.image(image),
            Shape::Image(image) => Ok(image),
            _ => Err(format!("%{ty} is no image")),
        }
    }

    fn image_descriptor(&self, slot: Scalar) -> String {
        self.load_fixed("<8 x i32>", "descriptors", slot)
    }

    /// `words` start with the mask.
    fn extras(&self, words: &[u32]) -> Result<Extras> {
        let mut extras = Extras::default();
        let mut ids = words.iter().copied();
        let mask = ids.next().unwrap_or(0);
        let mut next = || self.scalars(ids.next().unwrap_or(0));
        for bit in (0..32).filter(|bit| mask >> bit & 1 != 0) {
            match bit {
                0 => extras.bias = Some(next()?[0]),
                1 => extras.level = Some(next()?[0]),
                2 => extras.gradients = [next()?, next()?].concat(),
                3 | 4 => extras.offset = next()?,
                6 => extras.sample = Some(next()?[0]),
                // The descriptor's format decides how a texel is extended.
                12 | 13 => {}
                _ => {
                    return unsupported(format_args!("{:?}", rspirv::spirv::ImageOperands::from_bits_retain(1 << bit)));
                }
            }
        }
        Ok(extras)
    }

    pub fn image_instruction(&self, it: Instruction) -> Result<Vec<Scalar>> {
        use Op::*;
        let code = &self.code;
        let slots = self.scalars(it.at(0))?;
        let image = self.image(self.type_of(it.at(0))?)?;
        let descriptor = || self.image_descriptor(slots[0]);
        let texel = if it.op == ImageWrite { self.type_of(it.at(2))? } else { it.ty };
        if self.types.kinds(texel)?.iter().any(|kind| matches!(kind, Kind::Short | Kind::Long | Kind::Double)) {
            return unsupported("a texel of 64 bits, or of 16-bit integers");
        }
        let values = match it.op {
            Image => return Ok(slots[..1].into()),
            _ if image.dimension == Dim::DimBuffer => self.texel_buffer_instruction(it, slots[0])?,
            ImageSampleImplicitLod
            | ImageSampleExplicitLod
            | ImageSampleProjImplicitLod
            | ImageSampleProjExplicitLod
            | ImageQueryLod => self.sample(it, image, None, self.extras(it.rest(2))?)?,
            ImageSampleDrefImplicitLod
            | ImageSampleDrefExplicitLod
            | ImageSampleProjDrefImplicitLod
            | ImageSampleProjDrefExplicitLod
            | ImageDrefGather => self.sample(it, image, Some(self.scalar(it.at(2))?), self.extras(it.rest(3))?)?,
            ImageGather => self.sample(it, image, None, self.extras(it.rest(3))?)?,
            ImageFetch | ImageRead | ImageWrite => {
                let extras = self.extras(it.rest(if it.op == ImageWrite { 3 } else { 2 }))?;
                let level = if extras.level.is_some() { ".mip" } else { "" };
                let name = image.name(false);
                let place = self.texel(image, it.at(1), extras)?;
                let is_coherent = it.op != ImageFetch && self.is_image_coherent(it.at(0));
                self.keep_apart(is_coherent);
                let policy = cache_policy(is_coherent);
                let arguments = format!("i32 15, {place}, {}, i32 0, {policy}", descriptor());
                if it.op == ImageWrite {
                    let texel = code.vector(&self.scalars(it.at(2))?);
                    code.effect(format!("call void @llvm.amdgcn.image.store{level}.{name}({texel}, {arguments})"));
                    return Ok(Vec::new());
                }
                code.call_four(&format!("amdgcn.image.load{level}.{name}"), arguments)
            }
            ImageQuerySize | ImageQuerySizeLod | ImageQueryLevels => {
                let level = if it.op == ImageQuerySizeLod { self.scalar(it.at(1))? } else { int(0) };
                let name = format!("amdgcn.image.getresinfo.{}", image.name(true));
                let mut sizes = code.call_four(&name, format!("i32 15, {level}, {}, i32 0, i32 0", descriptor()));
                if it.op == ImageQueryLevels {
                    sizes[0] = sizes[3];
                } else if image.dimension == Dim::DimCube {
                    sizes[2] = code.binary("udiv", code.cast(sizes[2], Kind::Int), int(6));
                }
                sizes
            }
            op => return unsupported(format_args!("Op{op:?}")),
        };
        if it.op == ImageWrite {
            return Ok(Vec::new());
        }
        Ok(values.into_iter().zip(self.types.kinds(it.ty)?).map(|(value, kind)| code.narrowed(value, kind)).collect())
    }

    fn texel_buffer_instruction(&self, it: Instruction, slot: Scalar) -> Result<[Scalar; 4]> {
        let code = &self.code;
        let descriptor = self.buffer(slot);
        if it.op == Op::ImageQuerySize {
            return Ok([code.element(&descriptor, Kind::Int, 2); 4]);
        }
        let is_coherent = it.op != Op::ImageFetch && self.is_image_coherent(it.at(0));
        self.keep_apart(is_coherent);
        let place = format!("{descriptor}, {}, i32 0, i32 0, {}", self.scalar(it.at(1))?, cache_policy(is_coherent));
        match it.op {
            Op::ImageFetch | Op::ImageRead => Ok(code.call_four("amdgcn.struct.buffer.load.format", place)),
            Op::ImageWrite => {
                let texel = code.vector(&self.scalars(it.at(2))?);
                code.effect(format!("call void @llvm.amdgcn.struct.buffer.store.format({texel}, {place})"));
                Ok([int(0); 4])
            }
            op => unsupported(format_args!("Op{op:?} of a texel buffer")),
        }
    }

    /// An image that does not come straight from a variable is taken to be.
    fn is_image_coherent(&self, image: u32) -> bool {
        let source = |id| self.module.definition(id).and_then(|it| self.module.definition(it.at(0)));
        let variable = source(image).and_then(|it| if it.op == Op::AccessChain { source(it.result) } else { Ok(it) });
        !variable.is_ok_and(|it| it.op == Op::Variable && it.at(0) == 0 && !self.is_coherent((it.result, None)))
    }

    /// The whole-numbered coordinates, with the sample or level.
    fn texel(&self, image: Image, coordinates: u32, extras: Extras) -> Result<String> {
        let mut place = self.scalars(coordinates)?;
        let code = &self.code;
        place.truncate((image.axes() + usize::from(image.is_array)).min(3));
        place.iter_mut().zip(extras.offset).for_each(|(axis, offset)| *axis = code.add(*axis, offset));
        if image.dimension == Dim::DimSubpassData {
            for (axis, index) in place.iter_mut().zip(0..) {
                *axis = code.add(*axis, code.convert("fptosi", self.built_in(BuiltIn::FragCoord, index)?, Kind::Int));
            }
        }
        let sample = if image.is_multisampled { extras.sample } else { None };
        place.extend(sample.or(extras.level));
        Ok(list(&place))
    }

    pub fn texel_pointer(&self, it: Instruction) -> Result<Pointer> {
        let variable = self.pointer(it.at(0))?;
        let image = self.image(variable.ty)?;
        if image.dimension == Dim::DimBuffer {
            let place = format!("{}, {}", self.buffer(self.load(&variable)?[0]), self.scalar(it.at(1))?);
            return self.new_pointer(Home::BufferTexel(place), self.types.pointee(it.ty)?);
        }
        let extras = Extras { sample: Some(self.scalar(it.at(2))?), ..Extras::default() };
        let place =
            format!("{}, {}", self.texel(image, it.at(1), extras)?, self.image_descriptor(self.load(&variable)?[0]));
        self.new_pointer(Home::Texel(image.name(false), place), self.types.pointee(it.ty)?)
    }

    fn sample(
        &self,
        it: Instruction,
        image: Image,
        mut reference: Option<Scalar>,
        mut extras: Extras,
    ) -> Result<[Scalar; 4]> {
        let code = &self.code;
        let given = self.scalars(it.at(1))?;
        let axes = image.axes();
        let ([slot, sampler], true) = (&self.scalars(it.at(0))?[..], given.len() >= axes) else {
            return Err("an image is sampled without a sampler, or with too few coordinates".into());
        };
        let mut place = given[..axes].to_vec();
        let last = given.get(axes).copied().unwrap_or(float(0.0));
        if format!("{:?}", it.op).contains("Proj") {
            place.iter_mut().chain(&mut reference).for_each(|value| *value = code.div(*value, last));
        }
        let layer = image.is_array.then(|| code.math("roundeven", &[last]));
        if image.dimension != Dim::DimCube {
            place.extend(layer);
        } else {
            let gradients = extras.gradients.as_chunks().0.iter();
            extras.gradients = gradients.flat_map(|&gradient| self.gradient_on_face(&place, gradient)).collect();
            place = self.on_face(&place, layer).into();
        }
        let offset = extras
            .offset
            .iter()
            .zip(0..)
            .map(|(&offset, axis)| code.binary("shl", code.binary("and", offset, int(63)), int(8 * axis)));
        let offset = offset.reduce(|word, field| code.binary("or", word, field));
        let (name, mask, level) = match it.op {
            Op::ImageQueryLod => ("getlod", 3, ""),
            Op::ImageGather => ("gather4", 1 << (self.constant(it.at(2))? & 3), ".lz"),
            Op::ImageDrefGather => ("gather4", 1, ".lz"),
            _ if extras.bias.is_some() => ("sample", 15, ".b"),
            _ if extras.level.is_some() => ("sample", 15, ".l"),
            _ => ("sample", 15, if extras.gradients.is_empty() { "" } else { ".d" }),
        };
        if name == "gather4" && (extras.bias.is_some() || extras.level.is_some()) {
            return unsupported("gathering with a bias or a level");
        }
        let compares = reference.map_or("", |_| ".c");
        let shifts = offset.map_or("", |_| ".o");
        let before = [offset, extras.bias, reference].into_iter().flatten();
        let address = list(&Vec::from_iter(before.chain(extras.gradients).chain(place).chain(extras.level)));
        let sampler = self.load_fixed("<4 x i32>", "descriptors", code.add(*sampler, int(SAMPLER)));
        Ok(code.call_four(
            &format!("amdgcn.image.{name}{compares}{level}{shifts}.{}", image.name(true)),
            format!("i32 {mask}, {address}, {}, {sampler}, i1 false, i32 0, i32 0", self.image_descriptor(*slot)),
        ))
    }

    /// How far the place on a cube's face moves when the direction does, by the quotient rule.
    fn gradient_on_face(&self, direction: &[Scalar], [x, y, z]: [Scalar; 3]) -> [Scalar; 2] {
        let code = &self.code;
        let [s, t, major, face] = self.cube_parts(direction);
        // The faces come in the order of the axes, and `major` is twice the direction's longest part.
        let is_below = |number| code.compare("olt", face, float(number));
        let [on_x, on_x_or_y] = [2.0, 4.0].map(is_below);
        let by_axis = |of_x, of_y, of_z| code.select(on_x, of_x, code.select(on_x_or_y, of_y, of_z));
        let sign = code.math("copysign", &[float(1.0), major]);
        let along_s = by_axis(code.mul(code.negate(sign), z), x, code.mul(sign, x));
        let along_t = by_axis(code.negate(y), code.mul(sign, z), code.negate(y));
        let scale = code.div(float(1.0), code.math("fabs", &[major]));
        let growth = code.mul(code.mul(by_axis(x, y, z), code.add(sign, sign)), scale);
        [(s, along_s), (t, along_t)].map(|(place, change)| code.mul(code.sub(change, code.mul(place, growth)), scale))
    }

    fn cube_parts(&self, direction: &[Scalar]) -> [Scalar; 4] {
        ["sc", "tc", "ma", "id"].map(|part| self.code.call(Kind::Float, &format!("amdgcn.cube{part}"), list(direction)))
    }

    /// The hardware takes a place from 1 to 2 on a face, and the face's number plus 8 for each layer.
    fn on_face(&self, direction: &[Scalar], layer: Option<Scalar>) -> [Scalar; 3] {
        let code = &self.code;
        let [s, t, major, face] = self.cube_parts(direction);
        let scale = code.div(float(1.0), code.math("fabs", &[major]));
        let [s, t] = [s, t].map(|axis| code.add(code.mul(axis, scale), float(1.5)));
        [
            s,
            t,
            layer.map_or(face, |layer| code.add(code.mul(code.math("maxnum", &[layer, float(0.0)]), float(8.0)), face)),
        ]
    }
}

//! A case: its resources, its passes, and what they must produce. Manifests, programs and Rust code all make cases.

use indexmap::IndexMap;

use crate::Value;
use crate::harness::npy::NpyFile;
use crate::harness::{Number, Numbers, Problem, Sampler, Storage};

/// A test case. Names are those of the HLSL source.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Case {
    /// Names it in reports. For a generated case, say what it is: a failure ends in "with" and this text.
    pub name: String,
    /// What a generated case called itself, before it was named by its choices.
    pub(crate) description: String,
    pub(crate) is_generated: bool,
    /// Buffers and textures. The passes share them. An element of an array is `Name[0]`.
    pub buffers: IndexMap<String, Buffer>,
    /// Samplers.
    pub samplers: IndexMap<String, Sampler>,
    /// The passes run in order, and each sees what the earlier ones wrote.
    pub passes: Vec<Pass>,
    /// What buffers must hold after the last pass.
    pub expect: IndexMap<String, Expect>,
    /// Parameters, buffers and samplers that some permutations may lack.
    pub optional: Vec<String>,
    /// The bytes that it reads and writes, from which a benchmark gives GB/s.
    pub bytes: Option<u64>,
    /// Whether results may differ between runs.
    pub nondeterministic: bool,
}

/// One dispatch of the permutation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pass {
    /// Groups to dispatch.
    pub groups: [u32; 3],
    /// Loose globals, members of constant buffers, push and specialisation constants.
    pub params: Params,
}

/// Constants by name.
pub type Params = IndexMap<String, Param>;

impl Case {
    /// A case of one pass, with nothing bound yet.
    pub fn new(name: impl Into<String>, groups: [u32; 3]) -> Self {
        Self { name: name.into(), ..Self::default() }.pass(groups)
    }

    /// Adds a pass, which has no constants yet.
    pub fn pass(mut self, groups: [u32; 3]) -> Self {
        self.passes.push(Pass { groups, params: Params::new() });
        self
    }

    /// Adds a constant to the last pass.
    pub fn param(mut self, name: impl Into<String>, value: impl Into<Param>) -> Self {
        if let Some(pass) = self.passes.last_mut() {
            pass.params.insert(name.into(), value.into());
        }
        self
    }

    /// Adds a buffer or a texture.
    pub fn buffer(mut self, name: impl Into<String>, buffer: Buffer) -> Self {
        self.buffers.insert(name.into(), buffer);
        self
    }

    /// Says what a buffer must hold afterwards.
    pub fn expect(mut self, name: impl Into<String>, expect: Expect) -> Self {
        self.expect.insert(name.into(), expect);
        self
    }

    /// Adds a generated case's description to a problem.
    pub(crate) fn described(&self, problem: Problem) -> Problem {
        if self.description.is_empty() {
            return problem;
        }
        Problem { message: format!("{}\nwith {}", problem.message, self.description), ..problem }
    }

    /// The `.npy` files that it names.
    pub(crate) fn files(&self) -> impl Iterator<Item = &NpyFile> {
        let given = self.buffers.values().filter_map(|buffer| buffer.contents.source());
        let expected = self.expect.values().filter_map(|expect| expect.truth.as_ref()?.source());
        given.chain(expected).filter_map(|source| match source {
            NumberSource::File(file) => Some(file),
            NumberSource::Memory(_) => None,
        })
    }
}

/// The value of a constant.
#[derive(Clone, Debug, PartialEq)]
pub enum Param {
    /// A scalar.
    Number(Number),
    /// A vector, a matrix's rows, or an array. An array may be short: zeros follow.
    List(Vec<Param>),
    /// A struct.
    Table(Params),
}

impl<T: Into<Number>> From<T> for Param {
    fn from(number: T) -> Self {
        Self::Number(number.into())
    }
}

impl<T: Into<Param>> From<Vec<T>> for Param {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Param>, const N: usize> From<[T; N]> for Param {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}

/// What a buffer starts with.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Contents {
    /// Garbage: the kernel must write every element.
    #[default]
    Output,
    /// These numbers: every component of every element, without padding.
    Numbers(Numbers),
    #[doc(hidden)]
    File(NpyFile),
    /// One number everywhere.
    Fill(Number),
    /// Uniform random numbers. The range defaults to -1..1 for floats and 0..100 for integers.
    #[allow(missing_docs)]
    Random { min: Option<f64>, max: Option<f64>, seed: u64 },
}

impl Contents {
    /// Random numbers in the default range.
    pub const RANDOM: Self = Self::Random { min: None, max: None, seed: 0 };

    pub(crate) fn source(&self) -> Option<NumberSource<'_>> {
        match self {
            Self::Numbers(numbers) => Some(NumberSource::Memory(numbers)),
            Self::File(file) => Some(NumberSource::File(file)),
            _ => None,
        }
    }
}

/// Numbers that can be counted without being read.
#[derive(Clone, Copy)]
pub(crate) enum NumberSource<'a> {
    Memory(&'a Numbers),
    File(&'a NpyFile),
}

impl NumberSource<'_> {
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Memory(numbers) => numbers.len(),
            Self::File(file) => file.len(),
        }
    }

    pub(crate) fn load(self) -> Result<Numbers, Problem> {
        match self {
            Self::Memory(numbers) => Ok(numbers.clone()),
            Self::File(file) => file.read().map_err(|error| Problem::case(error.to_string())),
        }
    }
}

/// A buffer or a texture.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Buffer {
    /// What it starts with.
    pub contents: Contents,
    /// How many elements. The numbers may imply it.
    pub len: Option<usize>,
    /// A texture's width, height, and depth or layers.
    pub size: Vec<u32>,
    /// How numbers are stored, where the shader leaves that open.
    pub storage: Option<Storage>,
    /// Components in a texel, where the shader leaves that open.
    pub channels: Option<u32>,
    /// Where its hidden counter starts.
    pub counter: i32,
}

impl Buffer {
    /// A buffer that holds these numbers.
    pub fn values(numbers: impl Into<Numbers>) -> Self {
        Self { contents: Contents::Numbers(numbers.into()), ..Self::default() }
    }

    /// A buffer of `len` elements, all of which the kernel must write.
    pub fn output(len: usize) -> Self {
        Self { len: Some(len), ..Self::default() }
    }
}

/// Where the right numbers come from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Truth {
    /// These numbers.
    Numbers(Numbers),
    #[doc(hidden)]
    File(NpyFile),
    /// The same case, on the permutation that differs from this one in these values.
    Permutation(Vec<(String, Value)>),
}

impl Truth {
    pub(crate) fn source(&self) -> Option<NumberSource<'_>> {
        match self {
            Self::Numbers(numbers) => Some(NumberSource::Memory(numbers)),
            Self::File(file) => Some(NumberSource::File(file)),
            Self::Permutation(_) => None,
        }
    }
}

/// The right result for one buffer. With no tolerance it must be exact; an element may meet any one.
///
/// NaN matches only NaN, and an infinity only itself. The two zeros are equal.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Expect {
    /// The numbers.
    pub truth: Option<Truth>,
    /// Where the hidden counter must end.
    pub counter: Option<i32>,
    /// Units in the last place.
    pub ulp: u64,
    /// An absolute difference.
    pub abs: f64,
    /// A share of the expected value.
    pub rel: f64,
    /// An absolute difference for each number. Infinity admits anything, NaN too.
    pub bounds: Vec<f32>,
    /// Whether the elements may come in any order.
    pub unordered: bool,
}

impl Expect {
    /// Exactly these numbers, once rounded to the buffer's type.
    pub fn values(numbers: impl Into<Numbers>) -> Self {
        Self { truth: Some(Truth::Numbers(numbers.into())), ..Self::default() }
    }

    /// Allows this many units in the last place.
    pub fn ulp(self, ulp: u64) -> Self {
        Self { ulp, ..self }
    }

    /// Allows this absolute difference.
    pub fn abs(self, abs: f64) -> Self {
        Self { abs, ..self }
    }

    /// Allows this share of the expected value.
    pub fn rel(self, rel: f64) -> Self {
        Self { rel, ..self }
    }

    /// Allows an absolute difference of its own for each number.
    pub fn bounds(self, bounds: Vec<f32>) -> Self {
        Self { bounds, ..self }
    }
}

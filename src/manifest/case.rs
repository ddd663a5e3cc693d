//! The syntax of a test case, which reference programs also write as JSON.
// Without the harness, cases are only checked for mistakes.
#![cfg_attr(not(feature = "validate"), allow(dead_code))]

use indexmap::IndexMap;
use serde::Deserialize;

use super::syntax::tables;
use super::toml_types::{At, OneOf, Plain};
use crate::domain::Expr;

/// A whole number, or an expression over dimensions, defines and `params`.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema), schemars(with = "Plain"))]
#[serde(try_from = "Plain")]
pub(crate) struct Amount(pub(crate) Expr);

impl TryFrom<Plain> for Amount {
    type Error = String;

    fn try_from(plain: Plain) -> Result<Self, String> {
        let text = match plain {
            Plain::Int(number) => number.to_string(),
            Plain::Text(text) => text,
            _ => return Err("expected a whole number or an expression in quotes".into()),
        };
        Expr::parse(&text).map(Self).map_err(|mistake| mistake.message)
    }
}

/// A number or an expression; an array for a vector, a matrix's rows or an array; a table for a struct.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
pub(crate) struct Nested(pub(crate) OneOf<Plain, Vec<Nested>, IndexMap<String, Nested>>);

tables! {
    /// One dispatch, and what it must produce.
    pub(crate) struct CaseSyntax {
        /// Names the case in reports.
        pub(crate) name: String,
        /// Only permutations that meet this condition run the case.
        #[serde(rename = "where")]
        pub(crate) condition: Option<At<String>>,
        /// Groups to dispatch in x, y and z. Those left out are 1.
        #[serde(default)]
        pub(crate) groups: Vec<Amount>,
        /// The bytes that the dispatch reads and writes. `bench` times the cases that state them, and gives GB/s.
        pub(crate) bytes: Option<Amount>,
        /// Loose globals, members of constant buffers, push and specialisation constants, by name.
        #[serde(default)]
        pub(crate) params: IndexMap<String, Nested>,
        /// Buffers and textures, by name.
        #[serde(default)]
        pub(crate) buffers: IndexMap<String, BufferSyntax>,
        /// Samplers, by name.
        #[serde(default)]
        pub(crate) samplers: IndexMap<String, Sampler>,
        /// What buffers and textures must hold afterwards.
        #[serde(default)]
        pub(crate) expect: IndexMap<String, ExpectSyntax>,
        /// Parameters, buffers and samplers that some permutations may lack.
        #[serde(default)]
        pub(crate) optional: Vec<String>,
        /// Set when threads may finish in any order and so give results that differ between runs.
        #[serde(default)]
        pub(crate) nondeterministic: bool,
    }

    /// The contents of a buffer or a texture. With a size alone, it is an output that must be written in full.
    pub(crate) struct BufferSyntax {
        /// The numbers, flat or nested.
        pub(crate) values: Option<Vec<Nested>>,
        /// A NumPy file.
        pub(crate) npy: Option<String>,
        /// Seeded random numbers: true, a seed, [min, max], or a table of min, max and seed.
        pub(crate) random: Option<OneOf<Plain, [f64; 2], Random>>,
        /// One number for every element.
        pub(crate) fill: Option<Plain>,
        /// How many elements.
        pub(crate) len: Option<Amount>,
        /// A texture's width, height, and depth or layers.
        pub(crate) size: Option<Vec<Amount>>,
        /// How numbers are stored, where the shader leaves it open: "f16" behind Buffer<float>, "f32" in a ByteAddressBuffer.
        #[serde(rename = "type")]
        pub(crate) storage: Option<Storage>,
        /// Components in a texel, where the shader leaves it open.
        pub(crate) channels: Option<u32>,
        /// Where the hidden counter of an append or consume buffer starts. The default is 0.
        pub(crate) counter: Option<i32>,
    }

    /// A range of random numbers.
    pub(crate) struct Random {
        /// The default is -1 for floats and 0 for integers.
        pub(crate) min: Option<f64>,
        /// The default is 1 for floats and 100 for integers.
        pub(crate) max: Option<f64>,
        /// The default comes from the names of the case and the buffer.
        pub(crate) seed: Option<u64>,
    }

    /// The right result. With no tolerance it must be exact; with several, an element may meet any one.
    pub(crate) struct ExpectSyntax {
        /// The numbers, flat or nested.
        pub(crate) values: Option<Vec<Nested>>,
        /// A NumPy file.
        pub(crate) npy: Option<String>,
        /// The result of the permutation that differs from this one in these values.
        pub(crate) permutation: Option<IndexMap<String, Plain>>,
        /// Where the hidden counter must end.
        pub(crate) counter: Option<i32>,
        /// Units in the last place.
        pub(crate) ulp: Option<u64>,
        /// An absolute difference.
        pub(crate) abs: Option<f64>,
        /// A share of the expected value.
        pub(crate) rel: Option<f64>,
        /// Set when the numbers may come in any order, as in an append buffer.
        #[serde(default)]
        pub(crate) unordered: bool,
    }
}

/// Declares types that a manifest spells and that the harness hands on to a device.
macro_rules! shared {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, Deserialize)]
        #[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
        #[serde(rename_all = "snake_case", deny_unknown_fields)]
        #[allow(missing_docs)]
        $item
    )*};
}

shared! {
    /// How a number is stored in a buffer or a texture.
    pub enum Storage { I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64, Unorm8, Unorm16 }

    /// How a texture is sampled.
    #[derive(Default)]
    #[serde(default)]
    pub struct Sampler { pub filter: Filter, pub address: Address }

    /// How texels are blended.
    #[derive(Default)]
    pub enum Filter { #[default] Nearest, Linear }

    /// What lies beyond a texture's edge. The border is transparent black.
    #[derive(Default)]
    pub enum Address { #[default] Clamp, Repeat, Mirror, Border }
}

impl CaseSyntax {
    /// The first thing about the case that cannot work with any module.
    pub(crate) fn flaw(&self) -> Option<String> {
        if self.groups.len() > 3 {
            return Some("`groups` takes at most x, y and z".into());
        }
        for (name, buffer) in &self.buffers {
            if let Some(flaw) = buffer.flaw() {
                return Some(format!("`buffers.{name}` {flaw}"));
            }
        }
        for (name, expect) in &self.expect {
            let unbound = (!self.buffers.contains_key(name)).then_some("is not among the case's `buffers`");
            if let Some(flaw) = unbound.or(expect.flaw()) {
                return Some(format!("`expect.{name}` {flaw}"));
            }
        }
        None
    }

    /// The expressions for counts and sizes.
    pub(crate) fn amounts(&self) -> impl Iterator<Item = &Expr> {
        let sizes =
            self.buffers.values().flat_map(|buffer| buffer.len.iter().chain(buffer.size.iter().flatten()));
        self.groups.iter().chain(&self.bytes).chain(sizes).map(|amount| &amount.0)
    }
}

fn count_given(keys: &[bool]) -> usize {
    keys.iter().filter(|given| **given).count()
}

impl BufferSyntax {
    fn flaw(&self) -> Option<&'static str> {
        let sized = count_given(&[self.len.is_some(), self.size.is_some()]);
        if count_given(&[
            self.values.is_some(),
            self.npy.is_some(),
            self.random.is_some(),
            self.fill.is_some(),
        ]) > 1
        {
            Some("takes only one of `values`, `npy`, `random` and `fill`")
        } else if sized > 1 {
            Some("takes `len` or `size`, not both")
        } else if sized == 0 && self.values.is_none() && self.npy.is_none() {
            Some("needs `values`, `npy`, `len` or `size`")
        } else if matches!(
            self.random,
            Some(OneOf::Plain(Plain::Bool(false) | Plain::Float(_) | Plain::Text(_)))
        ) {
            Some("takes as `random` true, a seed, [min, max] or a table")
        } else if self.size.as_ref().is_some_and(|size| !(1..=3).contains(&size.len())) {
            Some("takes one to three numbers as `size`")
        } else {
            self.channels
                .is_some_and(|channels| !(1..=4).contains(&channels))
                .then_some("takes 1 to 4 `channels`")
        }
    }
}

impl ExpectSyntax {
    fn flaw(&self) -> Option<&'static str> {
        match count_given(&[self.values.is_some(), self.npy.is_some(), self.permutation.is_some()]) {
            0 if self.counter.is_none() => Some("needs `values`, `npy`, `permutation` or `counter`"),
            2.. => Some("takes only one of `values`, `npy` and `permutation`"),
            _ => [self.abs, self.rel]
                .iter()
                .flatten()
                .any(|bound| !bound.is_finite() || *bound < 0.0)
                .then_some("needs tolerances that are finite and not negative"),
        }
    }
}

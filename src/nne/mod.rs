//! The host side of the four NNE operators: parameters, group counts and reference results.
//!
//! It drives Unreal's kernels of the same names as well as ours.
//!
//! ```
//! use hlslkit::nne::{Operator, Split, Tiling};
//!
//! let split = Split::new(&[2, 5], -1, &[3, 2])?;
//! let launch = split.launch(Tiling::plain(256));
//! assert_eq!(launch.groups, [1, 1, 1]);
//! assert_eq!(launch.values, [("RANK", 2.into()), ("AXIS", 1.into()), ("NUM_SPLITS", 2.into())]);
//! let input: Vec<f32> = (0..10).map(|n| n as f32).collect();
//! assert_eq!(split.reference(&input)?[1], [3.0, 4.0, 8.0, 9.0]);
//! # Ok::<(), hlslkit::nne::ShapeError>(())
//! ```

mod gather;
mod layer_normalization;
mod precision;
mod split;
mod unary;
mod workloads;

use crate::Value;
use crate::harness::{Case, Contents, Draw, Number, Options, Param, Params, Permutation, Reference, Storage};
pub use gather::Gather;
pub use layer_normalization::{LayerInputs, LayerNormalization};
pub use split::Split;
pub use unary::{Unary, UnaryOp};

/// What a manifest can name as a shader's `reference`.
const REFERENCES: [(&str, &dyn Reference); 4] = [
    ("nne/gather", &gather::GatherCases),
    ("nne/unary", &unary::UnaryCases),
    ("nne/layer-normalization", &layer_normalization::LayerNormalizationCases),
    ("nne/split", &split::SplitCases),
];

// The harness knows no operator, so its default options are put together here.
impl Default for Options<'_> {
    fn default() -> Self {
        Self::with_built_in_references(&REFERENCES)
    }
}

/// The kernels' `MAX_NUM_DIMENSIONS` and `MAX_NUM_SPLITS`.
const MAX_RANK: usize = 8;
/// All that Vulkan guarantees along one side of a dispatch.
const GROUPS_PER_ROW: u32 = 65_535;

/// Tensors or attributes that an operator does not take.
#[derive(Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ShapeError {
    #[error("rank {0} is outside 1 to {MAX_RANK}")]
    Rank(usize),
    #[error("a tensor of rank {rank} has no axis {axis}")]
    Axis { axis: i64, rank: usize },
    #[error("the shape {0:?} has 2^31 elements or more")]
    TooLarge(Vec<usize>),
    #[error("the sizes {sizes:?} are not 1 to {MAX_RANK} parts of an axis of {axis_size}")]
    Sizes { sizes: Vec<usize>, axis_size: usize },
    #[error("the shape {from:?} does not broadcast to {to:?}")]
    Broadcast { from: Vec<usize>, to: Vec<usize> },
    #[error("a tensor has {given} elements where its shape has {needed}")]
    Length { given: usize, needed: usize },
    #[error("the index {index} is outside an axis of {axis_size}")]
    Index { index: i64, axis_size: usize },
}

/// Everything but the buffers that one dispatch needs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Launch {
    /// The permutation, for [`Pack::get`](crate::Pack::get).
    pub values: Vec<(&'static str, Value)>,
    /// The loose globals, for [`block_bytes`](crate::harness::block_bytes).
    pub params: Params,
    /// The groups to dispatch.
    pub groups: [u32; 3],
}

/// An operator with its shapes and attributes.
pub trait Operator {
    /// How to run it with a kernel of this tiling.
    fn launch(&self, tiling: Tiling) -> Launch;
}

/// How a kernel spreads elements over threads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tiling {
    /// Threads in a group.
    pub group_size: u32,
    /// The kernel's `ELEMENTS_PER_THREAD`.
    pub elements_per_thread: u32,
}

impl Tiling {
    /// Unreal's dispatch: one element for each thread.
    pub fn plain(group_size: u32) -> Self {
        Self { group_size, elements_per_thread: 1 }
    }

    fn of(permutation: &Permutation) -> Self {
        Self {
            group_size: permutation.group_size()[0],
            elements_per_thread: permutation.int("ELEMENTS_PER_THREAD").map_or(1, |count| count as u32),
        }
    }
}

impl Launch {
    /// Enough groups for the elements, wrapping into a second dimension.
    fn covering(elements: usize, tiling: Tiling, values: Vec<(&'static str, Value)>) -> Self {
        let groups =
            (elements as u32).div_ceil(tiling.group_size.saturating_mul(tiling.elements_per_thread).max(1));
        Self {
            values,
            params: Params::new(),
            groups: [groups.min(GROUPS_PER_ROW), groups.div_ceil(GROUPS_PER_ROW).max(1), 1],
        }
    }

    /// Like [`Self::covering`], with the two parameters from which a kernel finds its elements. They allow rows of
    /// any width, so the rows are evened out: idle groups cost time too.
    fn counting(elements: usize, tiling: Tiling, values: Vec<(&'static str, Value)>) -> Self {
        let mut launch = Self::covering(elements, tiling, values);
        let per_row = (elements as u32).div_ceil(launch.groups[1]);
        launch.groups[0] = Self::covering(per_row as usize, tiling, Vec::new()).groups[0];
        let threads_per_row = launch.groups[0] * tiling.group_size;
        launch.with("Num", elements as u32).with("ThreadCountX", threads_per_row)
    }

    fn with(mut self, name: &str, value: impl Into<Param>) -> Self {
        self.params.insert(name.into(), value.into());
        self
    }

    fn into_case(self, name: String) -> Case {
        let mut case = Case::new(name, self.groups);
        case.passes[0].params = self.params;
        case
    }
}

/// Checks a shape, and counts its elements.
fn volume(shape: &[usize]) -> Result<usize, ShapeError> {
    // Empty sides count as 1 here, so that every stride fits too.
    let bound = shape
        .iter()
        .try_fold(1usize, |volume, side| volume.checked_mul(*side.max(&1)))
        .filter(|volume| *volume <= i32::MAX as usize);
    bound.map(|_| shape.iter().product()).ok_or_else(|| ShapeError::TooLarge(shape.into()))
}

/// Checks a shape's rank and size, and turns an axis that may count from the end into an index.
fn axis_of(shape: &[usize], axis: i64) -> Result<usize, ShapeError> {
    let rank = shape.len();
    if !(1..=MAX_RANK).contains(&rank) {
        return Err(ShapeError::Rank(rank));
    }
    volume(shape)?;
    from_either_end(axis, rank).ok_or(ShapeError::Axis { axis, rank })
}

fn from_either_end(index: i64, size: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + size as i64 } else { index }).ok().filter(|index| *index < size)
}

fn require_length<T>(data: &[T], shape: &[usize]) -> Result<(), ShapeError> {
    let (given, needed) = (data.len(), shape.iter().product());
    if given == needed { Ok(()) } else { Err(ShapeError::Length { given, needed }) }
}

fn strides(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len()).map(|inner| shape[inner..].iter().product()).collect()
}

/// A `TensorInfo` array: a stride and a size for each dimension, then zeros.
fn tensor_info(strides: &[usize], sizes: &[usize]) -> Vec<[u32; 4]> {
    (0..MAX_RANK)
        .map(|at| {
            [strides.get(at), sizes.get(at), None, None]
                .map(|number| number.map_or(0, |number| *number as u32))
        })
        .collect()
}

/// Whether a case is to bind half data, which only typed buffers can hold.
fn draws_half(permutation: &Permutation, draw: &mut Draw) -> bool {
    draw.flag_if_thorough() && permutation.int("STRUCTURED_BUFFERS").unwrap_or(0) == 0
}

/// Rounds data so that half storage holds it exactly.
fn to_half(data: &mut [f32]) {
    for value in data {
        *value = half::f16::from_f32(*value).into();
    }
}

/// Binds half data behind every `Buffer<float>`, as Unreal does for half tensors.
fn in_half(mut case: Case, is_half: bool) -> Case {
    let holds_integers = |contents: &Contents| match contents {
        Contents::Numbers(numbers) => matches!(numbers.iter().next(), Some(Number::Int(_))),
        _ => false,
    };
    if is_half {
        for buffer in case.buffers.values_mut().filter(|buffer| !holds_integers(&buffer.contents)) {
            buffer.storage = Some(Storage::F16);
        }
        case.name += ", in half";
    }
    case
}

/// Floats for a kernel that only moves them. Subnormals are left out, because any load may flush one.
fn movable_floats(draw: &mut Draw, count: usize, is_half: bool) -> Vec<f32> {
    let mut data = draw.any_floats(count);
    let least = if is_half { half::f16::MIN_POSITIVE.into() } else { f32::MIN_POSITIVE };
    for value in data.iter_mut().filter(|value| value.abs() < least) {
        *value = 0.0;
    }
    if is_half {
        to_half(&mut data);
    }
    data
}

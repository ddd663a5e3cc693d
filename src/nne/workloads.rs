//! Large cases to time: for each permutation, one with round sizes and one with odd sizes.

use super::{Gather, LayerNormalization, Operator, Split, Tiling, Unary};
use crate::harness::{Buffer, Case, Contents, Permutation, ReferenceError};

const FLOAT: usize = size_of::<f32>();

/// Shapes of 37.7 million elements, by rank.
const SHAPES: [&[usize]; 8] = [
    &[37_748_736],
    &[49_152, 768],
    &[16, 1024, 2304],
    &[16, 32, 32, 2304],
    &[16, 8, 8, 16, 2304],
    &[8, 8, 8, 8, 8, 1152],
    &[8, 8, 8, 8, 8, 8, 144],
    &[8, 8, 8, 8, 8, 8, 8, 18],
];

/// A CPU gets a sixty-fourth of the work.
fn scaled(permutation: &Permutation, mut shape: Vec<usize>) -> Vec<usize> {
    for _ in 0..if permutation.is_on_software() { 6 } else { 0 } {
        if let Some(longest) = shape.iter_mut().max() {
            *longest = longest.div_ceil(2);
        }
    }
    shape
}

fn shapes(permutation: &Permutation, rank: i64) -> [(&'static str, Vec<usize>); 2] {
    let round = scaled(permutation, SHAPES[rank.clamp(1, 8) as usize - 1].into());
    let odd = round
        .iter()
        .enumerate()
        .map(|(at, side)| if at % 2 == 0 { side | 1 } else { (side - 1) | 1 })
        .collect();
    [("round", round), ("odd", odd)]
}

fn random(len: usize) -> Buffer {
    let mut buffer = Buffer::output(len);
    buffer.contents = Contents::RANDOM;
    buffer
}

/// Counts every buffer once. A gather overrides that, since it reads only what it writes.
fn workload(
    name: &str,
    operator: &dyn Operator,
    permutation: &Permutation,
    buffers: Vec<(String, Buffer)>,
) -> Case {
    let mut case = operator.launch(Tiling::of(permutation)).into_case(name.into());
    case.bytes = Some(buffers.iter().map(|(_, buffer)| (buffer.len.unwrap_or(0) * FLOAT) as u64).sum());
    case.buffers.extend(buffers);
    case
}

pub(super) fn unary(
    permutation: &Permutation,
    of_length: impl Fn(usize) -> Result<Unary, ReferenceError>,
) -> Result<Vec<Case>, ReferenceError> {
    let case = |(name, shape): (&str, Vec<usize>)| {
        let unary = of_length(shape[0])?;
        let mut buffers =
            vec![("Input".into(), random(shape[0])), ("Output".into(), Buffer::output(shape[0]))];
        buffers.extend(unary.bound_tensors());
        Ok(workload(name, &unary, permutation, buffers))
    };
    shapes(permutation, 1).into_iter().map(case).collect()
}

pub(super) fn split(permutation: &Permutation) -> Result<Vec<Case>, ReferenceError> {
    let case = |(name, shape): (&str, Vec<usize>)| {
        let split = Split::evenly(&shape, permutation.int("AXIS")?, permutation.int("NUM_SPLITS")? as usize)?;
        let outputs = split
            .output_shapes()
            .into_iter()
            .enumerate()
            .map(|(at, shape)| (format!("Output_{at}"), Buffer::output(shape.iter().product())));
        Ok(workload(
            name,
            &split,
            permutation,
            outputs.chain([("Input".into(), random(shape.iter().product()))]).collect(),
        ))
    };
    shapes(permutation, permutation.int("RANK")?).into_iter().map(case).collect()
}

pub(super) fn layer_normalization(permutation: &Permutation) -> Result<Vec<Case>, ReferenceError> {
    let case = |(name, shape): (&str, Vec<usize>)| {
        let (len, layer) = (shape.iter().product::<usize>(), &shape[shape.len() - 1..]);
        let bias = (permutation.int("HAS_B")? != 0).then_some(layer);
        let inputs = [
            ("Input", len),
            ("InputScale", layer[0]),
            ("InputMean", len / layer[0]),
            ("InputInvStdDev", len / layer[0]),
        ];
        let inputs = inputs
            .into_iter()
            .chain(bias.map(|bias| ("InputBias", bias[0])))
            .map(|(name, len)| (name.into(), random(len)));
        Ok(workload(
            name,
            &LayerNormalization::new(&shape, -1, 1e-5, layer, bias)?,
            permutation,
            inputs.chain([("Output".into(), Buffer::output(len))]).collect(),
        ))
    };
    shapes(permutation, permutation.int("NUM_DIMENSIONS")?).into_iter().map(case).collect()
}

/// Embedding lookups, and a pick along the last axis.
pub(super) fn gather(permutation: &Permutation) -> Result<Vec<Case>, ReferenceError> {
    let rank = permutation.int("NUM_OUTPUT_DIMENSIONS")?.clamp(1, 8) as usize;
    let fewer = if permutation.is_on_software() { 64 } else { 1 };
    // This gives all but the last of the output's dimensions, with `count` elements in them.
    let leading = |count: usize| {
        (1..rank).map(|at| if at == 1 { count / fewer / (1 << (rank - 2)) } else { 2 }).collect::<Vec<_>>()
    };
    let setups = match rank {
        1 => vec![
            ("round", vec![2, 25_165_824 / fewer], vec![], 0),
            ("odd", vec![2, 25_165_824 / fewer + 1], vec![], 0),
        ],
        _ => vec![
            ("round", vec![50_257 / fewer, 768], leading(32_768), 0),
            ("odd", vec![50_257 / fewer, 767], leading(32_768), 0),
            ("last axis", [leading(32_768), vec![768]].concat(), vec![767], -1),
        ],
    };
    let case = |(name, data, indices, axis): (&str, Vec<usize>, Vec<usize>, i64)| {
        let gather = Gather::new(&data, &indices, axis, permutation.int("HAS_64BIT_INDICES")? != 0)?;
        let (rows, mut picker) =
            (if axis == 0 { data[0] } else { data[data.len() - 1] }, fastrand::Rng::with_seed(0));
        let picks: Vec<i64> =
            (0..indices.iter().product()).map(|_: usize| picker.usize(..rows) as i64).collect();
        let len = gather.output_shape().iter().product();
        let buffers = vec![
            ("Data".into(), random(data.iter().product())),
            ("Indices".into(), gather.index_buffer(&picks)),
            ("Output".into(), Buffer::output(len)),
        ];
        let mut case = workload(name, &gather, permutation, buffers);
        case.bytes = Some((2 * len * FLOAT) as u64);
        Ok(case)
    };
    setups.into_iter().map(case).collect()
}

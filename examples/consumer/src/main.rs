//! Splits a tensor and applies LeakyRelu to one part, through the generated bindings.

mod vulkan;

mod shaders {
    include!(concat!(env!("OUT_DIR"), "/shaders.rs"));
}

use std::error::Error;

use shaders::runtime::Plain;
use shaders::{element_wise_unary, split};
use vulkan::Gpu;

fn main() -> Result<(), Box<dyn Error>> {
    let gpu = Gpu::new()?;
    let input: Vec<f32> = (-5i8..5).map(f32::from).collect();
    let [left, right] = split_columns(&gpu, &input)?;
    assert_eq!(left, [-5.0, -4.0, -3.0, 0.0, 1.0, 2.0]);
    assert_eq!(right, [-2.0, -1.0, 3.0, 4.0]);
    let activated = leaky_relu(&gpu, &right)?;
    assert_eq!(activated, [-1.0, -0.5, 3.0, 4.0]);
    println!("Split gave {left:?} and {right:?}; LeakyRelu made the second {activated:?}");
    Ok(())
}

/// Cuts a 2 × 5 tensor into 2 × 3 and 2 × 2.
fn split_columns(gpu: &Gpu, input: &[f32]) -> Result<[Vec<f32>; 2], Box<dyn Error>> {
    let permutation = split::Permutation {
        rank: split::Rank::of::<2>(),
        axis: split::Axis::of::<1>(),
        num_splits: split::NumSplits::new(2)?,
    };
    let mut globals = split::Globals { num: 10, ..Default::default() };
    // For each dimension: its stride, then its size.
    let info = |columns: u32| [[columns, 2, 0, 0], [1, columns, 0, 0]];
    globals.input_tensor_info[..2].copy_from_slice(&info(5));
    globals.output_tensor_info[..2].copy_from_slice(&info(3));
    globals.output_tensor_info[8..10].copy_from_slice(&info(2));

    let (mut left, mut right) = (vec![0.0; 6], vec![0.0; 4]);
    let buffers =
        &mut [("Input", &mut input.to_vec()[..]), ("Output_0", &mut left), ("Output_1", &mut right)];
    gpu.dispatch(permutation.module()?, globals.as_bytes(), buffers, globals.num)?;
    Ok([left, right])
}

fn leaky_relu(gpu: &Gpu, input: &[f32]) -> Result<Vec<f32>, Box<dyn Error>> {
    use element_wise_unary::{Globals, Op, Permutation};
    let permutation = Permutation { op: Op::LeakyRelu, alpha_on_gpu: false, beta_on_gpu: false };
    let globals = Globals { num: input.len().try_into()?, alpha: 0.5, ..Default::default() };
    let mut output = vec![0.0; input.len()];
    gpu.dispatch(
        permutation.module()?,
        globals.as_bytes(),
        &mut [("Input", &mut input.to_vec()), ("Output", &mut output)],
        globals.num,
    )?;
    Ok(output)
}

//! Runs Split, an HLSL kernel with typed buffers and loose globals, on wgpu through the generated bindings.

mod shaders {
    include!(concat!(env!("OUT_DIR"), "/shaders.rs"));
}

use std::error::Error;

use shaders::runtime::{Plain, Translation};
use shaders::split;
use wgpu::BufferUsages;
use wgpu::util::DeviceExt;

const PARTS: usize = 8;

fn main() -> Result<(), Box<dyn Error>> {
    let permutation = split::Permutation {
        rank: split::Rank::of::<2>(),
        axis: split::Axis::of::<1>(),
        num_splits: split::NumSplits::of::<8>(),
    };
    let kernel = permutation.wgsl()?;
    let (device, queue) = open_device(&kernel)?;

    // Cuts a 2 × 8 tensor into its columns. For each dimension: its stride, then its size.
    let input: Vec<f32> = (0u8..16).map(f32::from).collect();
    let info = |columns: u32| [[columns, 2, 0, 0], [1, columns, 0, 0]];
    let mut globals = split::Globals { num: 16, ..Default::default() };
    globals.input_tensor_info[..2].copy_from_slice(&info(8));
    for output in globals.output_tensor_info.chunks_mut(8) {
        output[..2].copy_from_slice(&info(1));
    }

    let buffer = |name: String, contents: &[u8], usage| {
        let buffer = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: Some(&name),
            contents,
            usage,
        });
        (name, buffer)
    };
    let output =
        |part| buffer(format!("Output_{part}"), &[0; 8], BufferUsages::STORAGE | BufferUsages::COPY_SRC);
    let mut buffers: Vec<_> = (0..PARTS).map(output).collect();
    buffers.push(buffer("Input".into(), Plain::slice_as_bytes(&input), BufferUsages::STORAGE));
    buffers.push(buffer("$Globals".into(), globals.as_bytes(), BufferUsages::UNIFORM));

    let mut commands = device.create_command_encoder(&Default::default());
    dispatch(&device, &mut commands, &kernel, &buffers, globals.num)?;
    let (_, result) =
        buffer("result".into(), &[0; 8 * PARTS], BufferUsages::MAP_READ | BufferUsages::COPY_DST);
    for (offset, (_, output)) in (0..).step_by(8).zip(&buffers[..PARTS]) {
        commands.copy_buffer_to_buffer(output, 0, &result, offset, 8);
    }
    commands.map_buffer_on_submit(&result, wgpu::MapMode::Read, .., drop);
    queue.submit([commands.finish()]);
    device.poll(wgpu::PollType::wait_indefinitely())?;

    let columns: Vec<f32> =
        result.get_mapped_range(..)?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    assert_eq!(columns, (0u8..8).flat_map(|column| [column, column + 8]).map(f32::from).collect::<Vec<_>>());
    println!("Split gave the columns {:?}", columns.chunks(2).collect::<Vec<_>>());
    Ok(())
}

/// Eight outputs and an input are one storage buffer more than WebGPU grants unasked.
fn open_device(kernel: &Translation) -> Result<(wgpu::Device, wgpu::Queue), Box<dyn Error>> {
    let adapter = pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    let required_limits = wgpu::Limits {
        max_storage_buffers_per_shader_stage: kernel.limit("maxStorageBuffersPerShaderStage"),
        ..Default::default()
    };
    Ok(pollster::block_on(
        adapter.request_device(&wgpu::DeviceDescriptor { required_limits, ..Default::default() }),
    )?)
}

fn dispatch(
    device: &wgpu::Device,
    commands: &mut wgpu::CommandEncoder,
    kernel: &Translation,
    buffers: &[(String, wgpu::Buffer)],
    threads: u32,
) -> Result<(), Box<dyn Error>> {
    let source = wgpu::ShaderSource::Wgsl(kernel.text().into());
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: Some(kernel.entry_point),
        compilation_options: Default::default(),
        cache: None,
    });
    let mut entries = Vec::new();
    for (name, buffer) in buffers {
        let binding = kernel.binding(name).ok_or_else(|| format!("the kernel has no `{name}`"))?.binding;
        entries.push(wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() });
    }
    let layout = &pipeline.get_bind_group_layout(0);
    let bind_group =
        device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries });
    let mut pass = commands.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &bind_group, &[]);
    pass.dispatch_workgroups(threads.div_ceil(kernel.group_size.ok_or("it is no compute shader")?[0]), 1, 1);
    Ok(())
}

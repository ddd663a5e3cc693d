//! The SPIR-V IR on DXC's own modules.

mod binary;
mod capabilities;
mod damage;
mod lines;
mod simulator;
mod structure;

use std::sync::LazyLock;

use spirv_tools::TargetEnv;
use spirv_tools::assembler::Assembler;
use spirv_tools::val::Validator;

use crate::plain_dxc::PlainDxc;
use crate::project::{Project, dxc_library};

#[test]
fn an_array_of_arrays_of_resources_reflects_as_that_many_descriptors() {
    let source = "Texture2D<float> Grid[2][3]; RWBuffer<float> Out;
        [numthreads(1, 1, 1)] void main() { Out[0] = Grid[1][2][int2(0, 0)]; }";
    let reflection = hlslkit::spirv::reflect(&compile("cs_6_0", "-Vd", source)).unwrap();
    let grid = reflection.binding("Grid").unwrap();
    assert_eq!((grid.kind, grid.count), (hlslkit::reflection::DescriptorKind::SampledImage, Some(6)));
}

fn words_of(bytes: &[u8]) -> Vec<u32> {
    bytemuck::pod_collect_to_vec(bytes)
}

/// What DXC gives for the entry point `main`. `options` are separated by spaces.
fn compile(profile: &str, options: &str, source: &str) -> Vec<u32> {
    let project = Project::new(&[("s.hlsl", source)]);
    let mut arguments = vec!["-T", profile, "-E", "main", "-spirv"];
    arguments.extend(options.split_whitespace());
    arguments.push("s.hlsl");
    words_of(&PlainDxc::load(&dxc_library()).compile(&arguments, &project.path(""), &[]))
}

/// Every permutation of the test kernels: optimised, from the front end, and with each kind of debug information.
static KERNEL_MODULES: LazyLock<Vec<Vec<u32>>> = LazyLock::new(|| {
    let dxc = PlainDxc::load(&dxc_library());
    let mut modules = Vec::new();
    for folder in ["resources", "stages", "translation"] {
        let project = Project::copy_of(&format!("tests/kernels/{folder}"));
        let listed = project.run(&["list", "--commands", "--json"]).exits(0).json();
        for permutation in listed.as_array().unwrap() {
            let arguments = permutation["arguments"].as_array().unwrap();
            let arguments: Vec<&str> = arguments.iter().map(|word| word.as_str().unwrap()).collect();
            let (source, arguments) = arguments.split_last().unwrap();
            let forms: [&[&str]; 5] = [
                &[],
                &["-fspv-debug=line"],
                &["-fcgl", "-Vd"],
                &["-fcgl", "-Vd", "-fspv-debug=line"],
                &["-fcgl", "-Vd", "-fspv-debug=rich"],
            ];
            for form in forms {
                modules.push(words_of(&dxc.compile(
                    &[arguments, form, &[source]].concat(),
                    &project.path(""),
                    &[],
                )));
            }
        }
    }
    modules
});

fn assemble(text: &str) -> Vec<u32> {
    let options = spirv_tools::assembler::AssemblerOptions { preserve_numeric_ids: true };
    let assembler = spirv_tools::assembler::create(Some(TargetEnv::Universal_1_5));
    assembler.assemble(text, options).unwrap().as_words().to_vec()
}

/// Khronos' verdict, with the most lenient rules for layout.
fn validate(words: &[u32]) -> Result<(), spirv_tools::Error> {
    let options = spirv_tools::val::ValidatorOptions { scalar_block_layout: true, ..Default::default() };
    spirv_tools::val::create(Some(TargetEnv::Vulkan_1_3)).validate(words, Some(options))
}

//! Unused capabilities, extensions and resources.

use hlslkit::spirv::capabilities::{Unused, find_unused, strip_unused};
use hlslkit::spirv::reflect;

use super::{KERNEL_MODULES, compile, validate};

const VULKAN_1_2: &str = "-fspv-target-env=vulkan1.2";

/// A compute shader with declarations in front of it, attributes on it, and a value to store.
fn kernel(declarations: &str, attributes: &str, value: &str) -> String {
    format!(
        "RWStructuredBuffer<float> Out;\n{declarations}\n{attributes} [numthreads(4, 1, 1)]
         void main(uint i : SV_GroupIndex) {{ Out[i] = {value}; }}"
    )
}

/// The stripped module's capabilities, extensions and resources. It must be valid, and agree with the query.
fn stripped(words: &[u32]) -> Vec<String> {
    let stripped = strip_unused(words).unwrap();
    validate(&stripped).unwrap();
    let (mut before, mut after) = (reflect(words).unwrap(), reflect(&stripped).unwrap());
    before.capabilities.retain(|name| !after.capabilities.contains(name));
    // The query does not count the extensions for `-fspv-reflect`, which the user asked for.
    before.extensions.retain(|name| !after.extensions.contains(name) && !name.contains("GOOGLE"));
    let removed = Unused { capabilities: before.capabilities, extensions: before.extensions };
    assert_eq!(find_unused(words).unwrap(), removed);
    after.capabilities.sort();
    [after.capabilities, after.extensions, after.bindings.into_iter().map(|binding| binding.name).collect()]
        .concat()
}

#[test]
fn a_wave_sum_needs_no_partitioned_operations_but_a_match_does() {
    let sum = compile("cs_6_5", VULKAN_1_2, &kernel("", "", "WaveActiveSum(i)"));
    assert_eq!(stripped(&sum), ["GroupNonUniformArithmetic", "Shader", "Out"]);
    let matching = compile("cs_6_5", VULKAN_1_2, &kernel("", "", "WaveMatch(i).x"));
    assert_eq!(
        stripped(&matching),
        ["GroupNonUniformPartitionedEXT", "Shader", "SPV_NV_shader_subgroup_partitioned", "Out"]
    );
}

#[test]
fn an_unused_resource_goes_with_all_that_it_needed() {
    let declarations = "[[vk::binding(0, 1)]] Texture2D<float> Bindless[];
        RWTexture1D<float2> Line; RWBuffer<float> Typed; AppendStructuredBuffer<double> Counted;
        StructuredBuffer<uint16_t> Narrow; RaytracingAccelerationStructure Scene;";
    for options in ["", "-fspv-preserve-bindings -fspv-reflect", "-Od -Zi", "-Od -fspv-debug=vulkan"] {
        let options = format!("{VULKAN_1_2} -enable-16bit-types {options}");
        let mut left = stripped(&compile("cs_6_5", &options, &kernel(declarations, "", "7")));
        left.retain(|name| name != "SPV_KHR_non_semantic_info");
        assert_eq!(left, ["Shader", "Out"], "with {options}");
    }
    let used = compile(
        "cs_6_5",
        VULKAN_1_2,
        &kernel("[[vk::binding(0, 1)]] Texture2D<float> Bindless[];", "", "Bindless[i][i.xx]"),
    );
    assert_eq!(
        stripped(&used),
        ["RuntimeDescriptorArray", "Shader", "SPV_EXT_descriptor_indexing", "Out", "Bindless"]
    );
}

#[test]
fn an_extension_goes_only_if_it_is_known_to_serve_an_absent_capability() {
    for (extension, is_kept) in [
        ("SPV_KHR_compute_shader_derivatives", false),
        ("SPV_KHR_cooperative_matrix", false),
        ("SPV_KHR_maximal_reconvergence", true),
        ("SPV_XYZ_not_invented_yet", true),
    ] {
        let words =
            compile("cs_6_0", "", &kernel("", &format!("[[vk::ext_extension(\"{extension}\")]]"), "i"));
        assert_eq!(stripped(&words).contains(&extension.into()), is_kept, "{extension}");
    }
}

#[test]
fn a_capability_stays_if_its_uses_are_not_known_or_if_it_implies_a_used_one() {
    const VARIABLE_POINTERS: u32 = 4442;
    let words = compile(
        "cs_6_0",
        VULKAN_1_2,
        &kernel("", &format!("[[vk::ext_capability({VARIABLE_POINTERS})]]"), "i"),
    );
    assert!(strip_unused(&words).unwrap() == words);

    let words = super::assemble(
        "OpCapability Shader OpCapability GroupNonUniformVote OpCapability MinLod
         OpDecorate %1 BuiltIn SubgroupSize",
    );
    assert_eq!(find_unused(&words).unwrap().capabilities, ["MinLod"]);
    let unknown_instruction = [&words[..], &[0x0001_fff0]].concat();
    assert!(find_unused(&unknown_instruction).unwrap().is_empty());
}

#[test]
fn every_valid_kernel_stays_valid() {
    let mut changed = 0;
    for words in KERNEL_MODULES.iter().filter(|words| validate(words).is_ok()) {
        stripped(words);
        changed += usize::from(strip_unused(words).unwrap() != *words);
    }
    assert!(changed >= 10, "{changed}");
}

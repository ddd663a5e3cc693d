//! Calls the optimiser directly, on what DXC's front end gives.
//!
//! Each `.txt` file in `tests/optimiser` is a shader, the line `--- expected`, and the function that it must become.
//! `HLSLKIT_UPDATE_EXPECTED=1` writes the second half anew.

use std::collections::HashMap;
use std::path::Path;

use hlslkit::optimise::{Fallback, LateOptions, optimise};
use hlslkit::simulator::{Precision, compare};
use spirv_tools::TargetEnv;
use spirv_tools::assembler::{self, Assembler, DisassembleOptions};
use spirv_tools::val::{self, Validator};

use crate::plain_dxc::PlainDxc;
use crate::project::{Project, ROOT, dxc_library, files_below};

const SEPARATOR: &str = "--- expected\n";
const PRELUDE: &str = "StructuredBuffer<uint> In;
    RWStructuredBuffer<uint> Out;
    #define KERNEL [numthreads(8, 1, 1)] void main(uint i : SV_GroupIndex)\n";

pub fn disassemble(module: &[u32]) -> String {
    let options =
        DisassembleOptions { use_friendly_names: true, indent: false, comment: false, ..Default::default() };
    assembler::create(Some(TargetEnv::Universal_1_6)).disassemble(module, options).unwrap().unwrap()
}

pub fn front_end(dxc: &PlainDxc, source: &str, arguments: &[&str]) -> Vec<u32> {
    let project = Project::new(&[("s.hlsl", source)]);
    let common =
        ["-T", "cs_6_2", "-E", "main", "-spirv", "-fcgl", "-Vd", "-HV", "2021", "-fspv-target-env=vulkan1.1"];
    let bytes = dxc.compile(&[&common, arguments, &["s.hlsl"]].concat(), &project.path(""), &[]);
    bytemuck::pod_collect_to_vec(&bytes)
}

#[track_caller]
pub fn assert_valid(module: &[u32], name: &str) {
    if let Err(error) = val::create(Some(TargetEnv::Vulkan_1_1)).validate(module, None) {
        panic!("{name}: {error}");
    }
}

#[track_caller]
pub fn assert_equal_on_simulator(before: &[u32], after: &[u32], name: &str) {
    let comparison =
        compare(before, after, Precision::Exact).unwrap_or_else(|error| panic!("{name}: {error}"));
    assert_eq!(comparison.difference, None, "{name}");
    assert!(comparison.runs > 0, "{name}");
}

/// The function's instructions, each with its decorations, and with ids that count from the start of the function.
fn function_text(module: &[u32]) -> String {
    let whole = disassemble(module);
    let mut numbers = HashMap::new();
    let mut text = String::new();
    for line in whole.lines().skip_while(|line| !line.contains("OpFunction ")).skip(2) {
        let words: Vec<&str> = line.split(' ').collect();
        let decoration = format!("OpDecorate {} ", words[0]);
        let mut shown = Vec::new();
        for word in words {
            let next = numbers.len() + 1;
            shown.push(match word.strip_prefix('%').and_then(|id| id.parse::<u32>().ok()) {
                Some(id) => format!("%{}", numbers.entry(id).or_insert(next)),
                None => word.into(),
            });
        }
        shown.extend(whole.lines().filter_map(|line| Some(format!("; {}", line.strip_prefix(&decoration)?))));
        text += &(shown.join(" ") + "\n");
    }
    text
}

#[test]
fn each_optimisation_gives_the_expected_code() {
    let dxc = PlainDxc::load(&dxc_library());
    let mut paths = files_below(&Path::new(ROOT).join("tests/optimiser"));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "txt"));
    assert!(!paths.is_empty());
    for path in paths {
        let (text, name) = (std::fs::read_to_string(&path).unwrap(), path.display().to_string());
        let (source, expected) = text.split_once(SEPARATOR).unwrap();
        let before = front_end(&dxc, &format!("{PRELUDE}{source}"), &[]);
        let after =
            optimise(&before, LateOptions::default()).unwrap_or_else(|fallback| panic!("{name}: {fallback}"));
        assert_valid(&after, &name);
        assert_equal_on_simulator(&before, &after, &name);
        let actual = function_text(&after);
        if std::env::var_os("HLSLKIT_UPDATE_EXPECTED").is_some() {
            std::fs::write(&path, [source, SEPARATOR, &actual].concat()).unwrap();
        } else {
            assert!(actual == expected, "{name} became:\n{actual}");
        }
    }
}

/// Functions `F1` to `Fcount`, each of which has `body` with `NEXT` for the one before it.
fn call_chain(count: u32, body: &str) -> String {
    let mut source = format!("{PRELUDE}uint F0(uint x) {{ return In[x]; }}\n");
    for level in 1..=count {
        source +=
            &format!("uint F{level}(uint x) {{ {} }}\n", body.replace("NEXT", &format!("F{}", level - 1)));
    }
    source + &format!("KERNEL {{ Out[i] = F{count}(i); }}")
}

/// A test's thread has a smaller stack than a worker, and a debug build has larger frames.
#[test]
fn deep_nesting_and_exponential_inlining_fall_back() {
    let dxc = PlainDxc::load(&dxc_library());
    let outcome =
        |count, body| optimise(&front_end(&dxc, &call_chain(count, body), &[]), LateOptions::default()).err();
    for body in [
        "return NEXT(x + 1);",
        "if (x > 3) x = NEXT(x + 1); return x;",
        "switch (x) { case 1: return NEXT(x + 1); } return x;",
        "for (uint k = 0; k < x; ++k) x = NEXT(x + 1); return x;",
        "[unroll] for (uint k = 0; k < 1; ++k) x = NEXT(x + 1); return x;",
    ] {
        assert_eq!(outcome(100, body), None, "{body}");
        assert_eq!(outcome(240, body).filter(|fallback| *fallback != Fallback::TooDeep), None, "{body}");
        assert_eq!(outcome(600, body), Some(Fallback::TooDeep), "{body}");
    }
    assert_eq!(outcome(40, "return NEXT(NEXT(x));"), Some(Fallback::TooLarge));
}

#[test]
fn a_damaged_module_never_panics_or_hangs() {
    let dxc = PlainDxc::load(&dxc_library());
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for name in
        ["switch", "computed-index", "return-from-loop", "resources-in-locals", "vectors", "array-copy"]
    {
        let text = std::fs::read_to_string(format!("{ROOT}/tests/optimiser/{name}.txt")).unwrap();
        let sound = front_end(&dxc, &format!("{PRELUDE}{}", text.split(SEPARATOR).next().unwrap()), &[]);
        for _ in 0..500 {
            let mut damaged = sound.clone();
            // Another id or a small number leaves the module readable, and so reaches the optimiser.
            damaged[random.usize(5..sound.len())] = random.u32(..sound[3]);
            refused += u32::from(optimise(&damaged, LateOptions::default()).is_err());
        }
    }
    assert!((1..3000).contains(&refused), "{refused}");
}

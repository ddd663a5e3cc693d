use std::path::Path;

use hlslkit::Pack;
use hlslkit::reflection::{DescriptorKind, Stage};
use serde_json::json;

use crate::plain_dxc::PlainDxc;
use crate::project::{Project, ROOT, Ran, dxc_library, files_below, kernel, test_data};

fn nne_mounts(folders: &[&Path]) -> Vec<(String, std::path::PathBuf)> {
    let kernels = folders.iter().map(|folder| folder.to_path_buf()).chain([Path::new(ROOT).join("hlsl/nne")]);
    kernels
        .map(|folder| ("/NNEHlslShaders".into(), folder))
        .chain([("/Engine".into(), Path::new(ROOT).join("hlsl/engine"))])
        .collect()
}

#[test]
fn every_module_is_dxcs_and_passes_spirv_val() {
    let project = Project::nne();
    assert_eq!(project.assert_bytes_are_dxcs(&[], &nne_mounts(&[])), 358);
    let modules: Vec<_> = files_below(&project.path("out"))
        .into_iter()
        .filter(|path| path.extension().is_some_and(|extension| extension == "spv"))
        .collect();
    assert_eq!(modules.len(), 358);
    for module in modules {
        Ran::of(project.program("spirv-val").args(["--target-env", "vulkan1.1"]).arg(module)).exits(0);
    }
}

#[test]
#[ignore = "needs Unreal's files in HLSLKIT_TEST_DATA"]
fn unreals_kernels_compile_unmodified() {
    let originals = test_data("unreal");
    let mount = format!("--mount=/NNEHlslShaders={}", originals.display());
    let project = Project::nne();
    assert_eq!(project.assert_bytes_are_dxcs(&[&mount, "Gather", "Split"], &nne_mounts(&[&originals])), 304);

    let theirs = Pack::open_partial(project.path("out/shaders.partial.pack")).unwrap();
    let ours = Pack::from_bytes(&project.pack()).unwrap();
    let interface = |module: &hlslkit::pack::Module| {
        let reflection = module.reflection().unwrap();
        let members =
            reflection.binding("$Globals").unwrap().layout.iter().flat_map(|layout| &layout.members);
        let members: Vec<_> = members.map(|member| (&member.name, member.offset, &member.ty)).collect();
        let bindings: Vec<_> = reflection
            .bindings
            .iter()
            .map(|binding| (&binding.name, binding.binding, binding.kind, &binding.image))
            .collect();
        format!("{:?} {members:?} {bindings:?}", reflection.entry_points)
    };
    for (shader, id, module) in theirs.permutations() {
        assert_ne!(module.digest(), ours.get_by_id(shader.name(), id).unwrap().digest());
        assert_eq!(interface(module), interface(ours.get_by_id(shader.name(), id).unwrap()));
    }
}

#[test]
fn show_prints_the_command_that_gives_the_module() {
    let project = Project::nne();
    let dxc = PlainDxc::load(&dxc_library());
    project.run(&["build", "--emit", "spv"]).exits(0);
    for (shader, id) in
        [("Gather", "9"), ("ElementWiseUnary", "22"), ("LayerNormalization", "15"), ("Split", "511")]
    {
        let module = project.read(&format!("out/{shader}/{id}.spv"));
        let show = |part| project.run(&["show", shader, "--id", id, "--only", part]).exits(0).stdout;
        let words = project.paste(&show("command").replacen("dxc", r"run: printf '%s\n'", 1), "run: ").stdout;
        let mut arguments: Vec<&str> = words.lines().collect();
        assert!(dxc.compile(&arguments, &project.path(""), &nne_mounts(&[])) == module);

        project.write("flat.hlsl", show("preprocessed"));
        *arguments.last_mut().unwrap() = "flat.hlsl";
        assert!(dxc.compile(&arguments, &project.path(""), &[]) == module);
    }
}

#[test]
fn a_pack_is_the_same_from_any_folder_and_job_count() {
    let (first, second) = (Project::nne(), Project::nne());
    for opt in ["release", "fast", "debug"] {
        let options = ["build", "--where", "RANK == 3", "--opt", opt];
        first.run(&[&options[..], &["-j1"]].concat()).exits(0);
        Ran::of(second.command(&options).args(["-j7", "-m", ".."]).current_dir(second.path("hlsl"))).exits(0);
        assert!(first.read("out/shaders.partial.pack") == second.read("out/shaders.partial.pack"), "{opt}");
    }
}

#[test]
fn a_failed_or_filtered_build_leaves_the_complete_pack_alone() {
    let project = Project::single("dimensions.N = [1, 2]", &kernel("N"));
    let good = project.pack();
    project.write("s.hlsl", format!("#if N == 2\n#error two\n#endif\n{}", kernel("N + 5")));
    assert_eq!(project.run(&["build", "--json"]).exits(1).json()["pack"], json!(null));
    project.run(&["build", "--where", "N == 1"]).exits(0).says("shaders.partial.pack");
    assert_eq!(project.read("out/shaders.pack"), good);

    let partial = project.path("out/shaders.partial.pack");
    assert!(matches!(Pack::open(&partial), Err(hlslkit::pack::PackError::Partial)));
    assert_eq!(Pack::open_partial(&partial).unwrap().shader("S").unwrap().ids(), [0]);
}

#[test]
fn emitted_files_follow_the_manifest() {
    let project = Project::single("dimensions.N = [1, 2, 3]", &kernel("N"));
    project.write("out/S/77.json", "the user's own");
    project.run(&["build", "--emit", "spv,json"]).exits(0);
    let reflection: serde_json::Value = serde_json::from_slice(&project.read("out/S/2.json")).unwrap();
    assert_eq!(reflection["bindings"][0]["image"]["format"], "R32f");

    project.edit("permutations.toml", ", 3", "");
    project.run(&["build", "--emit", "spv,json"]).exits(0);
    let mut names: Vec<_> =
        files_below(&project.path("out/S")).iter().map(|path| path.file_name().unwrap().to_owned()).collect();
    names.sort();
    assert_eq!(names, ["0.json", "0.spv", "1.json", "1.spv", "77.json"]);
}

#[test]
fn every_stage_builds_and_is_reflected() {
    use Stage::*;
    let project = Project::copy_of("tests/kernels/stages");
    project.assert_bytes_are_dxcs(&[], &[]);
    for opt in ["fast", "debug", "release"] {
        project.run(&["build", "--opt", opt]).exits(0);
        let pack = Pack::open(project.path("out/shaders.pack")).unwrap();
        let reflections: Vec<_> =
            pack.permutations().map(|(.., module)| module.reflection().unwrap()).collect();
        let stages: Vec<Stage> = reflections
            .iter()
            .flat_map(|reflection| &reflection.entry_points)
            .map(|entry| entry.stage)
            .collect();
        assert_eq!(
            stages,
            [
                Vertex,
                Fragment,
                Geometry,
                TessellationControl,
                TessellationEvaluation,
                Task,
                Mesh,
                RayGeneration,
                Miss
            ]
        );
        assert_eq!(
            (
                reflections[0].entry_points[0].inputs[0].name.as_str(),
                reflections[6].entry_points[0].group_size
            ),
            ("POSITION", Some([3, 1, 1]))
        );
        assert_eq!(
            reflections[1].binding("Linear").map(|sampler| (sampler.binding, sampler.kind)),
            Some((101, DescriptorKind::Sampler))
        );
        assert_eq!(reflections[7].binding("Scene").unwrap().kind, DescriptorKind::AccelerationStructure);
    }
}

#[test]
fn fast_takes_a_function_with_unreachable_code() {
    let source = "RWBuffer<float> Out; Buffer<float> In;
        float Pick(float x) { if (x > 1) return x * 2; else if (x > 0) return 5; else return -x; return 0; }
        [numthreads(3, 1, 1)] void main(uint i : SV_GroupIndex) { Out[i] = Pick(In[i]); }";
    let case = "[[shader.S.case]]\nname = 'c'\ngroups = [1]\nbuffers = { In.values = [2, 1, -3], Out.len = 3 }\nexpect.Out.values = [4, 5, 3]";
    let project = Project::single(case, source);
    let release = project.pack();
    project.run(&["validate", "--opt=fast"]).exits(0).says("1 passed");
    project.run(&["build", "--opt=fast"]).exits(0);
    assert!(project.read("out/shaders.pack") != release, "it fell back");
}

#[test]
fn make_and_ninja_rebuild_exactly_when_a_dependency_changes() {
    let recipe = "hlslkit build -m shaders --out out --depfile out/shaders.d";
    for (tool, file, text) in [
        ("make", "Makefile", format!("out/shaders.pack:\n\t{recipe}\n-include out/shaders.d\n")),
        (
            "ninja",
            "build.ninja",
            format!(
                "rule shaders\n  command = {recipe}\n  depfile = out/shaders.d\nbuild out/shaders.pack: shaders\n"
            ),
        ),
    ] {
        let project = Project::new(&[
            (file, &text),
            ("shaders/permutations.toml", "[shader.S]\nsource = 's.hlsl'\ninclude = ['near', 'far']"),
            ("shaders/s.hlsl", &format!("#include <v.h>\n{}", kernel("V"))),
            ("shaders/far/v.h", "#define V 1"),
        ]);
        let reruns = || {
            let reran = Ran::of(&mut project.program(tool)).exits(0).stdout.contains("Built");
            // File systems keep time in ticks.
            std::thread::sleep(std::time::Duration::from_millis(30));
            reran
        };
        assert!(reruns() && !reruns(), "{tool}");
        for (name, text) in
            [("shaders/far/v.h", "#define V 1 // the same"), ("shaders/near/v.h", "#define V 2")]
        {
            project.write(name, text);
            assert!(reruns() && !reruns(), "{tool} after {name}");
        }
        std::fs::remove_file(project.path("shaders/near/v.h")).unwrap();
        assert!(reruns() && !reruns(), "{tool} after a removal");
    }
}

#[test]
fn timings_name_the_dimensions_that_change_nothing() {
    let project = Project::single(
        "dimensions = { USED = [1, 2], DEAD = [1, 2], ALONE = [1] }",
        &format!("float Unreached() {{ return DEAD; }}\n{}", kernel("USED")),
    );
    let report = project.run(&["build", "--timings", "--json"]).exits(0).json();
    assert_eq!((&report["compiled"], &report["cached"]), (&json!(2), &json!(2)));
    assert_eq!(report["timings"]["shaders"][0]["inert_dimensions"], json!(["DEAD"]));
    assert!(report["timings"]["compiling_milliseconds"].as_f64().unwrap() > 0.0);
    let again = project.run(&["build", "--timings"]).exits(0);
    again.says("DEAD never changes the output").says("compiles took 0.0 ms");
}

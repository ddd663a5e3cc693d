use super::{defines, manifest, manifest_text};
use crate::project::{Project, Ran, files_below, kernel, test_data};

const IMPORT: [&str; 4] = ["import", "unreal", ".", "--force"];

fn demo() -> Project {
    Project::copy_of("tests/unreal-plugin")
}

/// A plugin with the shader `S`. Its class's members start on line 3 of S.cpp.
fn plugin(before: &str, members: &str) -> Project {
    let source = format!(
        "{before}\nclass FS : public FGlobalShader {{ DECLARE_GLOBAL_SHADER(FS);\n{members}\n}};
        IMPLEMENT_GLOBAL_SHADER(FS, \"/P/S.usf\", \"main\", SF_Compute);"
    );
    let module = r#"void FModule::StartupModule() {
        AddShaderSourceDirectoryMapping("/P", FPaths::ProjectPluginsDir() / TEXT("P/shaders")); }"#;
    Project::new(&[
        ("P.uplugin", "{}"),
        ("S.cpp", &source),
        ("Module.cpp", module),
        ("Shaders/S.usf", &kernel("1")),
    ])
}

/// The body starts on line 4.
fn modifying(before: &str, body: &str) -> Project {
    let head = "class FA : SHADER_PERMUTATION_INT(\"A\", 3); using FPermutationDomain = TShaderPermutationDomain<FA>; \
        static void ModifyCompilationEnvironment(const FGlobalShaderPermutationParameters& P, FShaderCompilerEnvironment& Env)";
    plugin(before, &format!("{head} {{ FPermutationDomain V(P.PermutationId);\n{body} }}"))
}

#[track_caller]
fn import_whole(project: &Project) {
    assert_eq!(project.run(&IMPORT).exits(0).stderr, "");
}

/// The import must list a point, and mark it in the manifest.
#[track_caller]
fn assert_open(project: &Project, ran: &Ran, place: &str, message: &str) {
    let is_listed = |warning: &str| warning.contains(message) && warning.contains(&format!("{place}:"));
    assert!(ran.stderr.split("warning: ").any(is_listed), "{}", ran.stderr);
    let is_marked = |line: &str| {
        line.starts_with("# TODO") && line.contains(&format!("{place}:")) && line.contains(message)
    };
    assert!(manifest_text(project).lines().any(is_marked), "{}", manifest_text(project));
}

#[test]
fn a_plugin_imports_with_unreals_ids_and_builds() {
    let project = demo();
    let ran = project.run(&["import", "unreal", ".", "-o", "ci/shaders.toml"]).exits(0);
    assert_eq!(ran.stderr, "");
    project.paste(&ran.stdout, "Next: ").exits(0).says("Built 69 permutations");

    import_whole(&project);
    let (mut ids, mut expected) = (Vec::new(), Vec::new());
    for id in 0..2 * 2 * 3 * 3 * 3u32 {
        let (half, tile, op, rank, axis) = (id % 2, 8 >> (id / 2 % 2), id / 4 % 3, 2 + id / 12 % 3, id / 36);
        if !(half == 1 && tile == 4 || op == 0 && tile == 8 && axis > 0) && axis < rank {
            let formula = ["(X)", "-(X)", "clamp(X, Range_Low, Range_High)"][op as usize];
            ids.push(id);
            expected.push(format!(
                "APPLY(X)={formula} AXIS={axis} GAIN=0.1 GROUP_SIZE=64 HALF_PRECISION={half} OP={op} RANK={rank} TILE={tile}"
            ));
        }
    }
    let manifest = manifest(&project);
    let settings = |shader: &str, id| manifest.shader(shader).unwrap().settings(id);
    assert_eq!(manifest.shader("Map").unwrap().ids(), ids);
    assert_eq!(defines(&project, "Map"), expected);
    assert_eq!(
        (settings("Map", 0).args, settings("Map", 1).args),
        (vec!["-Zpr"], vec!["-Zpr", "-enable-16bit-types"])
    );
    assert_eq!(defines(&project, "Fill3")[1], "FILL=6 GROUP_SIZE=64 HALF_PRECISION=1 TILE=8");
    assert_eq!(defines(&project, "Fill_5")[0], "FILL=5 GROUP_SIZE=64 HALF_PRECISION=0 TILE=8");
    assert_eq!((settings("TintPS", 0).entry, settings("TintPS", 0).profile), ("Tint", "ps_6_6"));

    project.run(&[&IMPORT[..], &["--engine", "4.27"]].concat()).exits(0);
    assert!(manifest_text(&project).contains("OldTint"));
}

#[test]
fn each_kind_of_dimension_counts_as_in_unreal() {
    for (declaration, values) in [
        ("BOOL(\"A\")", &[0, 1][..]),
        ("INT(\"A\", 3)", &[0, 1, 2]),
        ("RANGE_INT(\"A\", -1, 3)", &[-1, 0, 1]),
        ("ENUM_CLASS(\"A\", EMode)", &[0, 1]),
        ("SPARSE_INT(\"A\", 8, 32, 16)", &[16, 32, 8]),
    ] {
        // A vector that is constructed from nothing has id 0.
        let members = format!(
            "class FA : SHADER_PERMUTATION_{declaration}; using FPermutationDomain = TShaderPermutationDomain<FA>;
            static void ModifyCompilationEnvironment(const FParams& P, FShaderCompilerEnvironment& Env) {{
                FPermutationDomain Origin;
                Env.SetDefine(\"FIRST\", (int32)Origin.Get<FA>());
                Env.SetDefine(\"READ\", (int32)FPermutationDomain(P.PermutationId).Get<FA>()); }}"
        );
        let project = plugin("enum class EMode { Second = 1, First = 0, MAX = 2 };", &members);
        import_whole(&project);
        let expected = values.iter().map(|value| format!("A={value} FIRST={} READ={value}", values[0]));
        assert_eq!(defines(&project, "S"), expected.collect::<Vec<_>>(), "{declaration}");
    }
}

#[test]
fn files_as_windows_saves_them_give_the_same_manifest() {
    let project = demo();
    import_whole(&project);
    let clean = manifest_text(&project);
    for file in files_below(&project.path("Source")) {
        let text = format!("\u{feff}{}", std::fs::read_to_string(&file).unwrap().replace('\n', "\r\n"));
        project.write(file, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    }
    import_whole(&project);
    assert_eq!(manifest_text(&project), clean);
}

#[test]
fn a_manifest_is_replaced_only_when_asked() {
    let project = demo();
    project.write("permutations.toml", "mine");
    project.run(&["import", "unreal", "."]).exits(2).says("--force");
    project.run(&["import", "unreal", "Shaders", "--force"]).exits(2).says("found no global shader");
    assert_eq!(manifest_text(&project), "mine");
}

#[test]
fn defines_follow_cpp() {
    for (expression, text) in [
        ("7 / 2 + 0x10 + 010", "27"),
        ("~0u", "4294967295"),
        ("(uint8)257 + int32(2.9f)", "3"),
        ("(N) - 1", "4"),
        ("N > 4 && !false", "1"),
        ("1.0f / 4", "0.25"),
        ("Ratio", "2.0"),
        ("FMath::DivideAndRoundUp(N, 2) * FMath::Max(Size.X, Size.Y)", "24"),
        ("(int32)EKind::Third", "11"),
        ("*FString::Printf(TEXT(\"float%d\"), N - 1)", "float4"),
        ("TEXT(\"a \\\"b\\\" 'c'\") \" # d\"", "a \"b\" 'c' # d"),
        ("Names[0]", "only"),
        ("Twice(N)", "10"),
    ] {
        let before = "static const int32 N = 5; constexpr float Ratio = 2; const FIntPoint Size(8, 4); enum class EKind { First, Second = 10, Third }; \
            static const TCHAR* Names[] = { TEXT(\"only\") }; template <typename T> T Twice(T X) { return X + X; }";
        let project = modifying(before, &format!("Env.SetDefine(TEXT(\"X\"), {expression});"));
        import_whole(&project);
        assert_eq!(defines(&project, "S")[0], format!("A=0 X={text}"), "{expression}");
    }
    let project = modifying(
        "void Raise(int32& Value) { Value += 10; }",
        "int32 X = 0; switch (V.Get<FA>()) { case 0: X++; case 1: Raise(X); break; default: Env.SetDefine(\"A\", 7); return; }
        Env.SetDefine(\"X\", X);",
    );
    import_whole(&project);
    assert_eq!(defines(&project, "S"), ["A=0 X=11", "A=1 X=10", "A=7"]);
}

#[test]
fn a_define_that_is_not_certain_is_listed_and_not_set() {
    for (body, message) in [
        ("Env.SetDefine(\"X\", CVar.GetValueOnAnyThread());", "`X` is not set"),
        ("Env.SetDefine(\"X\", GMutable);", "`GMutable` is not a constant"),
        ("Env.SetDefine(\"X\", Loop);", "it depends on itself"),
        ("if (IsFast(P.Platform)) Env.SetDefine(\"X\", 1);", "cannot find `IsFast`"),
        ("int32 N = 1; Query(N); Env.SetDefine(\"X\", N);", "`X` is not set"),
        ("int32 N = 1; for (int32 M : All) N = M; Env.SetDefine(\"X\", N);", "`X` is not set"),
        ("int32 N = 1; auto F = [&] { N = 2; }; F(); Env.SetDefine(\"X\", N);", "`X` is not set"),
        ("FEngineThing::Configure(Env);", "cannot find `FEngineThing::Configure`"),
        ("Env.SetDefine(Name(), 1);", "this define is left out"),
        ("Env.SetRenderTargetOutputFormat(0, PF_R32_UINT);", "`SetRenderTargetOutputFormat` is left out"),
    ] {
        let project = modifying(
            "int32 GMutable = 1; const int32 Loop = Loop + 1;",
            &format!("{body}\nEnv.SetDefine(\"Y\", 2);"),
        );
        assert_open(&project, &project.run(&IMPORT).exits(0), "S.cpp:4", message);
        assert_eq!(defines(&project, "S")[0], "A=0 Y=2", "{body}");
    }
}

#[test]
fn an_unknown_condition_keeps_what_it_may_exclude() {
    let members = "class FA : SHADER_PERMUTATION_INT(\"A\", 4); using FPermutationDomain = TShaderPermutationDomain<FA>;
        static bool ShouldCompilePermutation(const FGlobalShaderPermutationParameters& P) {
            const int32 A = FPermutationDomain(P.PermutationId).Get<FA>();
            if (A == 1 && !RHISupportsWaveOperations(P.Platform)) return false;
            return A != 2 && (A != 3 || IsMobilePlatform(P.Platform)); }";
    let project = plugin("", members);
    assert_open(&project, &project.run(&IMPORT).exits(0), "S.cpp:6", "RHISupportsWaveOperations");
    assert_eq!(defines(&project, "S"), ["A=0", "A=1"]);
}

#[test]
fn a_macro_of_the_engines_build_is_listed_until_it_is_given() {
    let project = modifying(
        "#if RHI_RAYTRACING\n#define SIZE 8\n#else\n#define SIZE 4\n#endif",
        "Env.SetDefine(\"X\", SIZE);",
    );
    project.write(
        "Rays.cpp",
        "#ifdef RHI_RAYTRACING\nIMPLEMENT_GLOBAL_SHADER(FS, \"/P/S.usf\", \"Rays\", SF_Compute);\n#endif",
    );
    let ran = project.run(&IMPORT).exits(0);
    assert_open(&project, &ran, "S.cpp:8", "-D RHI_RAYTRACING=");
    assert_open(&project, &ran, "Rays.cpp:1", "-D RHI_RAYTRACING=");
    project.edit("Rays.cpp", "#ifdef", "#include \"S.cpp\"\n#ifdef");
    assert_eq!(project.run(&[&IMPORT[..], &["-D", "RHI_RAYTRACING"]].concat()).exits(0).stderr, "");
    assert_eq!(defines(&project, "S_2")[0], "A=0 X=8");
}

#[test]
fn what_is_missing_is_listed_and_the_rest_is_kept() {
    let project = plugin(
        "",
        "class FA : SHADER_PERMUTATION_BOOL(\"A\"); class FB : SHADER_PERMUTATION_ENUM_CLASS(\"B\", EGone);
        using FPermutationDomain = TShaderPermutationDomain<FB, FA, FGone>;",
    );
    let more = "IMPLEMENT_GLOBAL_SHADER(FNoClass, \"/P/Gone.usf\", \"main\", SF_Compute);
        IMPLEMENT_MATERIAL_SHADER_TYPE(, FSurface, TEXT(\"/P/S.usf\"), TEXT(\"main\"), SF_Pixel);
        class FIdle : public FOtherBase { DECLARE_GLOBAL_SHADER(FIdle); };
        IMPLEMENT_FANCY_SHADER(FFancy);
        class FNever : FGlobalShader { static bool ShouldCompilePermutation(const FParams& P) { return IsD3DPlatform(P.Platform); } };
        IMPLEMENT_GLOBAL_SHADER(FNever, \"/Elsewhere/S.usf\", \"main\", SF_Compute);";
    project.write("More.cpp", more);
    let ran = project.run(&IMPORT).exits(0);
    for (place, message) in [
        ("S.cpp:3", "cannot find `EGone::MAX`"),
        ("S.cpp:6", "cannot find `FGone`"),
        ("More.cpp:1", "cannot find `FNoClass`"),
        ("More.cpp:1", "cannot find the source /P/Gone.usf"),
        ("More.cpp:2", "generates from a material"),
        ("More.cpp:3", "cannot find the IMPLEMENT_GLOBAL_SHADER of `FIdle`"),
        ("More.cpp:3", "cannot find `FOtherBase`"),
        ("More.cpp:4", "IMPLEMENT_FANCY_SHADER"),
        ("More.cpp:6", "excludes every permutation"),
        ("More.cpp:6", "--mount /Elsewhere=Shaders"),
    ] {
        assert_open(&project, &ran, place, message);
    }
    assert_eq!(defines(&project, "S"), ["A=0", "A=1"]);
    project.run(&["build", "S"]).exits(0);
    project.run(&[&IMPORT[..], &["--mount", "/Elsewhere=Shaders"]].concat()).exits(0);
    assert!(manifest_text(&project).contains("\"/Elsewhere\" = \"Shaders\""));
}

#[test]
fn equal_names_in_other_files_do_not_mix() {
    let project = modifying(
        "#include \"Sizes.h\"\nnamespace { const int32 N = 1; }",
        "Env.SetDefine(\"X\", N + SIZE);",
    );
    project.write("Sizes.h", "#define SIZE 10");
    project.write("Other/Sizes.h", "#define SIZE 20");
    project.write("Other/S.cpp", String::from_utf8(project.read("S.cpp")).unwrap().replace("N = 1", "N = 2"));
    import_whole(&project);
    assert_eq!([&defines(&project, "S")[0], &defines(&project, "S_2")[0]], ["A=0 X=22", "A=0 X=11"]);
}

#[test]
fn code_without_end_or_bottom_is_listed() {
    let deep = |open: &str, close: &str| format!("{}1{}", open.repeat(5000), close.repeat(5000));
    let doubling: String = (1..40).map(|level| format!("#define M{level} M{0} M{0}\n", level - 1)).collect();
    for (before, body) in [
        (String::new(), "while (true) {}".to_owned()),
        ("int32 F(int32 N) { return F(N + 1); }".into(), "Env.SetDefine(\"X\", F(0));".into()),
        (
            "using A = B; using B = A; struct C : D {}; struct D : C {};".into(),
            "Env.SetDefine(\"X\", A::N + C::N);".into(),
        ),
        (String::new(), format!("Env.SetDefine(\"X\", {});", deep("(", ")"))),
        (String::new(), format!("Env.SetDefine(\"X\", {});", deep("TEXT(", ")"))),
        (String::new(), deep("{", ";}")),
        (doubling, "Env.SetDefine(\"X\", 1);".to_owned()),
    ] {
        let project = modifying(&before, &body);
        project
            .write("Deep.h", format!("#include \"Deep.h\"\n{}\n{before}\nM39", deep("namespace A {", "}")));
        let ran = project.run(&IMPORT);
        assert!([0, 2].contains(&ran.code) && ran.stderr.contains("-->"), "{ran:?}");
    }
}

#[test]
fn a_file_cut_or_holed_anywhere_never_panics() {
    let project = demo();
    let name = "Source/Demo/Private/DemoShaders.cpp";
    let text = project.read(name);
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..40 {
        let start = random.usize(..text.len());
        let end = if random.bool() { text.len() } else { text.len().min(start + random.usize(..9)) };
        project.write(name, [&text[..start], &text[end..]].concat());
        let ran = project.run(&IMPORT);
        assert!([0, 2].contains(&ran.code), "{start}..{end}: {ran:?}");
    }
}

#[test]
#[ignore = "needs Epic's files in HLSLKIT_TEST_DATA"]
fn epics_files_give_what_they_hold() {
    let project = Project::new(&[]);
    let ran = Ran::of(project.command(&["import", "unreal"]).arg(test_data("unreal"))).exits(0);
    let manifest = manifest(&project);
    assert_eq!(manifest.shader("LayerNormalization").unwrap().ids().len(), 16);
    let gather = manifest.shader("Gather").unwrap().settings(0);
    assert_eq!((gather.source, gather.entry), ("/NNEHlslShaders/NNEHlslShadersGather.usf", "Gather"));
    assert_eq!(defines(&project, "Gather"), ["DATA_TYPE=0 INDICES_TYPE=0"]);
    for (place, message) in [
        ("GatherCS.cpp:14", "`MAX_NUM_DIMENSIONS` is not set"),
        ("GatherCS.cpp:15", "`NUM_GROUP_THREADS` is not set"),
        ("GatherCS.cpp:84", "TGatherCS"),
        ("UnaryCS.cpp:34", "`ELEMENTWISE_OP(X)` is not set"),
        ("UnaryCS.cpp:97", "cannot find the source"),
        ("LayerNormalizationCS.h:20", "IMPLEMENT_GLOBAL_SHADER"),
    ] {
        assert_open(&project, &ran, place, message);
    }
}

#[test]
fn the_manifest_keeps_its_form() {
    let project = demo();
    import_whole(&project);
    insta::assert_snapshot!(manifest_text(&project));
}

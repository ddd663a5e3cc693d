use super::{defines, manifest, manifest_text};
use crate::project::{Project, Ran, kernel};

fn project(config: &str) -> Project {
    let source = format!("#include \"common.h\"\n{}", kernel("VALUE"));
    Project::new(&[
        ("src/all.cfg", config),
        ("src/a.hlsl", &source),
        ("src/my dir/b.hlsl", &source),
        ("include/common.h", ""),
    ])
}

fn import(project: &Project, options: &[&str]) -> Ran {
    project.run(&[&["import", "shadermake", "src/all.cfg", "--force"], options].concat())
}

#[test]
fn a_config_builds_as_shadermake_would() {
    let project = project(
        "// Scales.\n\n  a.hlsl\t-T cs -D VALUE={1,2.50} -D ON\r\n\"my dir\\b.hlsl\" -Tcs -DVALUE=3 -O0 -m 6_0 // old\n",
    );
    let ran = import(
        &project,
        &["-I", "include", "-D", "ALL=x", "--tRegShift", "0", "--vulkan", "1.2", "-X", "-Zpr -WX"],
    )
    .exits(0);
    assert_eq!(ran.stderr, "");
    assert_eq!(defines(&project, "a"), ["ALL=x ON=1 VALUE=1", "ALL=x ON=1 VALUE=2.50"]);
    let manifest = manifest(&project);
    let (a, b) = (manifest.shaders()[0].settings(0), manifest.shaders()[1].settings(0));
    assert_eq!((a.profile, a.vulkan.name(), a.shifts), ("cs_6_5", "1.2", [300, 100, 0, 400].map(Some)));
    assert_eq!(a.args, ["-Zpr", "-WX", "-enable-16bit-types"]);
    assert_eq!((b.source, b.profile, b.args), ("src/my dir/b.hlsl", "cs_6_0", vec!["-Zpr", "-WX", "-Od"]));
    project.paste(&ran.stdout, "Next: ").exits(0).says("Built 3 permutations in");
}

#[test]
fn braces_work_in_any_option() {
    let project = project(
        "a.hlsl -T {vs,ps} -E {one,two}_main
        a.hlsl -T cs -o out/x -s _{lo,hi} -O{1,2}
        a.hlsl -T cs -s _d -D {A,B=2} -D N={1,2}{0,5} -D F(X)={X,-X}
        a.hlsl -T cs -s _e {-D A,-D B -m 6_6}",
    );
    import(&project, &["--shader-model", "6_1", "--no-shifts"]).exits(0);
    let manifest = manifest(&project);
    let summary = |shader: &hlslkit::manifest::Shader| {
        let last = shader.settings(*shader.ids().last().unwrap());
        format!(
            "{} {} {} {} {}",
            shader.name(),
            shader.ids().len(),
            last.profile,
            last.entry,
            last.args.concat()
        )
    };
    assert_eq!(
        manifest.shaders().iter().map(summary).collect::<Vec<_>>(),
        [
            "a 2 vs_6_1 two_main ",
            "a_ps 2 ps_6_1 two_main ",
            "out_x_a_lo 1 cs_6_1 main -O1",
            "out_x_a_lo_cs 1 cs_6_1 main -O2",
            "out_x_a_hi 1 cs_6_1 main -O1",
            "out_x_a_hi_cs 1 cs_6_1 main -O2",
            "a_d 16 cs_6_1 main ",
            "a_e 1 cs_6_1 main ",
            "a_e_cs 1 cs_6_6 main -enable-16bit-types",
        ]
    );
    let all = defines(&project, "a_d");
    assert_eq!([&all[0], &all[15]], ["A=1 F(X)=X N=10", "B=2 F(X)=-X N=25"]);
    assert_eq!(manifest.shaders()[0].settings(0).shifts, [None; 4]);
}

#[test]
fn compiler_options_may_be_quoted() {
    let project = project("a.hlsl -T cs -m 6_0");
    import(&project, &["-X", r#"-Zpr "-Imy dir""#]).exits(0);
    assert_eq!(manifest(&project).shaders()[0].settings(0).args, ["-Zpr", "-Imy dir"]);
    import(&project, &["-X", "\"-Zpr"]).exits(2).says("ends inside a quote");
}

#[test]
fn conditions_choose_lines() {
    let project = project(
        "#ifdef RT\na.hlsl -T cs -s _rt\n#else\n#if 1\na.hlsl -T cs -s _plain\n#else\nnever\n#endif\n#endif\n#if 0\n#if 1\nnever\n#endif\n#endif",
    );
    for (options, name) in [(&[][..], "a_plain"), (&["-D", "RT"], "a_rt")] {
        import(&project, options).exits(0);
        assert_eq!(
            manifest(&project).shaders().iter().map(|shader| shader.name()).collect::<Vec<_>>(),
            [name]
        );
    }
}

#[test]
fn a_bad_line_is_named_and_nothing_is_written() {
    for (line, message) in [
        ("a.hlsl", "needs a stage"),
        ("a.hlsl -T cs -Q", "`-Q` is not an option"),
        ("a.hlsl -T cs -E", "`-E` needs a value"),
        ("a.hlsl -T cs -D A={0,1", "`{` is not closed"),
        ("a.hlsl -T cs -D A={0,{1,2}}", "cannot be nested"),
        ("a.hlsl -T cs -m 6", "not a shader model"),
        (&format!("a.hlsl -T cs -s {}", "{0,1}".repeat(40)), "limit"),
        ("#if X > 1", "ShaderMake has only"),
        ("#ifdef X", "no `#endif`"),
        ("#else", "has no `#if`"),
    ] {
        let project = project(&format!("a.hlsl -T cs\n{line}"));
        import(&project, &[]).exits(2).says(message).says("all.cfg:2:");
        assert!(!project.path("permutations.toml").exists());
    }
}

#[test]
fn what_a_manifest_cannot_hold_is_marked() {
    let project = project("a.hlsl -T cs -D ALL=2\ngone.hlsl -T cs\na.hlsl -T zs");
    import(&project, &["-D", "ALL"]).exits(0).says("there: 3 points.");
    let text = manifest_text(&project);
    for mark in
        ["all.cfg:1: `-D ALL`", "all.cfg:2: cannot find `gone.hlsl`", "all.cfg:3: this shader is left out"]
    {
        assert!(text.contains(&format!("# TODO src/{mark}")), "{text}");
    }
    assert_eq!(defines(&project, "a"), ["ALL=1"]);
}

#[test]
fn the_manifest_keeps_its_form() {
    let project = project(
        r#"a.hlsl -T cs -D VALUE={1,2.50,-3} -D ON -D F(X)={X,-X} -D TINY=1e-7 -D HALF=0.5 -D HEX=0x10
        "my dir\b.hlsl" -T {vs,ps} -E {one,two}_main -O0 -m 6_0 --compilerOptionsSPIRV "-Zpr -WX"
        a.hlsl -T cs -s _d -D {A,B=2,} -D {C=-1,D=é} -D PATH=a\b -D IT='s --compilerOptionsDXIL -Qstrip_debug
        gone.hlsl -T zs"#,
    );
    import(&project, &["-I", "include", "-D", "TEXT=\"a\"", "-D", "BOTH='\"\t"]).exits(0);
    insta::assert_snapshot!(manifest_text(&project));
}

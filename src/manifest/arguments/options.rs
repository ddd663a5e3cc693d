//! DXC's option table, with what each option means for a build.
//!
//! It lists the options of DXC 1.7 to 1.9 that can be part of a compile. An option that is missing here is still
//! passed on, but the build then takes no shortcut.

/// How an option takes its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum ValueForm {
    Flag,
    /// The value follows the name in the same word.
    Joined,
    /// This many words follow the name.
    Separate(usize),
    JoinedOrSeparate,
}

/// What a build must know about an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Effect {
    /// It acts only through the preprocessed text or as a setting, and every cache key holds both.
    Plain,
    /// Its value defines a macro.
    Define,
    /// Its value is a folder to search for includes.
    IncludeFolder,
    /// Its value names a macro, which DXC expands at the end of the source.
    ReadsMacro,
    /// Its value names a file that DXC copies byte for byte.
    ReadsBinaryFile,
    /// The module will hold source text, line numbers or the command line.
    DebugInfo,
    /// The module keeps resources that its code does not use.
    KeepsUnused,
    /// It steers the passes that run after DXC's front end, in a way that `--opt fast` does not follow.
    SteersOptimiser,
    NoValidation,
    ScalarLayout,
    GlLayout,
    InvertY,
    UnknownImageFormat,
    /// It may switch on a warning of unused code, which pruning would change.
    EnablesWarning,
    WarningsAsErrors,
    /// It changes how DXC prints diagnostics, which hlslkit reads and prints in its own way.
    DiagnosticFormat,
    /// The manifest has a key of this name for it.
    Setting(&'static str),
    /// DXC would give something other than a module.
    NoModule,
    /// It may make DXC read anything, comments included.
    Unknown,
}

/// One row of the table.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct DxcOption {
    pub(super) name: &'static str,
    pub(super) form: ValueForm,
    pub(super) effect: Effect,
    /// Whether `/` may stand for its `-`.
    pub(super) takes_slash: bool,
    /// Whether DXC refuses it without `-spirv`.
    pub(super) is_spirv_only: bool,
}

impl DxcOption {
    const fn means(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }
}

/// An option that may start with `-` or `/`.
const fn any(name: &'static str, form: ValueForm) -> DxcOption {
    DxcOption { name, form, effect: Effect::Plain, takes_slash: true, is_spirv_only: false }
}

/// An option that must start with `-`.
const fn dash(name: &'static str, form: ValueForm) -> DxcOption {
    DxcOption { takes_slash: false, ..any(name, form) }
}

const fn spirv(name: &'static str, form: ValueForm) -> DxcOption {
    DxcOption { is_spirv_only: true, ..dash(name, form) }
}

use Effect::*;
use ValueForm::*;

pub(super) const OPTIONS: &[DxcOption] = &[
    // The preprocessor and the language.
    any("D", JoinedOrSeparate).means(Define),
    any("I", JoinedOrSeparate).means(IncludeFolder),
    any("E", JoinedOrSeparate).means(Setting("entry")),
    any("T", JoinedOrSeparate).means(Setting("profile")),
    any("HV", Separate(1)).means(Setting("hlsl")),
    any("enable-16bit-types", Flag),
    any("enable-payload-qualifiers", Flag),
    any("disable-payload-qualifiers", Flag),
    any("flegacy-macro-expansion", Flag),
    any("ignore-line-directives", Flag),
    any("encoding", Separate(1)).means(Unknown),
    any("Gec", Flag),
    any("Ges", Flag),
    any("Zpc", Flag),
    any("Zpr", Flag),
    // Diagnostics.
    dash("W", Joined).means(EnablesWarning),
    dash("Wno-", Joined),
    dash("Werror", Flag).means(WarningsAsErrors),
    dash("Wdocumentation", Joined).means(Unknown),
    dash("Weverything", Flag).means(Unknown),
    any("WX", Flag).means(WarningsAsErrors),
    any("no-warnings", Flag),
    any("nologo", Flag),
    dash("Qunused-arguments", Flag),
    dash("fdiagnostics-color", Flag).means(DiagnosticFormat),
    dash("fdiagnostics-format=", Joined).means(DiagnosticFormat),
    dash("fdiagnostics-show-option", Flag),
    dash("fno-diagnostics-show-option", Flag),
    dash("ferror-limit=", Joined),
    dash("fdisable-loc-tracking", Flag),
    // Optimisation.
    any("Od", Flag).means(KeepsUnused),
    any("O0", Flag).means(KeepsUnused),
    any("O1", Flag),
    any("O2", Flag),
    any("O3", Flag),
    any("Gfa", Flag),
    any("Gfp", Flag),
    any("Gis", Flag),
    any("denorm", JoinedOrSeparate),
    dash("ffinite-math-only", Flag),
    dash("fno-finite-math-only", Flag),
    dash("fnew-inlining-behavior", Flag),
    any("opt-disable", Separate(1)),
    any("opt-enable", Separate(1)),
    any("opt-select", Separate(2)),
    any("memdep-block-scan-limit", Separate(1)),
    any("preserve-intermediate-values", Flag),
    any("precise-output", Separate(1)),
    any("enable-lifetime-markers", Flag),
    any("disable-lifetime-markers", Flag),
    any("force-zero-store-lifetimes", Flag),
    any("all-resources-bound", Flag),
    any("all_resources_bound", Flag),
    any("res-may-alias", Flag),
    any("res_may_alias", Flag),
    // Signatures, bindings and libraries.
    any("pack-optimized", Flag).means(SteersOptimiser),
    any("pack_optimized", Flag).means(SteersOptimiser),
    any("pack-prefix-stable", Flag),
    any("pack_prefix_stable", Flag),
    any("no-legacy-cbuf-layout", Flag),
    any("not_use_legacy_cbuf_load", Flag),
    any("flegacy-resource-reservation", Flag),
    any("auto-binding-space", Separate(1)),
    any("binding-table-define", Separate(1)).means(ReadsMacro),
    any("import-binding-table", JoinedOrSeparate),
    any("default-linkage", Separate(1)),
    any("export-shaders-only", Flag),
    any("exports", Separate(1)),
    // The container.
    any("rootsig-define", Separate(1)).means(ReadsMacro),
    any("force-rootsig-ver", JoinedOrSeparate),
    any("force_rootsig_ver", JoinedOrSeparate),
    any("setrootsignature", JoinedOrSeparate).means(ReadsBinaryFile),
    any("setprivate", JoinedOrSeparate).means(ReadsBinaryFile),
    any("validator-version", Separate(1)),
    any("Vd", Flag).means(NoValidation),
    any("Qkeep_reflect_in_dxil", Flag),
    any("Qstrip_debug", Flag),
    any("Qstrip_priv", Flag),
    any("Qstrip_reflect", Flag),
    any("Qstrip_reflect_from_dxil", Flag),
    any("Qstrip_rootsignature", Flag),
    any("Zsb", Flag),
    // Debug information.
    any("Zi", Flag).means(DebugInfo),
    any("Zs", Flag).means(DebugInfo),
    any("Zss", Flag).means(DebugInfo),
    any("Qembed_debug", Flag),
    any("Qpdb_in_private", Flag),
    any("Qsource_in_debug_module", Flag),
    // Other outputs.
    any("Fc", JoinedOrSeparate).means(NoModule),
    any("Fh", JoinedOrSeparate).means(NoModule),
    any("Fi", JoinedOrSeparate).means(NoModule),
    any("Fo", JoinedOrSeparate).means(NoModule),
    any("MF", JoinedOrSeparate).means(NoModule),
    any("M", Flag).means(NoModule),
    any("MD", Flag).means(NoModule),
    any("P", Flag).means(NoModule),
    any("Po", Flag).means(NoModule),
    any("Odump", Flag).means(NoModule),
    any("ast-dump", Flag).means(NoModule),
    any("dumpbin", Flag).means(NoModule),
    any("fcgl", Flag).means(NoModule),
    any("help", Flag).means(NoModule),
    any("?", Flag).means(NoModule),
    dash("-version", Flag).means(NoModule),
    // These rows only keep a value, which may be a path, from being read as an option.
    any("Fd", JoinedOrSeparate).means(Unknown),
    any("Fe", JoinedOrSeparate).means(Unknown),
    any("Fre", Separate(1)).means(Unknown),
    any("Frs", Separate(1)).means(Unknown),
    any("Fsh", Separate(1)).means(Unknown),
    any("Vn", JoinedOrSeparate).means(Unknown),
    any("getprivate", JoinedOrSeparate).means(Unknown),
    any("verifyrootsignature", JoinedOrSeparate).means(Unknown),
    // SPIR-V.
    spirv("spirv", Flag),
    spirv("Oconfig=", Joined).means(SteersOptimiser),
    spirv("Wno-vk-emulated-features", Joined),
    spirv("Wno-vk-ignored-features", Joined),
    spirv("fspv-debug=", Joined).means(DebugInfo),
    spirv("fspv-enable-maximal-reconvergence", Flag),
    spirv("fspv-entrypoint-name=", Joined),
    spirv("fspv-extension=", Joined),
    spirv("fspv-fix-func-call-arguments", Flag),
    spirv("fspv-flatten-resource-arrays", Flag),
    spirv("fspv-max-id", Separate(1)),
    spirv("fspv-preserve-bindings", Flag).means(KeepsUnused),
    spirv("fspv-preserve-interface", Flag),
    spirv("fspv-reduce-load-size", Flag).means(SteersOptimiser),
    spirv("fspv-reflect", Flag),
    spirv("fspv-target-env=", Joined).means(Setting("vulkan")),
    spirv("fspv-use-descriptor-heap", Flag),
    spirv("fspv-use-emulated-heap", Flag),
    spirv("fspv-use-legacy-buffer-matrix-order", Flag),
    spirv("fspv-use-unknown-image-format", Flag).means(UnknownImageFormat),
    spirv("fspv-use-vulkan-memory-model", Flag),
    spirv("fvk-auto-shift-bindings", Flag),
    spirv("fvk-b-shift", Separate(2)),
    spirv("fvk-s-shift", Separate(2)),
    spirv("fvk-t-shift", Separate(2)),
    spirv("fvk-u-shift", Separate(2)),
    spirv("fvk-bind-counter-heap", Separate(2)),
    spirv("fvk-bind-globals", Separate(2)),
    spirv("fvk-bind-register", Separate(4)),
    spirv("fvk-bind-resource-heap", Separate(2)),
    spirv("fvk-bind-sampler-heap", Separate(2)),
    spirv("fvk-invert-y", Flag).means(InvertY),
    spirv("fvk-stage-io-order=", Joined),
    spirv("fvk-support-nonzero-base-instance", Flag),
    spirv("fvk-support-nonzero-base-vertex", Flag),
    spirv("fvk-use-dx-layout", Flag).means(ScalarLayout),
    spirv("fvk-use-dx-position-w", Flag),
    spirv("fvk-use-gl-layout", Flag).means(GlLayout),
    spirv("fvk-use-scalar-layout", Flag).means(ScalarLayout),
    spirv("vkbr", Separate(4)),
    // A SPIR-V option of a later release is unknown, and DXIL must still be spared it.
    spirv("fspv-", Joined).means(Unknown),
    spirv("fvk-", Joined).means(Unknown),
];

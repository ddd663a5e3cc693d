//! The manifest as it is written. The comments here are what editors show, through the JSON Schema.

use indexmap::IndexMap;
use serde::Deserialize;

use super::case::CaseSyntax;
use super::toml_types::{At, Never, OneOf, Plain};
use crate::Target;

pub(super) type Defines = IndexMap<At<String>, At<Plain>>;
pub(super) type Dimensions = IndexMap<At<String>, At<DimensionSyntax>>;
pub(super) type DimensionSyntax = OneOf<DimensionWord, Vec<At<Plain>>, DimensionTable>;
pub(super) type Variants =
    OneOf<Never, Vec<At<String>>, IndexMap<At<String>, At<OneOf<Plain, Never, Defines>>>>;

/// Declares tables that refuse unknown keys and appear in the JSON Schema.
macro_rules! tables {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, serde::Deserialize)]
        #[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
        #[serde(deny_unknown_fields)]
        $item
    )*};
}
pub(super) use tables;

/// Declares a table with the compile settings. serde's `flatten` would lose positions.
macro_rules! table_with_settings {
    ($(#[$attribute:meta])* $name:ident { $($own:tt)* }) => {
        tables! {
            $(#[$attribute])*
            pub(super) struct $name {
                $($own)*
                /// The entry point's function. The default is "main".
                entry: Option<At<String>>,
                /// The stage and shader model, such as "ps_6_5". The default is "cs_6_0".
                profile: Option<At<String>>,
                /// The Vulkan version to target, from "1.0" to "1.4". The default is "1.1".
                vulkan: Option<At<Plain>>,
                /// The HLSL language version, such as 2018. The default is 2021.
                hlsl: Option<At<Plain>>,
                /// Folders to search for includes, on disk or virtual.
                #[serde(default)]
                include: Vec<At<String>>,
                /// More arguments for DXC, one word each.
                #[serde(default)]
                args: Vec<At<String>>,
                /// Macros. true and false become 1 and 0.
                #[serde(default)]
                defines: Defines,
                /// What to add to register numbers to make Vulkan bindings.
                shifts: Option<Shifts>,
                /// What an access out of range does on the host: "vulkan", the default, leaves it undefined; with "direct3d" it reads 0 and writes nothing.
                bounds: Option<At<Plain>>,
                /// The wave sizes that a shader with wave operations must be right at. The default is [8, 16, 32, 64].
                wave_sizes: Option<At<Vec<At<i64>>>>,
            }
        }

        impl $name {
            pub(super) fn settings(&self) -> SettingsSyntax<'_> {
                let Self { entry, profile, vulkan, hlsl, include, args, defines, shifts, bounds, wave_sizes, .. } = self;
                SettingsSyntax { entry, profile, vulkan, hlsl, include, args, defines, shifts, bounds, wave_sizes }
            }
        }
    };
}

pub(super) struct SettingsSyntax<'a> {
    pub(super) entry: &'a Option<At<String>>,
    pub(super) profile: &'a Option<At<String>>,
    pub(super) vulkan: &'a Option<At<Plain>>,
    pub(super) hlsl: &'a Option<At<Plain>>,
    pub(super) include: &'a [At<String>],
    pub(super) args: &'a [At<String>],
    pub(super) defines: &'a Defines,
    pub(super) shifts: &'a Option<Shifts>,
    pub(super) bounds: &'a Option<At<Plain>>,
    pub(super) wave_sizes: &'a Option<At<Vec<At<i64>>>>,
}

table_with_settings! {
    /// Settings for every shader.
    Compile {
        /// What to compile to, beside SPIR-V.
        pub(super) targets: Option<Vec<Target>>,
        /// Settings for the permutations that meet a condition, in every shader that has its names.
        #[serde(default)]
        pub(super) when: Vec<When>,
    }
}

table_with_settings! {
    /// Settings for the permutations that meet a condition.
    When {
        /// The condition, such as 'PRECISION == "Half"'.
        #[serde(rename = "where")]
        pub(super) condition: At<String>,
    }
}

table_with_settings! {
    /// A source file and its permutations.
    ShaderSyntax {
        /// A file, or a virtual path under a mount.
        pub(super) source: At<String>,
        /// Only combinations that meet this condition are compiled.
        #[serde(rename = "where")]
        pub(super) condition: Option<At<String>>,
        /// What to compile to beside SPIR-V, in place of the list in [compile].
        pub(super) targets: Option<Vec<Target>>,
        /// What varies. The first dimension varies fastest in the id.
        #[serde(default)]
        pub(super) dimensions: Dimensions,
        /// Settings for the permutations that meet a condition.
        #[serde(default)]
        pub(super) when: Vec<When>,
        /// What the host binds, by name, each with its HLSL type. A permutation that uses anything else fails.
        pub(super) parameters: Option<At<IndexMap<At<String>, At<String>>>>,
        /// Dimensions that a normal build holds at their default, and that `bench --tune` searches.
        #[serde(default)]
        pub(super) tuning: Dimensions,
        /// What `validate` runs and expects.
        #[serde(default)]
        pub(super) case: Vec<At<CaseSyntax>>,
        /// A program that supplies cases, as ["python3", "reference.py"], or a built-in reference such as "nne/split".
        pub(super) reference: Option<At<OneOf<String, Vec<String>, Never>>>,
    }
}

tables! {
    /// An hlslkit manifest. Paths are relative to it.
    #[cfg_attr(feature = "cli", schemars(title = "permutations.toml"))]
    pub(super) struct Document {
        pub(super) compile: Option<Compile>,
        /// Virtual paths, each with its folder or its folders in search order.
        #[serde(default)]
        pub(super) mounts: IndexMap<At<String>, OneOf<String, Vec<String>, Never>>,
        /// Dimensions that a shader can take with NAME = "shared".
        #[serde(default)]
        pub(super) dimensions: Dimensions,
        /// The shaders, by name.
        #[serde(default)]
        pub(super) shader: IndexMap<At<String>, ShaderSyntax>,
    }

    /// An offset for each kind of register, in every space.
    pub(super) struct Shifts {
        /// Constant buffers.
        pub(super) b: Option<u32>,
        /// Samplers.
        pub(super) s: Option<u32>,
        /// Textures and read-only buffers.
        pub(super) t: Option<u32>,
        /// Writable resources.
        pub(super) u: Option<u32>,
    }

    /// A dimension. Give one of: min and max, values, variants, entry.
    pub(super) struct DimensionTable {
        /// The macro to set, such as "APPLY(X)". The default is the dimension's name.
        pub(super) define: Option<At<String>>,
        /// The first value of a range.
        pub(super) min: Option<i64>,
        /// The last value of a range.
        pub(super) max: Option<i64>,
        /// Integers or strings.
        pub(super) values: Option<Vec<At<Plain>>>,
        /// Named choices, each the macro's text or a table of defines; {} defines nothing. An array of names counts from 0.
        pub(super) variants: Option<Variants>,
        /// For a tuning dimension, the value of a normal build. Without it, the first.
        pub(super) default: Option<At<Plain>>,
        /// Entry points to choose among.
        pub(super) entry: Option<Vec<At<String>>>,
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", expecting = r#""bool", "flag", "shared", an array or a table"#)]
pub(super) enum DimensionWord {
    /// Defined as 0 or 1.
    Bool,
    /// Undefined, or defined as 1: for #ifdef.
    Flag,
    /// The dimension of this name in the top-level [dimensions].
    Shared,
}

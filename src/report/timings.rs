//! `build --timings`: where the compile time goes, and which dimensions could go.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::time::Duration;

use serde::Serialize;

use crate::build::{Build, FallbackModule};
use crate::diagnostic::counted;
use crate::pack::{Pack, Shader};
use crate::permutation::Values;

const SLOWEST: usize = 10;

#[derive(Serialize)]
pub(crate) struct CompileTimes<'a> {
    /// What the modules that this build compiled took together.
    compiling_milliseconds: f64,
    slowest: Vec<PermutationTime<'a>>,
    shaders: Vec<ShaderTotal<'a>>,
    fallbacks: Vec<FallbackEntry<'a>>,
}

#[derive(Serialize)]
struct FallbackEntry<'a> {
    shader: &'a str,
    id: u32,
    values: Values<'a>,
    reason: &'a str,
}

#[derive(Serialize)]
struct PermutationTime<'a> {
    shader: &'a str,
    id: u32,
    values: Values<'a>,
    milliseconds: f64,
}

#[derive(Serialize)]
struct ShaderTotal<'a> {
    shader: &'a str,
    permutations: usize,
    modules: usize,
    milliseconds: f64,
    inert_dimensions: Vec<&'a str>,
}

impl<'a> CompileTimes<'a> {
    pub(crate) fn of(build: &'a Build) -> Self {
        let milliseconds = |time: &Duration| time.as_secs_f64() * 1e3;
        let mut seen = HashSet::new();
        let distinct = build
            .pack
            .permutations()
            .zip(&build.compile_times)
            .filter(|((shader, _, module), _)| seen.insert((shader.name(), module.digest())));
        let mut slowest: Vec<PermutationTime> = distinct
            .map(|((shader, id, _), time)| PermutationTime {
                shader: shader.name(),
                id,
                values: shader.space().values(id),
                milliseconds: milliseconds(time),
            })
            .collect();
        let total = |shader: &'a Shader| {
            let times = || slowest.iter().filter(|time| time.shader == shader.name());
            let inert_dimensions = inert_dimensions(&build.pack, shader);
            ShaderTotal {
                shader: shader.name(),
                permutations: shader.ids().len(),
                modules: times().count(),
                milliseconds: times().map(|time| time.milliseconds).sum(),
                inert_dimensions,
            }
        };
        let mut shaders: Vec<ShaderTotal> = build.pack.shaders().iter().map(total).collect();
        shaders.sort_by(|a, b| b.milliseconds.total_cmp(&a.milliseconds));
        slowest.sort_by(|a, b| b.milliseconds.total_cmp(&a.milliseconds));
        slowest.truncate(SLOWEST);
        let mut fallbacks = Vec::new();
        for FallbackModule { shader, id, reason } in &build.fallbacks {
            if let Ok(built) = build.pack.shader(shader) {
                fallbacks.push(FallbackEntry { shader, id: *id, values: built.space().values(*id), reason });
            }
        }
        Self { compiling_milliseconds: milliseconds(&build.time_compiling), slowest, shaders, fallbacks }
    }
}

/// Dimensions that were varied with all else equal, and never changed the module.
fn inert_dimensions<'a>(pack: &Pack, shader: &'a Shader) -> Vec<&'a str> {
    let space = shader.space();
    let is_inert = |dimension: usize| {
        let mut modules = HashMap::new();
        let agrees = shader.ids().iter().all(|&id| {
            let module = pack.get_by_id(shader.name(), id).ok().map(|module| module.digest());
            *modules.entry(space.with_choice(id, dimension, 0)).or_insert(module) == module
        });
        agrees && modules.len() < shader.ids().len()
    };
    space
        .dimensions()
        .iter()
        .enumerate()
        .filter(|(at, _)| is_inert(*at))
        .map(|(_, dimension)| dimension.name.as_str())
        .collect()
}

impl fmt::Display for CompileTimes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "This build's compiles took {:.1} ms together.\n", self.compiling_milliseconds)?;
        writeln!(f, "Slowest permutations, as timed when they were compiled:")?;
        for time in &self.slowest {
            writeln!(f, "{:10.1} ms  {} #{} {}", time.milliseconds, time.shader, time.id, time.values)?;
        }
        writeln!(f, "\nShaders:")?;
        for total in &self.shaders {
            writeln!(
                f,
                "{:10.1} ms  {}: {}, {}",
                total.milliseconds,
                total.shader,
                counted(total.permutations, "permutation"),
                counted(total.modules, "distinct module")
            )?;
            for dimension in &total.inert_dimensions {
                writeln!(f, "{:15}{dimension} never changes the output", "")?;
            }
        }
        if !self.fallbacks.is_empty() {
            writeln!(f, "\nLeft to DXC's optimiser:")?;
        }
        for FallbackEntry { shader, id, values, reason } in &self.fallbacks {
            writeln!(f, "{:15}{}: {reason}", "", format!("{shader} #{id} {values}").trim_end())?;
        }
        writeln!(f)
    }
}

//! The work that a build hands to its executor.
//!
//! Every action but [`Preprocess`] is closed: it names all its inputs, with files by their hashes.

use std::io;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::worker::Tools;
use crate::build::inputs::Inputs;
use crate::dxc::{DxcOutput, Invocation, LoadResult, Step, Version};
#[cfg(feature = "spirv-tools")]
use crate::khronos::{Environment, Objection};
use crate::optimise;
use crate::pack::Blob;

pub(in crate::build) trait Action: Into<AnyAction> {
    type Output: Serialize + DeserializeOwned;
    /// The subject of the message if the worker dies.
    const TOOL: &str;
    const NEEDS_DXC: bool;

    /// Runs in the worker. An error ends the worker.
    fn perform(self, tools: &mut Tools) -> io::Result<Self::Output>;
}

/// Declares the message that carries any one of the actions to a worker.
macro_rules! any_action {
    ($($(#[$condition:meta])? $action:ident),* $(,)?) => {
        #[derive(Serialize, Deserialize)]
        pub(in crate::build) enum AnyAction {
            $($(#[$condition])? $action($action)),*
        }

        impl AnyAction {
            pub(super) fn perform_and_reply(self, tools: &mut Tools) -> io::Result<()> {
                match self {
                    $($(#[$condition])? Self::$action(action) => tools.perform_and_reply(action)),*
                }
            }
        }

        $($(#[$condition])? impl From<$action> for AnyAction {
            fn from(action: $action) -> Self {
                Self::$action(action)
            }
        })*
    };
}

any_action! {
    LoadDxc,
    Preprocess,
    Compile,
    ReflectDxil,
    #[cfg(feature = "spirv-tools")]
    Validate,
    Optimise,
    #[cfg(feature = "translate")]
    Translate,
}

/// Prepares a worker for the actions that need DXC. The executor sends it.
#[derive(Serialize, Deserialize)]
pub(in crate::build) struct LoadDxc {
    pub(super) library: PathBuf,
}

impl Action for LoadDxc {
    type Output = LoadResult;
    const TOOL: &str = "DXC";
    const NEEDS_DXC: bool = false;

    fn perform(self, tools: &mut Tools) -> io::Result<LoadResult> {
        Ok(tools.load_dxc(&self.library))
    }
}

/// Finds out which files a permutation reads, so it must run where the sources are.
#[derive(Serialize, Deserialize)]
pub(in crate::build) struct Preprocess {
    pub(in crate::build) step: Step,
    pub(in crate::build) invocation: Invocation,
}

impl Action for Preprocess {
    type Output = DxcOutput;
    const TOOL: &str = "DXC";
    const NEEDS_DXC: bool = true;

    fn perform(self, tools: &mut Tools) -> io::Result<DxcOutput> {
        tools.run_dxc(self.step, &self.invocation, None)
    }
}

/// Runs DXC on the listed files. Any other file is missing to it, and shows in the output's names.
#[derive(Serialize, Deserialize)]
pub(in crate::build) struct Compile {
    pub(in crate::build) step: Step,
    pub(in crate::build) invocation: Invocation,
    pub(in crate::build) inputs: Inputs,
}

impl Action for Compile {
    type Output = (DxcOutput, Version);
    const TOOL: &str = "DXC";
    const NEEDS_DXC: bool = true;

    fn perform(self, tools: &mut Tools) -> io::Result<Self::Output> {
        Ok((tools.run_dxc(self.step, &self.invocation, Some(&self.inputs))?, tools.dxc()?.version()))
    }
}

/// Gives a container's interface as JSON, unless DXC cannot reflect it.
#[derive(Serialize, Deserialize)]
pub(in crate::build) struct ReflectDxil {
    pub(in crate::build) container: Blob,
    pub(in crate::build) invocation: Invocation,
}

impl Action for ReflectDxil {
    type Output = Option<Blob>;
    const TOOL: &str = "DXC's reflection";
    const NEEDS_DXC: bool = true;

    fn perform(self, tools: &mut Tools) -> io::Result<Option<Blob>> {
        let Some(interface) = tools.dxc()?.reflect_dxil(self.container.bytes(), &self.invocation) else {
            return Ok(None);
        };
        Ok(Some(Blob::new(&serde_json::to_vec(&interface)?)))
    }
}

/// Runs Khronos' validator, which aborts on some modules.
#[cfg(feature = "spirv-tools")]
#[derive(Serialize, Deserialize)]
pub(in crate::build) struct Validate {
    pub(in crate::build) spirv: Blob,
    pub(in crate::build) environment: Environment,
}

#[cfg(feature = "spirv-tools")]
impl Action for Validate {
    type Output = Result<(), Objection>;
    const TOOL: &str = "Khronos' validator";
    const NEEDS_DXC: bool = false;

    fn perform(self, _: &mut Tools) -> io::Result<Self::Output> {
        Ok(crate::khronos::validate(self.spirv.words(), self.environment))
    }
}

/// Runs the optimiser of `--opt fast` on the front end's output.
#[derive(Serialize, Deserialize)]
pub(in crate::build) struct Optimise {
    pub(in crate::build) spirv: Blob,
    pub(in crate::build) options: optimise::LateOptions,
}

impl Action for Optimise {
    type Output = Result<Blob, optimise::Fallback>;
    const TOOL: &str = "the optimiser";
    const NEEDS_DXC: bool = false;

    fn perform(self, _: &mut Tools) -> io::Result<Self::Output> {
        let result = optimise::optimise(self.spirv.words(), self.options);
        Ok(result.map(|words| Blob::new(bytemuck::cast_slice(&words))))
    }
}

/// Runs the lowering and naga, which can overflow the stack or hang.
#[cfg(feature = "translate")]
#[derive(Serialize, Deserialize)]
pub(in crate::build) struct Translate {
    pub(in crate::build) spirv: Blob,
    pub(in crate::build) hints: crate::translate::Hints,
    pub(in crate::build) targets: Vec<crate::Target>,
}

#[cfg(feature = "translate")]
impl Action for Translate {
    type Output = crate::translate::Results;
    const TOOL: &str = "the translator";
    const NEEDS_DXC: bool = false;

    fn perform(self, _: &mut Tools) -> io::Result<Self::Output> {
        Ok(crate::translate::translate(self.spirv.words(), self.hints, &self.targets))
    }
}

//! The check stage: validates and reflects a module, and notes what its user should be told.
//!
//! Its key is the module's hash with the options. Its output is cached in the module's entry.

use std::collections::HashMap;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::executor::ReflectDxil;
use super::inputs::Inputs;
use super::outcome::Fault;
use super::shared_bindings::{self, SharedBinding};
use super::{FailureKind, Stop};
use crate::dxc::{Backend, Invocation};
use crate::manifest::arguments::Effect;
use crate::pack::Blob;
use crate::reflection::Reflection;
use crate::spirv::{self, SpirvError};
use crate::{Digest, locked};

/// Whether this program links Khronos' validator. Without it, DXC's own copy runs.
pub(super) const HAS_VALIDATOR: bool = cfg!(feature = "spirv-tools");

/// The output of this stage.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Checked {
    /// As JSON.
    pub(super) reflection: Blob,
    /// False if Khronos' validator has yet to see the module.
    pub(super) is_validated: bool,
    pub(super) concerns: Vec<Concern>,
}

/// Something wrong with a module. It names no source line, so it holds wherever the module is used.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Concern {
    /// A validator objects to it. That is fatal if DXC's own validator does.
    InvalidSpirv {
        objection: String,
        is_fatal: bool,
    },
    SharedBinding(SharedBinding),
    /// It declares a vendor's extension that its code does not use. `used` are the other extensions.
    UnusedExtension {
        name: String,
        used: Vec<String>,
    },
    /// It has a construct that these targets lack.
    Untranslatable {
        construct: String,
        help: String,
        targets: Vec<crate::Target>,
    },
}

pub(super) struct CheckStage<'a> {
    context: &'a Context<'a>,
    /// The modules that have passed without an objection in this build.
    passed: Mutex<HashMap<Digest, Checked>>,
}

impl<'a> CheckStage<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        Self { context, passed: Mutex::default() }
    }

    /// Checks a module that DXC has compiled. DXC's own validator decides where ours objects.
    #[cfg_attr(not(feature = "spirv-tools"), allow(unused_variables))]
    pub(super) fn run(
        &self,
        backend: Backend,
        invocation: &Invocation,
        inputs: &Inputs,
        code: &Blob,
    ) -> Result<Checked, Stop> {
        if backend == Backend::Dxil {
            return self.reflect_dxil(invocation, code);
        }
        #[cfg(feature = "spirv-tools")]
        if let Err(objection) = self.validate(invocation, code) {
            if let Some(objection) = objection.clone().filter(|_| passes_resource_in_variable(code)) {
                let concerns = vec![Concern::InvalidSpirv { objection, is_fatal: true }];
                return Err(Fault { concerns, ..Fault::new(FailureKind::Invalid, Vec::new()) }.into());
            }
            let objection = self.ask_dxc(invocation, inputs, objection)?;
            let mut checked = reflect(invocation, code)?;
            checked
                .concerns
                .extend(objection.map(|objection| Concern::InvalidSpirv { objection, is_fatal: false }));
            return Ok(checked);
        }
        Ok(self.accept(invocation, code)?)
    }

    /// Checks a module that is not DXC's, and gives `None` at any objection.
    pub(super) fn run_strictly(&self, invocation: &Invocation, code: &Blob) -> Option<Checked> {
        #[cfg(feature = "spirv-tools")]
        self.validate(invocation, code).ok()?;
        // The optimiser may keep a use that DXC would drop, which is no reason to refuse a shader.
        let shares_binding = |concern: &Concern| matches!(concern, Concern::SharedBinding(_));
        self.accept(invocation, code).ok().filter(|checked| !checked.concerns.iter().any(shares_binding))
    }

    fn accept(&self, invocation: &Invocation, code: &Blob) -> Result<Checked, Fault> {
        let key = key(invocation, code);
        if let Some(checked) = locked(&self.passed).get(&key) {
            return Ok(checked.clone());
        }
        let checked = reflect(invocation, code)?;
        locked(&self.passed).insert(key, checked.clone());
        Ok(checked)
    }

    /// The error is the objection, or `None` if the validator could not judge the module.
    #[cfg(feature = "spirv-tools")]
    fn validate(&self, invocation: &Invocation, code: &Blob) -> Result<(), Option<String>> {
        if invocation.options.has(Effect::NoValidation)
            || locked(&self.passed).contains_key(&key(invocation, code))
        {
            return Ok(());
        }
        let action = super::executor::Validate { spirv: code.clone(), environment: environment(invocation) };
        match self.context.executor.run(action) {
            Ok(Ok(())) => Ok(()),
            Ok(Err(objection)) if objection.is_sound => Err(Some(objection.text)),
            _ => Err(None),
        }
    }

    /// Lets DXC's own validator decide on a module that ours did not pass. It gives the objection to warn of.
    #[cfg(feature = "spirv-tools")]
    fn ask_dxc(
        &self,
        invocation: &Invocation,
        inputs: &Inputs,
        objection: Option<String>,
    ) -> Result<Option<String>, Stop> {
        let compiled = super::invoke::dxc(self.context, crate::dxc::Step::Compile, invocation, inputs)?;
        // A newer validator that accepts a module knows better.
        Ok(objection.filter(|_| compiled.dxc_version.0 < crate::khronos::FIRST_DXC_WITH_A_NEWER_VALIDATOR))
    }

    /// DXC has validated the container already.
    fn reflect_dxil(&self, invocation: &Invocation, container: &Blob) -> Result<Checked, Stop> {
        let action = ReflectDxil { container: container.clone(), invocation: invocation.clone() };
        let reflection = self.context.executor.run(action)?;
        let reflection = reflection
            .ok_or_else(|| Fault::error(FailureKind::Invalid, "DXC cannot reflect its own DXIL"))?;
        Ok(Checked { reflection, is_validated: true, concerns: Vec::new() })
    }
}

/// Whether a call that DXC has not inlined passes a texture or a sampler in a local variable.
///
/// DXC's validator lets that pass before 1.9. Unlike a store that nothing reads, it is code that a driver must run.
#[cfg(feature = "spirv-tools")]
fn passes_resource_in_variable(code: &Blob) -> bool {
    use ::spirv::{Op, StorageClass};
    let Ok(module) = spirv::binary::read(code.words()) else { return false };
    let is_resource_in_variable = |&argument: &u32| {
        let (pointee, _) = module.parts_of(module.pointee(argument));
        module.storage_class(argument) == Some(StorageClass::Function)
            && matches!(pointee, Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage)
    };
    let mut calls = module.code().filter(|instruction| instruction.op == Op::FunctionCall);
    calls.any(|call| call.operands.iter().any(is_resource_in_variable))
}

fn key(invocation: &Invocation, code: &Blob) -> Digest {
    Digest::of_value(&(code.digest, &invocation.options))
}

fn reflect(invocation: &Invocation, code: &Blob) -> Result<Checked, Fault> {
    let reflection = spirv::reflect(code.words()).map_err(unreadable)?;
    let mut concerns = unused_vendor_extensions(code, &reflection).map_err(unreadable)?;
    let mut shared = shared_bindings::find(&reflection);
    // With such an option the module also lists the resources that it does not use.
    if !shared.is_empty() && invocation.options.has(Effect::KeepsUnused) {
        let used = spirv::capabilities::strip_unused(code.words()).and_then(|words| spirv::reflect(&words));
        shared = shared_bindings::find(&used.map_err(unreadable)?);
    }
    concerns.extend(shared.into_iter().map(Concern::SharedBinding));
    let json = serde_json::to_vec(&reflection).expect("reflection serialises");
    Ok(Checked { reflection: Blob::new(&json), is_validated: HAS_VALIDATOR, concerns })
}

/// Khronos' own extensions are left out, since most devices have them and some cannot be avoided.
fn unused_vendor_extensions(code: &Blob, reflection: &Reflection) -> Result<Vec<Concern>, SpirvError> {
    let is_vendors = |name: &&String| !name.starts_with("SPV_KHR_") && !name.starts_with("SPV_EXT_");
    if !reflection.extensions.iter().any(|name| is_vendors(&name)) {
        return Ok(Vec::new());
    }
    let unused = spirv::capabilities::find_unused(code.words())?.extensions;
    let used: Vec<String> =
        reflection.extensions.iter().filter(|name| !unused.contains(name)).cloned().collect();
    let concern = |name: &String| Concern::UnusedExtension { name: name.clone(), used: used.clone() };
    Ok(unused.iter().filter(is_vendors).map(concern).collect())
}

pub(super) fn unreadable(error: SpirvError) -> Fault {
    Fault::error(FailureKind::Invalid, format!("cannot read DXC's SPIR-V: {error}"))
}

/// The rules that DXC would validate under.
#[cfg(feature = "spirv-tools")]
pub(super) fn environment(invocation: &Invocation) -> crate::khronos::Environment {
    let scalar_layout = invocation.options.has(Effect::ScalarLayout);
    let relaxed_layout = !scalar_layout && !invocation.options.has(Effect::GlLayout);
    crate::khronos::Environment { vulkan: invocation.vulkan, scalar_layout, relaxed_layout }
}

//! The translate stage: turns a module into WGSL, Metal and GLSL. Its key is its [`TranslationRequest`].

use serde::Serialize;

use super::check::Concern;
use super::context::Context;
use super::outcome::Fault;
use super::{FailureKind, Stop, select};
use crate::manifest::Shader;
use crate::manifest::arguments::{Arguments, Effect};
use crate::pack::{Blob, Translation};
use crate::{Digest, Target, cache};

/// The input of this stage.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(super) struct TranslationRequest {
    pub(super) spirv: Digest,
    /// DXIL is never among them.
    targets: Vec<Target>,
    inverts_y: bool,
    hides_formats: bool,
}

impl TranslationRequest {
    /// What a permutation with this module needs, or `None` if it has no target that is translated.
    pub(super) fn new(context: &Context, shader: &Shader, id: u32, spirv: Digest) -> Option<Self> {
        let targets: Vec<Target> =
            select::targets(context, shader).into_iter().filter(|target| *target != Target::Dxil).collect();
        if targets.is_empty() {
            return None;
        }
        let arguments = Arguments::parse(shader.settings(id).args);
        let (inverts_y, hides_formats) =
            (arguments.has(Effect::InvertY), arguments.has(Effect::UnknownImageFormat));
        Some(Self { spirv, targets, inverts_y, hides_formats })
    }

    pub(super) fn key(&self) -> Digest {
        cache::key("translation", self)
    }

    #[cfg(feature = "translate")]
    pub(super) fn to_action(&self, spirv: Blob) -> super::executor::Translate {
        let hints = crate::translate::Hints { inverts_y: self.inverts_y, hides_formats: self.hides_formats };
        super::executor::Translate { spirv, hints, targets: self.targets.clone() }
    }
}

/// A permutation that lacks one of its targets fails.
#[cfg(feature = "translate")]
pub(super) fn run(
    context: &Context,
    request: &TranslationRequest,
    spirv: Blob,
) -> Result<Vec<Translation>, Stop> {
    let results: crate::translate::Results = match context.store.get(request.key()) {
        Some(results) => results,
        None => {
            let results = context.executor.run(request.to_action(spirv))?;
            context.store.put(request.key(), &results);
            results
        }
    };
    let mut translations = Vec::new();
    let mut refusals: indexmap::IndexMap<_, Vec<Target>> = indexmap::IndexMap::new();
    for (&target, result) in request.targets.iter().zip(results) {
        match result {
            Ok(text) => {
                let (code, interface) =
                    (Blob::new(text.code.as_bytes()), Blob::new(text.interface.as_bytes()));
                translations.push(Translation::new(target, code, interface));
            }
            Err(unsupported) => refusals
                .entry((unsupported.construct, unsupported.help.into_owned()))
                .or_default()
                .push(target),
        }
    }
    let mut fault = Fault::new(FailureKind::Error, Vec::new());
    for ((construct, help), targets) in refusals {
        fault.concerns.push(Concern::Untranslatable { construct, help, targets });
    }
    if fault.concerns.is_empty() { Ok(translations) } else { Err(fault.into()) }
}

#[cfg(not(feature = "translate"))]
pub(super) fn run(_: &Context, request: &TranslationRequest, _: Blob) -> Result<Vec<Translation>, Stop> {
    let construct = "any module, since this program lacks hlslkit's `translate` feature".into();
    let help = "add that feature to the dependency on hlslkit".into();
    let concern = Concern::Untranslatable { construct, help, targets: request.targets.clone() };
    Err(Fault { concerns: vec![concern], ..Fault::new(FailureKind::Error, Vec::new()) }.into())
}

//! Has each distinct module translated once, in a worker, unless the cache knows the result.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;

use super::session::Session;
use super::{FailureKind, Fault};
use crate::dxc::DxcError;
use crate::manifest::Settings;
use crate::pack::{Module, Translation};
use crate::{Digest, Target};

#[derive(Debug, PartialEq, Eq, Hash, Serialize)]
pub(super) struct Request {
    pub(super) spirv: Digest,
    /// Without DXIL.
    targets: Arc<[Target]>,
    inverts_y: bool,
    hides_formats: bool,
}

pub(super) struct Translated {
    pub(super) texts: Vec<Translation>,
    /// About all the targets that are not in `texts`.
    pub(super) fault: Option<Fault>,
}

impl Request {
    pub(super) fn new(spirv: Digest, targets: Arc<[Target]>, settings: &Settings) -> Self {
        let has = |flag: &str| settings.args.iter().any(|argument| argument.get(1..) == Some(flag));
        Self {
            spirv,
            targets,
            inverts_y: has("fvk-invert-y"),
            hides_formats: has("fspv-use-unknown-image-format"),
        }
    }
}

impl Session<'_> {
    #[cfg(feature = "translate")]
    pub(super) fn translate<'r>(
        &self,
        requests: impl Iterator<Item = &'r Request>,
        modules: &HashMap<Digest, Module>,
    ) -> Result<HashMap<&'r Request, Translated>, DxcError> {
        use crate::pack::Blob;
        use crate::translate::Hints;
        use crate::translate::{REVISION, Results, Text};

        let mut requests: Vec<&Request> =
            requests.collect::<std::collections::HashSet<_>>().into_iter().collect();
        requests.sort_by_key(|request| std::cmp::Reverse(modules[&request.spirv].spirv().len()));
        let key = |request: &Request| crate::cache::key("translation", &(REVISION, request));
        self.store.expect(
            requests.iter().filter(|request| !request.targets.is_empty()).map(|request| key(request)),
        );
        let translated = self.pool.map(&requests, |worker, request| {
            let Request { spirv, ref targets, inverts_y, hides_formats } = **request;
            let known = if targets.is_empty() { Some(Vec::new()) } else { self.store.get(key(request)) };
            let results: Results = match known {
                Some(results) => results,
                None => match self.dxc().translate(
                    worker,
                    modules[&spirv].spirv(),
                    Hints { inverts_y, hides_formats },
                    targets,
                )? {
                    Ok(results) => {
                        self.store.put(key(request), &results);
                        results
                    }
                    Err(death) => {
                        return Ok(Translated { texts: Vec::new(), fault: Some(Fault::of("naga", death)) });
                    }
                },
            };
            let (mut texts, mut lacks) = (Vec::new(), indexmap::IndexMap::<_, Vec<Target>>::new());
            for (&target, result) in targets.iter().zip(results) {
                match result {
                    Ok(Text { code, interface }) => texts.push(Translation::new(
                        target,
                        Blob::new(code.as_bytes()),
                        Blob::new(interface.as_bytes()),
                    )),
                    Err(unsupported) => lacks.entry(unsupported.to_string()).or_default().push(target),
                }
            }
            Ok::<_, DxcError>(Translated {
                texts,
                fault: refusal(lacks.iter().map(|(construct, targets)| (&construct[..], &targets[..]))),
            })
        })?;
        Ok(requests.into_iter().zip(translated).collect())
    }

    #[cfg(not(feature = "translate"))]
    pub(super) fn translate<'r>(
        &self,
        requests: impl Iterator<Item = &'r Request>,
        _: &HashMap<Digest, Module>,
    ) -> Result<HashMap<&'r Request, Translated>, DxcError> {
        let refuse = |request: &'r Request| {
            let lack = ("this program lacks hlslkit's `translate` feature", &request.targets[..]);
            (
                request,
                Translated {
                    fault: refusal((!request.targets.is_empty()).then_some(lack).into_iter()),
                    texts: Vec::new(),
                },
            )
        };
        Ok(requests.map(refuse).collect())
    }
}

/// From each construct with the targets that lack it.
fn refusal<'a>(lacks: impl Iterator<Item = (&'a str, &'a [Target])>) -> Option<Fault> {
    let line = |(construct, targets): (&str, &[Target])| {
        let names: Vec<String> = targets.iter().map(Target::to_string).collect();
        let names = match names.split_last() {
            Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
            _ => names.concat(),
        };
        format!("error: cannot translate to {names}: {construct}\n")
    };
    let messages: String = lacks.map(line).collect();
    (!messages.is_empty()).then(|| Fault { kind: FailureKind::Error, messages: messages.into() })
}

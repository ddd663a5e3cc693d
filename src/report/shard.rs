//! What a shard's report says about itself, by which `merge` matches it with the other reports and with its pack.

use serde::{Deserialize, Serialize};

use crate::pack::Part;
use crate::{Digest, Pack, Target};

#[derive(Serialize, Deserialize)]
pub(crate) struct ShardLabel {
    #[serde(flatten)]
    pub(crate) part: Part,
    /// The reports of hlslkit 0.2.0 lack it.
    code: Option<CodeDigests>,
}

/// Identifies the code that a report is about.
#[derive(Serialize, Deserialize)]
struct CodeDigests {
    /// The pack's own plan. That of a validation's [`Part`] also covers the options which pick cases.
    plan: Digest,
    spirv: Digest,
    /// DXIL comes from the source, which may change where SPIR-V does not look.
    dxil: Option<Digest>,
}

impl CodeDigests {
    fn of(pack: &Pack) -> Option<Self> {
        let plan = pack.part()?.plan;
        let spaces: Vec<_> = pack.shaders().iter().map(|shader| (shader.name(), shader.space())).collect();
        let (mut spirv, mut dxil) = (Vec::new(), Vec::new());
        for (shader, id, module) in pack.permutations() {
            spirv.push((shader.name(), id, module.digest()));
            dxil.extend(module.translation(Target::Dxil).map(|translation| translation.code.digest));
        }
        let dxil = (!dxil.is_empty()).then(|| Digest::of_value(&dxil));
        Some(Self { plan, spirv: Digest::of_value(&(spaces, spirv)), dxil })
    }
}

impl ShardLabel {
    /// Gives `None` if the run was not a shard.
    pub(super) fn new(part: Option<Part>, pack: &Pack) -> Option<Self> {
        Some(Self { part: part?, code: CodeDigests::of(pack) })
    }

    /// Whether `pack` holds the code that the report is about, perhaps with other targets.
    /// Gives `None` if the report does not say.
    pub(crate) fn describes(&self, pack: &Pack) -> Option<bool> {
        let (reported, packed) = (self.code.as_ref()?, CodeDigests::of(pack)?);
        let has_same_dxil = reported.dxil.is_none() || reported.dxil == packed.dxil;
        Some(reported.plan == packed.plan || reported.spirv == packed.spirv && has_same_dxil)
    }
}

//! Drops what means nothing outside Vulkan, and refuses what naga would silently drop.

use std::collections::HashSet;

use ::spirv::{Decoration, Op, StorageClass};

use super::editor::{Change, Editor, Id};
use super::{Unsupported, refuse};
use crate::reflection::{Reflection, Stage};
use crate::spirv::words::string;

pub(super) fn stage(reflection: &Reflection) -> Result<Stage, Unsupported> {
    let [entry] = &reflection.entry_points[..] else { return refuse("a library") };
    match entry.stage {
        Stage::Vertex | Stage::Fragment | Stage::Compute => Ok(entry.stage),
        Stage::Geometry => refuse("a geometry shader"),
        Stage::TessellationControl | Stage::TessellationEvaluation => refuse("a tessellation shader"),
        Stage::Task | Stage::Mesh => refuse("a mesh or amplification shader"),
        _ => refuse("a ray tracing shader"),
    }
}

pub(super) fn tidy(editor: &mut Editor) -> Result<(), Unsupported> {
    check_decorations(editor)?;
    keep_plain_head(editor);
    for id in editor
        .names
        .iter()
        .filter(|inst| inst.op == Op::Name)
        .map(|inst| inst.operands[0])
        .collect::<Vec<_>>()
    {
        let name = editor.name(id);
        match editor.definition(id).0 {
            // naga would keep apart equal types that have names.
            Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage => {
                editor.names.retain(|inst| inst.operands[0] != id)
            }
            _ if name.contains(['.', '$']) => editor.set_name(
                id,
                &name.replace("var.", "").replace("type.$", "Type").replace("type.", "").replace('$', ""),
            ),
            _ => {}
        }
    }
    let sets: HashSet<Id> =
        editor.head.iter().filter(|inst| inst.op == Op::ExtInstImport).map(|inst| inst.operands[0]).collect();
    let mut discard = None;
    editor.rewrite(|editor, inst| match inst.parts() {
        (Op::ExtInst, [_, _, set, ..]) if !sets.contains(set) => Ok(Change::Drop),
        (Op::CopyLogical, &[ty, _, value]) => Ok(Change::Value(copy_logically(editor, value, ty))),
        (Op::TerminateInvocation, _) => {
            editor.put(Op::Kill, &[]);
            Ok(Change::Drop)
        }
        // It does not end its block, as naga's `discard` must.
        (Op::DemoteToHelperInvocation, _) => {
            let function = discard.map_or_else(|| discarding_function(editor), Ok)?;
            Ok(editor.call(*discard.insert(function), &[]).into())
        }
        _ => Ok(Change::Keep),
    })
}

fn check_decorations(editor: &mut Editor) -> Result<(), Unsupported> {
    use Decoration::*;
    editor.decorations.retain(|inst| matches!(inst.op, Op::Decorate | Op::MemberDecorate));
    for inst in &editor.decorations {
        let at = if inst.op == Op::Decorate { 1 } else { 2 };
        let built_in = inst.operands.get(at + 1).and_then(|number| ::spirv::BuiltIn::from_u32(*number));
        match inst.operands.get(at).and_then(|number| Decoration::from_u32(*number)) {
            Some(BuiltIn) if let Some(semantic) = built_in.and_then(missing_semantic) => {
                return refuse(format!("`{semantic}`"));
            }
            Some(
                Block | BufferBlock | Offset | ArrayStride | MatrixStride | RowMajor | ColMajor | Binding
                | DescriptorSet | NonWritable | NonReadable | Coherent | BuiltIn | Location | Index
                | Invariant | NoPerspective | Flat | Centroid | Sample | PerVertexKHR | SpecId,
            ) => {}
            // These only allow or ask for a precision, or say what naga works out.
            Some(RelaxedPrecision | NoContraction | NonUniform | Volatile) => {}
            Some(other) => return refuse(format!("the SPIR-V decoration {other:?}")),
            None => return refuse("a SPIR-V decoration that hlslkit does not know"),
        }
    }
    Ok(())
}

fn missing_semantic(built_in: ::spirv::BuiltIn) -> Option<&'static str> {
    use ::spirv::BuiltIn::*;
    Some(match built_in {
        Layer => "SV_RenderTargetArrayIndex",
        ViewportIndex => "SV_ViewportArrayIndex",
        FragStencilRefEXT => "SV_StencilRef",
        SampleMask => "SV_Coverage",
        CullDistance => "SV_CullDistance",
        ShadingRateKHR | PrimitiveShadingRateKHR => "SV_ShadingRate",
        _ => return None,
    })
}

/// Whatever an extension or a capability allows is refused where it is used.
fn keep_plain_head(editor: &mut Editor) {
    let mut head = std::mem::take(&mut editor.head);
    head.retain(|inst| match inst.parts() {
        (Op::Extension | Op::Capability, _) => false,
        (Op::ExtInstImport, [_, name @ ..]) => !string(name).0.starts_with("NonSemantic."),
        _ => true,
    });
    for entry in head.iter_mut().filter(|inst| inst.op == Op::EntryPoint) {
        let start = entry.operands.len() - string(&entry.operands[2..]).1.len();
        let is_varying = |id: &Id| {
            let class = editor.definition(*id).1.first().and_then(|class| StorageClass::from_u32(*class));
            matches!(class, Some(StorageClass::Input | StorageClass::Output))
        };
        let varyings = entry.operands.split_off(start).into_iter().filter(is_varying);
        entry.operands.extend(varyings);
    }
    editor.head = head;
}

fn copy_logically(editor: &mut Editor, value: Id, ty: Id) -> Id {
    if editor.type_of(value) == ty {
        return value;
    }
    let (from, to) = (super::layout::parts(editor, editor.type_of(value)), super::layout::parts(editor, ty));
    let copy = |(index, (from, to)): (u32, (Id, Id))| {
        let part = editor.emit(Op::CompositeExtract, from, &[value, index]);
        copy_logically(editor, part, to)
    };
    let parts: Vec<Id> = (0..).zip(from.into_iter().zip(to)).map(copy).collect();
    editor.emit(Op::CompositeConstruct, ty, &parts)
}

fn discarding_function(editor: &mut Editor) -> Result<Id, Unsupported> {
    editor.function("discard_fragment", None, &[], |editor, _| {
        let unreached = editor.id();
        editor.put(Op::Kill, &[]);
        editor.put(Op::Label, &[unreached]);
        Ok(None)
    })
}

//! Flattens a parameter struct into the names and types that its shader sees.

use indexmap::IndexMap;

use super::cpp::syntax::CppExpr;
use super::cpp::{Symbol, SymbolKind, join_key};
use super::run::{Entity, Frame, Interpreter, Remark};
use super::tree::FileLine;
use crate::manifest::parameters::ParameterType;

const ANY: &str = "any";
/// The longest array of resources or structs that is checked. Each of its elements gets a name.
const MAX_ELEMENTS: i64 = 1024;

/// The HLSL type that Unreal expects for each C++ type.
const TYPES: [(&str, &[&str]); 14] = [
    ("float", &["float"]),
    ("int", &["int", "int32", "int32_t"]),
    ("uint", &["uint32", "uint32_t", "unsigned", "unsigned int", "uint", "bool"]),
    ("float2", &["FVector2f", "FVector2D"]),
    ("float3", &["FVector3f", "FVector"]),
    ("float4", &["FVector4f", "FVector4", "FLinearColor", "FQuat4f", "FPlane4f"]),
    ("int2", &["FIntPoint", "FIntVector2", "FInt32Point", "FInt32Vector2"]),
    ("int3", &["FIntVector", "FIntVector3", "FInt32Vector", "FInt32Vector3"]),
    ("int4", &["FIntVector4", "FIntRect", "FInt32Vector4"]),
    ("uint2", &["FUintVector2", "FUintPoint", "FUint32Point", "FUint32Vector2"]),
    ("uint3", &["FUintVector3", "FUintVector", "FUint32Vector", "FUint32Vector3"]),
    ("uint4", &["FUintVector4", "FUintRect", "FUint32Vector4"]),
    ("float4x4", &["FMatrix44f", "FMatrix"]),
    ("float3x4", &["FMatrix3x4"]),
];

struct Flattener<'m, 'a> {
    interpreter: &'m mut Interpreter<'a>,
    remarks: &'m mut Vec<Remark>,
    types: IndexMap<String, String>,
}

/// Names with their types, as a manifest's `parameters` has them. `None` if the class binds by hand.
pub(super) fn of<'a>(
    interpreter: &mut Interpreter<'a>,
    class: &Entity<'a>,
    place: FileLine,
    remarks: &mut Vec<Remark>,
) -> Option<IndexMap<String, String>> {
    let binds = interpreter.member(class, "__binds", place.file);
    let marker = binds.symbols.first()?;
    let parameters = interpreter.look_up_text("FParameters", &mut Frame::of(marker, Some(&binds)));
    let binds_all = interpreter.value_of(binds.into()).text() == Some("all");
    let mut flattener = Flattener { interpreter, remarks, types: IndexMap::new() };
    flattener.add_struct(&parameters, "", marker.place);
    flattener.types.extend((!binds_all).then(|| ("*".into(), ANY.into())));
    Some(flattener.types)
}

impl<'a> Flattener<'_, 'a> {
    fn leave_unchecked(&mut self, pattern: String, place: FileLine, reason: &str) {
        let what = match pattern.as_str() {
            "*" => "a parameter that the struct lacks will go unnoticed".into(),
            _ => format!("`{pattern}` is not checked"),
        };
        self.remarks.push((place, format!("{what}: {reason}").into()));
        self.types.insert(pattern, ANY.into());
    }

    fn add_struct(&mut self, ty: &Entity<'a>, prefix: &str, place: FileLine) {
        let members = ty
            .class()
            .map(|class| self.interpreter.codebase.in_file(&join_key(&ty.key, "__member"), class.place.file));
        let Self { interpreter, remarks, types } = self;
        let added = members.and_then(|members| {
            interpreter.step(|interpreter| {
                let mut inner = Flattener { interpreter, remarks, types: std::mem::take(types) };
                for member in members {
                    inner.add_member(member, ty, prefix);
                }
                *types = inner.types;
            })
        });
        if added.is_none() {
            let reason = if members.is_some() { "the struct holds itself".into() } else { ty.why_missing() };
            self.leave_unchecked(format!("{prefix}*"), place, &reason);
        }
    }

    fn add_member(&mut self, member: &'a Symbol, owner: &Entity<'a>, prefix: &str) -> Option<()> {
        let SymbolKind::Variable(variable) = &member.kind else { return None };
        let [CppExpr::Text(kind), CppExpr::Text(written), CppExpr::Text(name), brackets @ ..] =
            variable.arguments.as_deref()?
        else {
            return None;
        };
        let (name, place, mut frame) =
            (format!("{prefix}{name}"), member.place, Frame::of(member, Some(owner)));
        let length = match brackets {
            [CppExpr::Index(parts)] => Some(self.interpreter.certain_value(&parts[1], &mut frame)),
            _ => None,
        };
        let is_one_name = ["value", "packed"].contains(&kind.as_str());
        let count = length
            .as_ref()
            .and_then(|length| length.int())
            .filter(|count| *count > 0 && (is_one_name || *count <= MAX_ELEMENTS));
        if let (Some(length), None) = (&length, count) {
            self.leave_unchecked(
                if is_one_name { name } else { format!("{name}_*") },
                place,
                &length.why_unknown(),
            );
            return None;
        }
        let ty = self.interpreter.look_up_text(written, &mut frame);
        if is_one_name {
            let Some((hlsl, _)) = TYPES.iter().find(|(_, names)| names.contains(&ty.key.as_str())) else {
                self.leave_unchecked(name, place, &format!("the HLSL type of `{written}` is not known"));
                return None;
            };
            let spelled = match count {
                Some(count) if kind == "packed" => format!("{hlsl}4[{}]", count.unsigned_abs().div_ceil(4)),
                Some(count) => format!("{hlsl}[{count}]"),
                None => hlsl.to_string(),
            };
            self.types.insert(name, spelled);
            return Some(());
        }
        let names =
            count.map_or(vec![name.clone()], |count| (0..count).map(|at| format!("{name}_{at}")).collect());
        for name in names {
            match kind.as_str() {
                "nested" => self.add_struct(&ty, &format!("{name}_"), place),
                "included" => self.add_struct(&ty, prefix, place),
                "cbuffer" => drop(self.types.insert(self.buffer_name(&ty).unwrap_or(name), kind.clone())),
                "sampler" => drop(self.types.insert(name, "SamplerState".into())),
                _ => drop(self.types.insert(name, resource_type(kind, written))),
            }
        }
        Some(())
    }

    /// Shaders know a uniform buffer by the name that its type was registered under.
    fn buffer_name(&self, ty: &Entity) -> Option<String> {
        self.interpreter.codebase.buffer_names.get(ty.name()).cloned()
    }
}

/// The HLSL type of a resource. The macro, `SRV` or `UAV`, decides whether it is writable, as it does in Unreal,
/// even where the written type disagrees.
fn resource_type(kind: &str, written: &str) -> String {
    let fits = |text: &&str| match ParameterType::parse(text) {
        Some(ParameterType::Resource { writable, .. }) => writable == (kind == "UAV"),
        _ => false,
    };
    let candidates = [written, &format!("RW{written}"), written.trim_start_matches("RW")];
    candidates.into_iter().find(fits).unwrap_or(kind).into()
}

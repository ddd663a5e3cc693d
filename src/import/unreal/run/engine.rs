//! What Unreal's own functions and objects do, for an editor that cooks for desktop Vulkan at SM6.

use super::{CppValue, EngineObject, Entity, Interpreter, Setting};
use crate::import::unreal::cpp::split_key;
use crate::import::unreal::tree::FileLine;

/// Starts a path in the project's folder.
pub(crate) const PROJECT: &str = "<project>";
/// The prelude's `UE_PLUGIN_NAME`.
pub(crate) const THIS_PLUGIN: &str = "<this plugin>";

const PLATFORM: &str = "SP_VULKAN_SM6";
const FEATURE_LEVELS: [&str; 5] = ["ES2_REMOVED", "ES3_1", "SM4_REMOVED", "SM5", "SM6"];
const FEATURE_LEVEL: i64 = 4;
const PLATFORM_IS: [&str; 6] = [
    "IsVulkanPlatform",
    "IsVulkanSM6Platform",
    "IsPCPlatform",
    "RHISupportsComputeShaders",
    "RHISupportsGeometryShaders",
    "GetIsLanguageVulkan",
];
const PLATFORM_IS_NOT: [&str; 11] = [
    "IsMobilePlatform",
    "IsVulkanMobilePlatform",
    "IsConsolePlatform",
    "IsD3DPlatform",
    "IsMetalPlatform",
    "IsOpenGLPlatform",
    "GetIsMobile",
    "GetIsConsole",
    "GetIsLanguageD3D",
    "GetIsLanguageMetal",
    "GetIsLanguageOpenGL",
];

/// Whether a class is one of the engine's bases, which add nothing to a shader.
pub(crate) fn is_engine_shader(key: &str) -> bool {
    ["FGlobalShader", "FShader"].contains(&key)
}

pub(super) fn constant<'a>(key: &str) -> Option<CppValue<'a>> {
    let (scope, name) = split_key(key);
    match name {
        _ if scope.starts_with("ERHIFeatureLevel") => FEATURE_LEVELS
            .iter()
            .zip(0..)
            .find(|(level, _)| **level == name)
            .map(|(_, level)| CppValue::Int(level)),
        _ if ["SP_", "SF_", "CFLAG_"].iter().any(|start| name.starts_with(start)) => {
            Some(CppValue::Text(name.into()))
        }
        "INDEX_NONE" => Some(CppValue::Int(-1)),
        "MAX_int32" => Some(CppValue::Int(i32::MAX.into())),
        "MAX_uint32" => Some(CppValue::Uint(u32::MAX)),
        _ => None,
    }
}

impl<'a> Interpreter<'a> {
    pub(super) fn engine_function(
        &mut self,
        key: &str,
        arguments: &[CppValue<'a>],
        place: FileLine,
    ) -> Option<CppValue<'a>> {
        let (scope, name) = split_key(key);
        let is_about_platform = arguments.first().and_then(CppValue::text) == Some(PLATFORM);
        let in_project = |below: &str| CppValue::Text(format!("{PROJECT}/{below}").into());
        Some(match (scope, name, arguments) {
            (_, "ShouldCompilePermutation" | "ModifyCompilationEnvironment", _)
                if is_engine_shader(scope) =>
            {
                true.into()
            }
            (_, "IsFeatureLevelSupported", [_, level]) if is_about_platform => {
                (level.int()? <= FEATURE_LEVEL).into()
            }
            (_, "GetMaxSupportedFeatureLevel" | "GetMaxFeatureLevel", _) if is_about_platform => {
                CppValue::Int(FEATURE_LEVEL)
            }
            _ if is_about_platform && PLATFORM_IS.contains(&name) => true.into(),
            _ if is_about_platform && PLATFORM_IS_NOT.contains(&name) => false.into(),
            ("", "UE_ARRAY_COUNT" | "ARRAY_COUNT", [CppValue::List(items)]) => {
                CppValue::Int(items.len() as i64)
            }
            ("FMath" | "std", _, _) => maths(name, arguments)
                .unwrap_or_else(|| CppValue::unknown_from(arguments, || format!("cannot work out `{key}`"))),
            ("FString", "Printf", [CppValue::Text(format), rest @ ..]) => printf(format, rest)
                .unwrap_or_else(|| CppValue::unknown_from(rest, || "cannot work out this format".into())),
            ("FString", "FromInt", [number]) | ("", "LexToString", [number]) => {
                CppValue::Text(number.int()?.to_string().into())
            }
            ("IPluginManager", "Get", []) => CppValue::Engine(EngineObject::PluginManager),
            ("FPaths", "ProjectDir" | "GameDir", []) => in_project(""),
            ("FPaths", "ProjectPluginsDir" | "GamePluginsDir" | "EnginePluginsDir", []) => {
                in_project("Plugins/")
            }
            ("FPaths", "GameSourceDir", []) => in_project("Source/"),
            ("FPaths", "ConvertRelativePathToFull", [path]) => path.clone(),
            ("FPaths", "Combine", _) => {
                arguments.iter().cloned().reduce(|left, right| self.operate("/", [left, right]))?
            }
            ("", "AddShaderSourceDirectoryMapping", [prefix, folder]) => {
                match prefix {
                    CppValue::Text(prefix) => self.set(Setting::Mount(prefix.clone()), folder, place),
                    _ => {
                        self.set(Setting::Mount("?".into()), &CppValue::Unknown(prefix.why_unknown()), place)
                    }
                }
                CppValue::Int(0)
            }
            _ => return None,
        })
    }

    pub(super) fn field(&mut self, object: CppValue<'a>, name: &str, place: FileLine) -> CppValue<'a> {
        let component = ["X", "Y", "Z", "W"].iter().position(|letter| *letter == name);
        match (&object, name) {
            (CppValue::Engine(EngineObject::Parameters), "PermutationId") => {
                CppValue::Engine(EngineObject::PermutationId)
            }
            (CppValue::Engine(EngineObject::Parameters), "Platform") => CppValue::Text(PLATFORM.into()),
            (CppValue::Engine(EngineObject::Environment), "CompilerFlags") => {
                CppValue::Engine(EngineObject::CompilerFlags)
            }
            (CppValue::Point(components), _)
                if let Some(value) = component.and_then(|at| components.get(at)) =>
            {
                value.clone()
            }
            _ => {
                if let CppValue::Engine(EngineObject::Environment) = object {
                    self.skip(place, format!("`{name}` is left out: a manifest has nothing like it"));
                }
                CppValue::unknown_from(&[object], || format!("cannot work out `{name}`"))
            }
        }
    }

    /// `ty` is the method's template argument.
    pub(super) fn engine_method(
        &mut self,
        object: &mut CppValue<'a>,
        name: &str,
        ty: Option<&CppValue<'a>>,
        arguments: &[CppValue<'a>],
        place: FileLine,
    ) -> Option<CppValue<'a>> {
        use EngineObject::{CompilerFlags, Environment, Plugin, PluginManager};
        Some(match (&mut *object, name, arguments) {
            (
                CppValue::Engine(Environment),
                "SetDefine" | "SetDefineAndCompileArgument" | "SetDefineIfUnset",
                [define, value],
            ) => {
                match define {
                    CppValue::Text(define) => {
                        let setting = Setting::Define(define.clone());
                        if name != "SetDefineIfUnset" || !self.trace.settings.contains_key(&setting) {
                            self.set(setting, value, place);
                        }
                    }
                    _ => self.skip(place, format!("this define is left out: {}", define.why_unknown())),
                }
                CppValue::Int(0)
            }
            (CppValue::Engine(CompilerFlags), "Add", [CppValue::Text(flag)]) => {
                self.set(Setting::Flag(flag.clone()), &CppValue::Int(1), place);
                CppValue::Int(0)
            }
            (CppValue::Engine(CompilerFlags), "Remove", [CppValue::Text(flag)]) => {
                self.trace.settings.shift_remove(&Setting::Flag(flag.clone())).is_some().into()
            }
            (
                CppValue::Engine(PluginManager),
                "FindPlugin" | "FindEnabledPlugin",
                [CppValue::Text(plugin)],
            ) => CppValue::Engine(Plugin(plugin.clone())),
            (CppValue::Engine(Plugin(plugin)), "GetBaseDir", []) => {
                CppValue::Text(format!("{PROJECT}/Plugins/{plugin}").into())
            }
            (CppValue::Engine(Plugin(_)), "IsValid" | "IsEnabled", []) => true.into(),
            (CppValue::Engine(Plugin(_)), "Get" | "ToSharedRef", [])
            | (CppValue::Text(_), "ToString", []) => object.clone(),
            (CppValue::Text(text), "IsEmpty", []) => text.is_empty().into(),
            (CppValue::List(items), "Num", []) => CppValue::Int(items.len() as i64),
            (CppValue::Vector(vector), "Get" | "Set", _) => {
                let Some(CppValue::Type(ty)) = ty else { return None };
                let nested = self.dimensions(ty);
                let axes = self.axes_of(nested.as_deref().unwrap_or(std::slice::from_ref(ty)))?;
                let slots: Vec<usize> = axes
                    .iter()
                    .map(|axis| vector.iter().position(|(held, _)| held == axis))
                    .collect::<Option<_>>()?;
                match (nested, arguments) {
                    (Some(_), []) => CppValue::Vector(slots.iter().map(|&slot| vector[slot]).collect()),
                    (None, []) => CppValue::Int(self.read(vector[slots[0]])?),
                    (Some(_), [CppValue::Vector(part)]) => {
                        for (&slot, component) in slots.iter().zip(part) {
                            vector[slot] = *component;
                        }
                        CppValue::Int(0)
                    }
                    (None, [value]) => {
                        vector[slots[0]].1 = Some(value.int()?);
                        CppValue::Int(0)
                    }
                    _ => return None,
                }
            }
            (CppValue::Vector(vector), "ToDimensionValueId", []) => CppValue::Vector(vector.clone()),
            _ => return None,
        })
    }

    pub(super) fn engine_construction(
        &mut self,
        ty: &Entity<'a>,
        arguments: &[CppValue<'a>],
    ) -> Option<CppValue<'a>> {
        let is_point =
            ["FIntPoint", "FIntVector", "FUintVector"].iter().any(|start| ty.key.starts_with(start));
        match (ty.key.as_str(), arguments) {
            ("FString" | "FName" | "FStringView", []) => Some(CppValue::Text("".into())),
            ("FString" | "FName" | "FStringView", [text]) => Some(text.clone()),
            ("TArray", [CppValue::List(_) | CppValue::Unknown(_)]) => Some(arguments[0].clone()),
            ("TArray", _) => Some(CppValue::List(arguments.to_vec().into())),
            (_, [_, _, ..]) if is_point => Some(CppValue::Point(
                arguments.iter().map(|argument| argument.clone().convert("int64")).collect(),
            )),
            _ => {
                let dimensions = self.dimensions(ty)?;
                let axes = self.axes_of(&dimensions)?;
                // If this domain's dimensions are the first of the shader's, it decodes an id to the same values.
                let is_prefix = axes.iter().copied().eq(0..axes.len());
                let first = |&axis: &usize| Some((axis, Some(*self.axes[axis].values.first()?)));
                match arguments {
                    [] => axes.iter().map(first).collect::<Option<_>>().map(CppValue::Vector),
                    [CppValue::Engine(EngineObject::PermutationId)] if is_prefix => {
                        Some(CppValue::Vector(axes.iter().map(|&axis| (axis, None)).collect()))
                    }
                    [copied @ (CppValue::Vector(_) | CppValue::Unknown(_))] => Some(copied.clone()),
                    _ => None,
                }
            }
        }
    }

    fn axes_of(&self, dimensions: &[std::rc::Rc<Entity>]) -> Option<Vec<usize>> {
        dimensions
            .iter()
            .map(|dimension| self.axes.iter().position(|axis| axis.key == dimension.key))
            .collect()
    }

    fn read(&mut self, (axis, value): (usize, Option<i64>)) -> Option<i64> {
        let axis = &mut self.axes[axis];
        value.or_else(|| {
            let value = *axis.values.get(axis.choice)?;
            axis.was_read = true;
            Some(value)
        })
    }

    pub(super) fn compare_vectors(
        &mut self,
        operator: &str,
        left: &[(usize, Option<i64>)],
        right: &[(usize, Option<i64>)],
    ) -> Option<CppValue<'a>> {
        let mut is_equal = left.len() == right.len();
        // A component that neither vector has set is equal in every permutation, so it is not read.
        for (left, right) in left.iter().zip(right).filter(|(left, right)| left != right) {
            is_equal &= self.read(*left)? == self.read(*right)?;
        }
        ["==", "!="].contains(&operator).then(|| (is_equal == (operator == "==")).into())
    }
}

fn maths<'a>(name: &str, arguments: &[CppValue<'a>]) -> Option<CppValue<'a>> {
    let pick = |operator, a: &CppValue<'a>, b: &CppValue<'a>| {
        Some(if a.binary(operator, b)?.truth()? { a.clone() } else { b.clone() })
    };
    let unsigned = |value: &CppValue| u32::try_from(value.int()?).ok();
    match (name, arguments) {
        ("Min" | "min", [a, b]) => pick("<", a, b),
        ("Max" | "max", [a, b]) => pick(">", a, b),
        ("Clamp", [value, low, high]) => pick("<", &pick(">", value, low)?, high),
        ("Abs", [value]) => pick(">", value, &value.unary("-")?),
        ("Square", [value]) => value.binary("*", value),
        ("DivideAndRoundUp", [a, b]) => a.binary("+", b)?.binary("-", &CppValue::Int(1))?.binary("/", b),
        ("DivideAndRoundDown", [a, b]) => a.binary("/", b),
        ("FloorLog2", [value]) => Some(CppValue::Uint(unsigned(value)?.max(1).ilog2())),
        ("CeilLogTwo", [value]) => {
            Some(CppValue::Uint(unsigned(value)?.checked_next_power_of_two()?.ilog2()))
        }
        ("RoundUpToPowerOfTwo", [value]) => {
            Some(CppValue::Uint(unsigned(value)?.checked_next_power_of_two()?))
        }
        ("IsPowerOfTwo", [value]) => Some((unsigned(value)?.count_ones() <= 1).into()),
        _ => None,
    }
}

/// Knows `%d`, `%i`, `%u` and `%s`.
fn printf<'a>(format: &str, arguments: &[CppValue]) -> Option<CppValue<'a>> {
    let mut pieces = format.split('%');
    let (mut text, mut arguments) = (pieces.next()?.to_owned(), arguments.iter());
    for piece in pieces {
        let (letter, rest) = piece.split_at_checked(1)?;
        let argument = arguments.next()?;
        text += &match letter {
            "d" | "i" => argument.converted("int")?.spelled()?,
            "u" => argument.converted("uint32")?.spelled()?,
            "s" => argument.text()?.into(),
            _ => return None,
        };
        text += rest;
    }
    CppValue::of_text(text)
}

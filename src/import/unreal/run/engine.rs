//! What Unreal's own functions and objects do, for an editor that cooks for desktop Vulkan at SM6.

use super::{Entity, Machine, Object, Setting, Value};
use crate::import::unreal::cpp::split_key;
use crate::import::unreal::tree::Place;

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

pub(super) fn constant<'a>(key: &str) -> Option<Value<'a>> {
    let (scope, name) = split_key(key);
    match name {
        _ if scope.starts_with("ERHIFeatureLevel") => {
            FEATURE_LEVELS.iter().zip(0..).find(|(own, _)| **own == name).map(|(_, level)| Value::Int(level))
        }
        _ if ["SP_", "SF_", "CFLAG_"].iter().any(|start| name.starts_with(start)) => {
            Some(Value::Text(name.into()))
        }
        "INDEX_NONE" => Some(Value::Int(-1)),
        "MAX_int32" => Some(Value::Int(i32::MAX.into())),
        "MAX_uint32" => Some(Value::Uint(u32::MAX)),
        _ => None,
    }
}

impl<'a> Machine<'a> {
    pub(super) fn engine_function(
        &mut self,
        key: &str,
        arguments: &[Value<'a>],
        place: Place,
    ) -> Option<Value<'a>> {
        let (scope, name) = split_key(key);
        let is_about_platform = arguments.first().and_then(Value::text) == Some(PLATFORM);
        let in_project = |below: &str| Value::Text(format!("{PROJECT}/{below}").into());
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
                Value::Int(FEATURE_LEVEL)
            }
            _ if is_about_platform && PLATFORM_IS.contains(&name) => true.into(),
            _ if is_about_platform && PLATFORM_IS_NOT.contains(&name) => false.into(),
            ("", "UE_ARRAY_COUNT" | "ARRAY_COUNT", [Value::List(items)]) => Value::Int(items.len() as i64),
            ("FMath" | "std", _, _) => maths(name, arguments)
                .unwrap_or_else(|| Value::unknown_from(arguments, || format!("cannot work out `{key}`"))),
            ("FString", "Printf", [Value::Text(format), rest @ ..]) => printf(format, rest)
                .unwrap_or_else(|| Value::unknown_from(rest, || "cannot work out this format".into())),
            ("FString", "FromInt", [number]) | ("", "LexToString", [number]) => {
                Value::Text(number.int()?.to_string().into())
            }
            ("IPluginManager", "Get", []) => Value::Engine(Object::PluginManager),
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
                    Value::Text(prefix) => self.set(Setting::Mount(prefix.clone()), folder, place),
                    _ => self.set(Setting::Mount("?".into()), &Value::Unknown(prefix.why_unknown()), place),
                }
                Value::Int(0)
            }
            _ => return None,
        })
    }

    pub(super) fn field(&mut self, object: Value<'a>, name: &str, place: Place) -> Value<'a> {
        let component = ["X", "Y", "Z", "W"].iter().position(|own| *own == name);
        match (&object, name) {
            (Value::Engine(Object::Parameters), "PermutationId") => Value::Engine(Object::PermutationId),
            (Value::Engine(Object::Parameters), "Platform") => Value::Text(PLATFORM.into()),
            (Value::Engine(Object::Environment), "CompilerFlags") => Value::Engine(Object::CompilerFlags),
            (Value::Point(components), _)
                if let Some(value) = component.and_then(|at| components.get(at)) =>
            {
                value.clone()
            }
            _ => {
                if let Value::Engine(Object::Environment) = object {
                    self.skip(place, format!("`{name}` is left out: a manifest has nothing like it"));
                }
                Value::unknown_from(&[object], || format!("cannot work out `{name}`"))
            }
        }
    }

    /// `ty` is the method's template argument.
    pub(super) fn engine_method(
        &mut self,
        object: &mut Value<'a>,
        name: &str,
        ty: Option<&Value<'a>>,
        arguments: &[Value<'a>],
        place: Place,
    ) -> Option<Value<'a>> {
        use Object::{CompilerFlags, Environment, Plugin, PluginManager};
        Some(match (&mut *object, name, arguments) {
            (
                Value::Engine(Environment),
                "SetDefine" | "SetDefineAndCompileArgument" | "SetDefineIfUnset",
                [define, value],
            ) => {
                match define {
                    Value::Text(define) => {
                        let setting = Setting::Define(define.clone());
                        if name != "SetDefineIfUnset" || !self.trace.settings.contains_key(&setting) {
                            self.set(setting, value, place);
                        }
                    }
                    _ => self.skip(place, format!("this define is left out: {}", define.why_unknown())),
                }
                Value::Int(0)
            }
            (Value::Engine(CompilerFlags), "Add", [Value::Text(flag)]) => {
                self.set(Setting::Flag(flag.clone()), &Value::Int(1), place);
                Value::Int(0)
            }
            (Value::Engine(CompilerFlags), "Remove", [Value::Text(flag)]) => {
                self.trace.settings.shift_remove(&Setting::Flag(flag.clone())).is_some().into()
            }
            (Value::Engine(PluginManager), "FindPlugin" | "FindEnabledPlugin", [Value::Text(plugin)]) => {
                Value::Engine(Plugin(plugin.clone()))
            }
            (Value::Engine(Plugin(plugin)), "GetBaseDir", []) => {
                Value::Text(format!("{PROJECT}/Plugins/{plugin}").into())
            }
            (Value::Engine(Plugin(_)), "IsValid" | "IsEnabled", []) => true.into(),
            (Value::Engine(Plugin(_)), "Get" | "ToSharedRef", []) | (Value::Text(_), "ToString", []) => {
                object.clone()
            }
            (Value::Text(text), "IsEmpty", []) => text.is_empty().into(),
            (Value::List(items), "Num", []) => Value::Int(items.len() as i64),
            (Value::Vector(vector), "Get" | "Set", _) => {
                let Some(Value::Type(ty)) = ty else { return None };
                let nested = self.dimensions(ty);
                let axes = self.axes_of(nested.as_deref().unwrap_or(std::slice::from_ref(ty)))?;
                let slots: Vec<usize> = axes
                    .iter()
                    .map(|axis| vector.iter().position(|(own, _)| own == axis))
                    .collect::<Option<_>>()?;
                match (nested, arguments) {
                    (Some(_), []) => Value::Vector(slots.iter().map(|&slot| vector[slot]).collect()),
                    (None, []) => Value::Int(self.read(vector[slots[0]])?),
                    (Some(_), [Value::Vector(part)]) => {
                        slots.iter().zip(part).for_each(|(&slot, own)| vector[slot] = *own);
                        Value::Int(0)
                    }
                    (None, [value]) => {
                        vector[slots[0]].1 = Some(value.int()?);
                        Value::Int(0)
                    }
                    _ => return None,
                }
            }
            (Value::Vector(vector), "ToDimensionValueId", []) => Value::Vector(vector.clone()),
            _ => return None,
        })
    }

    pub(super) fn engine_construction(
        &mut self,
        ty: &Entity<'a>,
        arguments: &[Value<'a>],
    ) -> Option<Value<'a>> {
        let is_point =
            ["FIntPoint", "FIntVector", "FUintVector"].iter().any(|start| ty.key.starts_with(start));
        match (ty.key.as_str(), arguments) {
            ("FString" | "FName" | "FStringView", []) => Some(Value::Text("".into())),
            ("FString" | "FName" | "FStringView", [text]) => Some(text.clone()),
            ("TArray", [Value::List(_) | Value::Unknown(_)]) => Some(arguments[0].clone()),
            ("TArray", _) => Some(Value::List(arguments.to_vec().into())),
            (_, [_, _, ..]) if is_point => {
                Some(Value::Point(arguments.iter().map(|own| own.clone().convert("int64")).collect()))
            }
            _ => {
                let dimensions = self.dimensions(ty)?;
                let axes = self.axes_of(&dimensions)?;
                // A domain that starts the shader's own reads the same values from an id.
                let is_start = axes.iter().copied().eq(0..axes.len());
                let first = |&axis: &usize| Some((axis, Some(*self.axes[axis].values.first()?)));
                match arguments {
                    [] => axes.iter().map(first).collect::<Option<_>>().map(Value::Vector),
                    [Value::Engine(Object::PermutationId)] if is_start => {
                        Some(Value::Vector(axes.iter().map(|&axis| (axis, None)).collect()))
                    }
                    [copied @ (Value::Vector(_) | Value::Unknown(_))] => Some(copied.clone()),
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
    ) -> Option<Value<'a>> {
        let mut is_equal = left.len() == right.len();
        // Where neither was set, they agree whatever the permutation is.
        for (left, right) in left.iter().zip(right).filter(|(left, right)| left != right) {
            is_equal &= self.read(*left)? == self.read(*right)?;
        }
        ["==", "!="].contains(&operator).then(|| (is_equal == (operator == "==")).into())
    }
}

fn maths<'a>(name: &str, arguments: &[Value<'a>]) -> Option<Value<'a>> {
    let pick = |operator, a: &Value<'a>, b: &Value<'a>| {
        Some(if a.binary(operator, b)?.truth()? { a.clone() } else { b.clone() })
    };
    let unsigned = |value: &Value| u32::try_from(value.int()?).ok();
    match (name, arguments) {
        ("Min" | "min", [a, b]) => pick("<", a, b),
        ("Max" | "max", [a, b]) => pick(">", a, b),
        ("Clamp", [value, low, high]) => pick("<", &pick(">", value, low)?, high),
        ("Abs", [value]) => pick(">", value, &value.unary("-")?),
        ("Square", [value]) => value.binary("*", value),
        ("DivideAndRoundUp", [a, b]) => a.binary("+", b)?.binary("-", &Value::Int(1))?.binary("/", b),
        ("DivideAndRoundDown", [a, b]) => a.binary("/", b),
        ("FloorLog2", [value]) => Some(Value::Uint(unsigned(value)?.max(1).ilog2())),
        ("CeilLogTwo", [value]) => Some(Value::Uint(unsigned(value)?.checked_next_power_of_two()?.ilog2())),
        ("RoundUpToPowerOfTwo", [value]) => Some(Value::Uint(unsigned(value)?.checked_next_power_of_two()?)),
        ("IsPowerOfTwo", [value]) => Some((unsigned(value)?.count_ones() <= 1).into()),
        _ => None,
    }
}

/// Knows `%d`, `%i`, `%u` and `%s`.
fn printf<'a>(format: &str, arguments: &[Value]) -> Option<Value<'a>> {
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
    Value::of_text(text)
}

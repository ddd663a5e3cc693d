// What Unreal's macros mean to the importer. Each becomes plain C++ whose names start with `__`.

// The target: the editor, cooking for Vulkan.
#define __cplusplus 202002
#define WITH_ENGINE 1
#define WITH_EDITOR 1
#define WITH_EDITORONLY_DATA 1
#define UE_SERVER 0
#define UE_BUILD_DEBUG 0
#define UE_BUILD_DEVELOPMENT 1
#define UE_BUILD_TEST 0
#define UE_BUILD_SHIPPING 0
#define __VERSION(Major, Minor, Patch) (((Major) * 1000 + (Minor)) * 1000 + (Patch))
#define __ENGINE __VERSION(ENGINE_MAJOR_VERSION, ENGINE_MINOR_VERSION, ENGINE_PATCH_VERSION)
#define UE_VERSION_OLDER_THAN(Major, Minor, Patch) (__ENGINE < __VERSION(Major, Minor, Patch))
#define UE_VERSION_NEWER_THAN(Major, Minor, Patch) (__ENGINE > __VERSION(Major, Minor, Patch))
#define UE_VERSION_NEWER_THAN_OR_EQUAL(Major, Minor, Patch) (__ENGINE >= __VERSION(Major, Minor, Patch))

#define TEXT(Text) Text
#define __STRING(Text) #Text
#define PREPROCESSOR_TO_STRING(Text) __STRING(Text)
#define UE_STRINGIZE(Text) __STRING(Text)
#define UE_PLUGIN_NAME "<this plugin>"
#define FORCEINLINE
#define FORCEINLINE_DEBUGGABLE
#define FORCENOINLINE
#define CONSTEXPR constexpr
#define UMETA(...)
#define UE_DEPRECATED(...)
#define PRAGMA_DISABLE_DEPRECATION_WARNINGS
#define PRAGMA_ENABLE_DEPRECATION_WARNINGS
#define PRAGMA_DISABLE_OPTIMIZATION
#define PRAGMA_ENABLE_OPTIMIZATION
#define UE_DISABLE_OPTIMIZATION
#define UE_ENABLE_OPTIMIZATION
#define THIRD_PARTY_INCLUDES_START
#define THIRD_PARTY_INCLUDES_END
#define UE_LOG(...) {}
#define check(...) {}
#define checkf(...) {}
#define checkSlow(...) {}
#define checkNoEntry() {}
#define static_assert(...)
#define LIKELY(Condition) (Condition)
#define UNLIKELY(Condition) (Condition)
#define ensure(Condition) (Condition)
#define ensureMsgf(Condition, ...) (Condition)

// Shaders. A class that has `__binds` takes its parameters from its FParameters.
#define DECLARE_GLOBAL_SHADER(Class) const int __declared = 1;
#define DECLARE_EXPORTED_GLOBAL_SHADER(...) const int __declared = 1;
#define DECLARE_SHADER_TYPE(...) const int __declared = 1;
#define DECLARE_EXPORTED_SHADER_TYPE(...) const int __declared = 1;
#define SHADER_USE_PARAMETER_STRUCT(...) const auto __binds = "all";
#define SHADER_USE_ROOT_PARAMETER_STRUCT(...) const auto __binds = "all";
#define SHADER_USE_PARAMETER_STRUCT_WITH_LEGACY_BASE(...) const auto __binds = "some";
#define IMPLEMENT_GLOBAL_SHADER(Class, Source, Entry, Stage) \
    Class __shader = {Source, Entry, Stage};
#define IMPLEMENT_SHADER_TYPE(Prefix, Class, Source, Entry, Stage) \
    Class __shader = {Source, Entry, Stage};
#define IMPLEMENT_SHADER_TYPE2(Class, Stage) \
    Class __shader = {Class::GetSourceFilename(), Class::GetFunctionName(), Stage};
#define IMPLEMENT_SHADER_TYPE3(Class, Stage) IMPLEMENT_SHADER_TYPE2(Class, Stage)
#define IMPLEMENT_SHADER_TYPE2_WITH_TEMPLATE_PREFIX(Prefix, Class, Stage) IMPLEMENT_SHADER_TYPE2(Class, Stage)
#define IMPLEMENT_MATERIAL_SHADER_TYPE(Prefix, Class, Source, Entry, Stage) Class __material = {};
#define SET_SHADER_DEFINE(Environment, Name, Value) Environment.SetDefine(#Name, Value)
#define SET_SHADER_DEFINE_AND_COMPILE_ARGUMENT(Environment, Name, Value) Environment.SetDefine(#Name, Value)

// Dimensions. Each stands where a class names its base.
#define SHADER_PERMUTATION_BOOL(Name) __Dimension { const auto __dimension = {"bool", Name}; using Type = bool; }
#define SHADER_PERMUTATION_INT(Name, Count) SHADER_PERMUTATION_RANGE_INT(Name, 0, Count)
#define SHADER_PERMUTATION_RANGE_INT(Name, First, Count) __Dimension { \
    const auto __dimension = {"range", Name, First, Count}; using Type = int; \
    const int MinValue = First; const int MaxValue = (First) + (Count) - 1; const int PermutationCount = Count; }
#define SHADER_PERMUTATION_SPARSE_INT(Name, ...) __Dimension { \
    const auto __dimension = {"list", Name, __VA_ARGS__}; using Type = int; }
#define SHADER_PERMUTATION_ENUM_CLASS(Name, Enum) __Dimension { \
    const auto __dimension = {"range", Name, 0, Enum::MAX}; using Type = Enum; }

// Parameter structs. A member is its kind, type and name, and for an array its length.
#define BEGIN_SHADER_PARAMETER_STRUCT(Name, ...) struct Name {
#define END_SHADER_PARAMETER_STRUCT() };
#define BEGIN_UNIFORM_BUFFER_STRUCT(Name, ...) struct Name {
#define BEGIN_UNIFORM_BUFFER_STRUCT_WITH_CONSTRUCTOR(Name, ...) struct Name {
#define END_UNIFORM_BUFFER_STRUCT() };
#define BEGIN_GLOBAL_SHADER_PARAMETER_STRUCT(Name, ...) struct Name {
#define BEGIN_GLOBAL_SHADER_PARAMETER_STRUCT_WITH_CONSTRUCTOR(Name, ...) struct Name {
#define END_GLOBAL_SHADER_PARAMETER_STRUCT() };
#define RENDER_TARGET_BINDING_SLOTS()
#define RDG_BUFFER_ACCESS(...)
#define RDG_BUFFER_ACCESS_ARRAY(...)
#define RDG_BUFFER_ACCESS_DYNAMIC(...)
#define RDG_TEXTURE_ACCESS(...)
#define RDG_TEXTURE_ACCESS_ARRAY(...)
#define RDG_TEXTURE_ACCESS_DYNAMIC(...)

#define __SINGLE(Kind, Type, Name) const auto __member = {#Kind, #Type, #Name};
#define __ARRAY(Kind, Type, Name, Brackets) const auto __member = {#Kind, #Type, #Name, __length Brackets};
#define SHADER_PARAMETER(Type, Name) __SINGLE(value, Type, Name)
#define SHADER_PARAMETER_EX(Type, Name, Precision) __SINGLE(value, Type, Name)
#define SHADER_PARAMETER_ARRAY(Type, Name, Brackets) __ARRAY(value, Type, Name, Brackets)
#define SHADER_PARAMETER_ARRAY_EX(Type, Name, Brackets, Precision) __ARRAY(value, Type, Name, Brackets)
#define SHADER_PARAMETER_SCALAR_ARRAY(Type, Name, Brackets) __ARRAY(packed, Type, Name, Brackets)
#define SHADER_PARAMETER_SAMPLER(Type, Name) __SINGLE(sampler, Type, Name)
#define SHADER_PARAMETER_SAMPLER_ARRAY(Type, Name, Brackets) __ARRAY(sampler, Type, Name, Brackets)
#define SHADER_PARAMETER_TEXTURE(Type, Name) __SINGLE(SRV, Type, Name)
#define SHADER_PARAMETER_TEXTURE_ARRAY(Type, Name, Brackets) __ARRAY(SRV, Type, Name, Brackets)
#define SHADER_PARAMETER_SRV(Type, Name) __SINGLE(SRV, Type, Name)
#define SHADER_PARAMETER_SRV_ARRAY(Type, Name, Brackets) __ARRAY(SRV, Type, Name, Brackets)
#define SHADER_PARAMETER_UAV(Type, Name) __SINGLE(UAV, Type, Name)
#define SHADER_PARAMETER_UAV_ARRAY(Type, Name, Brackets) __ARRAY(UAV, Type, Name, Brackets)
#define SHADER_PARAMETER_RDG_TEXTURE(Type, Name) __SINGLE(SRV, Type, Name)
#define SHADER_PARAMETER_RDG_TEXTURE_ARRAY(Type, Name, Brackets) __ARRAY(SRV, Type, Name, Brackets)
#define SHADER_PARAMETER_RDG_TEXTURE_SRV(Type, Name) __SINGLE(SRV, Type, Name)
#define SHADER_PARAMETER_RDG_TEXTURE_SRV_ARRAY(Type, Name, Brackets) __ARRAY(SRV, Type, Name, Brackets)
#define SHADER_PARAMETER_RDG_TEXTURE_NON_PIXEL_SRV(Type, Name) __SINGLE(SRV, Type, Name)
#define SHADER_PARAMETER_RDG_TEXTURE_UAV(Type, Name) __SINGLE(UAV, Type, Name)
#define SHADER_PARAMETER_RDG_TEXTURE_UAV_ARRAY(Type, Name, Brackets) __ARRAY(UAV, Type, Name, Brackets)
#define SHADER_PARAMETER_RDG_BUFFER(Type, Name) __SINGLE(SRV, Type, Name)
#define SHADER_PARAMETER_RDG_BUFFER_SRV(Type, Name) __SINGLE(SRV, Type, Name)
#define SHADER_PARAMETER_RDG_BUFFER_SRV_ARRAY(Type, Name, Brackets) __ARRAY(SRV, Type, Name, Brackets)
#define SHADER_PARAMETER_RDG_BUFFER_UAV(Type, Name) __SINGLE(UAV, Type, Name)
#define SHADER_PARAMETER_RDG_BUFFER_UAV_ARRAY(Type, Name, Brackets) __ARRAY(UAV, Type, Name, Brackets)
#define SHADER_PARAMETER_STRUCT(Type, Name) __SINGLE(nested, Type, Name)
#define SHADER_PARAMETER_STRUCT_ARRAY(Type, Name, Brackets) __ARRAY(nested, Type, Name, Brackets)
#define SHADER_PARAMETER_STRUCT_INCLUDE(Type, Name) __SINGLE(included, Type, Name)
#define SHADER_PARAMETER_STRUCT_REF(Type, Name) __SINGLE(cbuffer, Type, Name)
#define SHADER_PARAMETER_RDG_UNIFORM_BUFFER(Type, Name) __SINGLE(cbuffer, Type, Name)

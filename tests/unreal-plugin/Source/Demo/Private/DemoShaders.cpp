#include "DemoCommon.h"

namespace Demo
{
class FMapCS : public FDemoShader
{
	DECLARE_GLOBAL_SHADER(FMapCS);
	SHADER_USE_PARAMETER_STRUCT(FMapCS, FDemoShader)

	class FOp : SHADER_PERMUTATION_ENUM_CLASS("OP", EDemoOp);
	class FRank : SHADER_PERMUTATION_RANGE_INT("RANK", 2, Limits::FSizes::MaxRank);
	class FAxis : SHADER_PERMUTATION_INT("AXIS", (int32)EDemoOp::MAX);
	using FPermutationDomain = TShaderPermutationDomain<FCommonDomain, FOp, FRank, FAxis>;

	BEGIN_SHADER_PARAMETER_STRUCT(FParameters, )
		SHADER_PARAMETER(int32, Count)
		SHADER_PARAMETER_ARRAY(FVector4f, Strides, [Limits::FSizes::MaxRank + 1])
		SHADER_PARAMETER_SCALAR_ARRAY(float, Taps, [DEMO_TAPS]);
		SHADER_PARAMETER_STRUCT(FRange, Range)
		SHADER_PARAMETER_STRUCT_INCLUDE(FBuffers, Buffers)
	END_SHADER_PARAMETER_STRUCT()

	static bool ShouldCompilePermutation(const FGlobalShaderPermutationParameters& Parameters)
	{
		if (!FDemoShader::ShouldCompilePermutation(Parameters))
		{
			return false;
		}
		FPermutationDomain Vector(Parameters.PermutationId);
		return Remap(Vector) == Vector && Vector.Get<FAxis>() < Vector.Get<FRank>();
	}

	static FPermutationDomain Remap(FPermutationDomain Vector)
	{
		if (Vector.Get<FOp>() == EDemoOp::Copy && Vector.Get<FCommonDomain>().Get<FTile>() > 4)
		{
			Vector.Set<FAxis>(0);
		}
		return Vector;
	}

	static FString Formula(EDemoOp Op)
	{
		FString Table[(int32)EDemoOp::MAX];
		for (int32 Index = 0; Index < (int32)EDemoOp::MAX; ++Index)
		{
			Table[Index] = TEXT("(X)");
		}
#define ROW(Name, Text) Table[(int32)EDemoOp::Name] = TEXT(Text)
		ROW(Negate, "-(X)");
		ROW(Clip, "clamp(X, Range_Low, Range_High)");
#undef ROW
		return Table[static_cast<int32>(Op)];
	}

	static void ModifyCompilationEnvironment(const FGlobalShaderPermutationParameters& Parameters, FShaderCompilerEnvironment& OutEnvironment)
	{
		FDemoShader::ModifyCompilationEnvironment(Parameters, OutEnvironment);
		const FPermutationDomain Vector(Parameters.PermutationId);
		OutEnvironment.SetDefine(TEXT("APPLY(X)"), *Formula(Vector.Get<FOp>()));
		OutEnvironment.SetDefine(TEXT("GAIN"), 0.1f);
	}
};

IMPLEMENT_GLOBAL_SHADER(FMapCS, "/Plugin/Demo/Private/Demo.usf", "Map", SF_Compute);

// It has its base's domain, conditions and defines.
template <int32 Value, bool bIsTwice = false>
class TFillCS : public FDemoShader
{
	DECLARE_SHADER_TYPE(TFillCS, Global);
	SHADER_USE_PARAMETER_STRUCT(TFillCS, FDemoShader);
	using FParameters = FBuffers;

	static void ModifyCompilationEnvironment(const FGlobalShaderPermutationParameters& Parameters, FShaderCompilerEnvironment& OutEnvironment);
};

template <int32 Fill, bool bTwice>
void TFillCS<Fill, bTwice>::ModifyCompilationEnvironment(const FGlobalShaderPermutationParameters& Parameters, FShaderCompilerEnvironment& OutEnvironment)
{
	FDemoShader::ModifyCompilationEnvironment(Parameters, OutEnvironment);
	OutEnvironment.SetDefine(TEXT("FILL"), bTwice ? 2 * Fill : Fill);
}

#define DEMO_FILL(Value) \
	typedef TFillCS<Value, true> FFill##Value##CS; \
	IMPLEMENT_SHADER_TYPE(template<>, FFill##Value##CS, TEXT("/Plugin/Demo/Private/Demo.usf"), TEXT("Fill"), SF_Compute);
DEMO_FILL(3)
IMPLEMENT_GLOBAL_SHADER(TFillCS<5>, "/Plugin/Demo/Private/Demo.usf", "Fill", SF_Compute)
}

class FTintPS : public FGlobalShader
{
	DECLARE_GLOBAL_SHADER(FTintPS);
	LAYOUT_FIELD(FShaderParameter, Tint);
};

#if UE_VERSION_OLDER_THAN(5, 0, 0)
IMPLEMENT_SHADER_TYPE(, FTintPS, TEXT("/Plugin/Demo/Private/Demo.usf"), TEXT("OldTint"), SF_Pixel)
#else
IMPLEMENT_SHADER_TYPE(, FTintPS, TEXT("/Plugin/Demo/Private/Demo.usf"), TEXT("Tint"), SF_Pixel)
#endif

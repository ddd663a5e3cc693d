#pragma once

#include "GlobalShader.h"
#include "../../../Shaders/Shared/Limits.ush"
#include "DemoCommon.generated.h"

UENUM(BlueprintType)
enum class EDemoOp : uint8
{
	Copy UMETA(DisplayName = "Copy"),
	Negate,
	Clip,
	MAX
};

UCLASS()
class DEMO_API UDemoSettings : public UObject
{
	GENERATED_BODY()

public:
	UPROPERTY(EditAnywhere, meta = (ClampMin = "0"))
	float Gain = 1.0f;
};

namespace Demo::Limits
{
	constexpr int32 TileEdge = 1 << 3;
	struct FSizes { static const int32 MaxRank{ TileEdge / 2 - 1 }; };
	extern const uint32 GroupSize;
}

namespace Demo
{
	class FHalfPrecision : SHADER_PERMUTATION_BOOL("HALF_PRECISION");
	class FTile : SHADER_PERMUTATION_SPARSE_INT("TILE", 4, Limits::TileEdge);
	using FCommonDomain = TShaderPermutationDomain<FHalfPrecision, FTile>;

	BEGIN_SHADER_PARAMETER_STRUCT(FRange, DEMO_API)
		SHADER_PARAMETER(float, Low)
		SHADER_PARAMETER(float, High)
	END_SHADER_PARAMETER_STRUCT()

	BEGIN_SHADER_PARAMETER_STRUCT(FBuffers, )
		SHADER_PARAMETER_RDG_BUFFER_SRV(Buffer<float>, Input)
		SHADER_PARAMETER_RDG_BUFFER_UAV_ARRAY(RWBuffer<float>, Output, [2])
	END_SHADER_PARAMETER_STRUCT()

	class DEMO_API FDemoShader : public FGlobalShader
	{
	public:
		using FPermutationDomain = FCommonDomain;

		FDemoShader() = default;
		FDemoShader(const ShaderMetaType::CompiledShaderInitializerType& Initializer) : FGlobalShader(Initializer) {}

		static bool ShouldCompilePermutation(const FGlobalShaderPermutationParameters& Parameters)
		{
			const FPermutationDomain Vector(Parameters.PermutationId);
			return IsFeatureLevelSupported(Parameters.Platform, ERHIFeatureLevel::SM5)
				&& !(Vector.Get<FHalfPrecision>() && Vector.Get<FTile>() == 4);
		};

		static void ModifyCompilationEnvironment(const FGlobalShaderPermutationParameters& Parameters, FShaderCompilerEnvironment& OutEnvironment);
	};
}

#include "DemoCommon.h"

const uint32 Demo::Limits::GroupSize = Demo::Limits::TileEdge * Demo::Limits::TileEdge;

using namespace Demo;

void FDemoShader::ModifyCompilationEnvironment(const FGlobalShaderPermutationParameters& Parameters, FShaderCompilerEnvironment& Environment)
{
	FGlobalShader::ModifyCompilationEnvironment(Parameters, Environment);
	Environment.SetDefine(TEXT("GROUP_SIZE"), Limits::GroupSize);
	if (FPermutationDomain(Parameters.PermutationId).Get<FHalfPrecision>())
	{
		Environment.CompilerFlags.Add(CFLAG_AllowRealTypes);
	}
}

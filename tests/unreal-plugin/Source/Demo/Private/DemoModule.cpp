#include "Modules/ModuleManager.h"

class FDemoModule : public IModuleInterface
{
	virtual void StartupModule() override
	{
		const FString Folder = FPaths::Combine(IPluginManager::Get().FindPlugin(TEXT("Demo"))->GetBaseDir(), TEXT("Shaders"));
		if (!AllShaderSourceDirectoryMappings().Contains(TEXT("/Plugin/Demo")))
		{
			AddShaderSourceDirectoryMapping(TEXT("/Plugin/Demo"), Folder);
		}
	}
};

IMPLEMENT_MODULE(FDemoModule, Demo)

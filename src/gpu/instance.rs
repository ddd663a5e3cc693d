//! The Vulkan instance, the validation layer, and the choice of a device.
//!
//! A worker ends by being killed, so nothing here is ever destroyed.

use std::ffi::{CStr, c_void};
use std::sync::Mutex;

use ash::vk;

use super::{DeviceChoice, DeviceError, DeviceInfo, Refusal};
use crate::locked;

const LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";
/// The newest version whose features ash can name.
pub(super) const NEWEST: u32 = vk::API_VERSION_1_3;

static LAYER_MESSAGES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// What the layer has said since the last call.
pub(super) fn take_layer_messages() -> Vec<String> {
    std::mem::take(&mut locked(&LAYER_MESSAGES))
}

/// Stops at the layer's first complaint, before the driver meets what the layer complains of.
pub(super) fn require_silent_layer() -> Result<(), Refusal> {
    let messages = take_layer_messages();
    if messages.is_empty() { Ok(()) } else { Err(Refusal::Layer(messages)) }
}

unsafe extern "system" fn collect(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT,
    _: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: Vulkan passes valid data, whose message is null or a C string.
    let message = unsafe { (*data).message_as_c_str() };
    locked(&LAYER_MESSAGES).extend(message.map(|message| message.to_string_lossy().into()));
    vk::FALSE
}

pub(super) fn unavailable(cause: impl ToString) -> DeviceError {
    DeviceError::Unavailable(cause.to_string())
}

pub(super) fn open(
    choice: &DeviceChoice,
) -> Result<(ash::Instance, vk::PhysicalDevice, DeviceInfo), DeviceError> {
    // SAFETY: the loader is never unloaded, and every structure outlives the call that reads it.
    let (instance, has_layer, devices) = unsafe {
        let entry: &ash::Entry = Box::leak(Box::new(ash::Entry::load().map_err(unavailable)?));
        let layers = entry.enumerate_instance_layer_properties().map_err(unavailable)?;
        let has_layer =
            !choice.without_layer && layers.iter().any(|layer| layer.layer_name_as_c_str() == Ok(LAYER));
        let offered = entry.enumerate_instance_extension_properties(None).map_err(unavailable)?;
        // The loader lists MoltenVK only if this extension is enabled.
        let portability = ash::khr::portability_enumeration::NAME;
        let is_portable =
            offered.iter().any(|extension| extension.extension_name_as_c_str() == Ok(portability));
        let layers: Vec<_> = has_layer.then_some(LAYER.as_ptr()).into_iter().collect();
        let extensions: Vec<_> = [(has_layer, ash::ext::debug_utils::NAME), (is_portable, portability)]
            .iter()
            .filter(|(wanted, _)| *wanted)
            .map(|(_, name)| name.as_ptr())
            .collect();
        let application = vk::ApplicationInfo::default()
            .application_name(c"hlslkit")
            .api_version(vk::make_api_version(0, 1, 4, 0));
        let flags =
            if is_portable { vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR } else { Default::default() };
        let info = vk::InstanceCreateInfo::default()
            .flags(flags)
            .application_info(&application)
            .enabled_layer_names(&layers)
            .enabled_extension_names(&extensions);
        let instance = entry
            .create_instance(&info, None)
            .map_err(|error| unavailable(format!("the loader returned {error:?}")))?;
        if has_layer {
            let severity =
                vk::DebugUtilsMessageSeverityFlagsEXT::ERROR | vk::DebugUtilsMessageSeverityFlagsEXT::WARNING;
            let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
                .message_severity(severity)
                .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
                .pfn_user_callback(Some(collect));
            ash::ext::debug_utils::Instance::new(entry, &instance)
                .create_debug_utils_messenger(&info, None)
                .map_err(unavailable)?;
        }
        let devices = instance
            .enumerate_physical_devices()
            .map_err(|error| unavailable(format!("the loader returned {error:?}")))?;
        let devices: Vec<_> = devices
            .into_iter()
            .map(|device| (device, instance.get_physical_device_properties(device)))
            .collect();
        (instance, has_layer, devices)
    };

    let all: Vec<String> = devices
        .iter()
        .map(|(_, properties)| properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into())
        .collect();
    let rank = |at: &usize| {
        use vk::PhysicalDeviceType as Type;
        [Type::DISCRETE_GPU, Type::INTEGRATED_GPU, Type::VIRTUAL_GPU]
            .iter()
            .take_while(|kind| **kind != devices[*at].1.device_type)
            .count()
    };
    let chosen = match &choice.name {
        Some(wanted) if !all.is_empty() => {
            // lavapipe goes by the name of its rasteriser.
            let part = wanted.to_lowercase().replace("lavapipe", "llvmpipe");
            let numbered = wanted.parse().ok().filter(|at| *at < all.len());
            let named =
                || all.iter().position(|name| name.to_lowercase().contains(&part)).filter(|_| part.len() > 1);
            numbered
                .or_else(named)
                .ok_or_else(|| DeviceError::NoMatch { wanted: wanted.clone(), all: all.clone() })?
        }
        _ => (0..all.len()).min_by_key(rank).ok_or_else(|| unavailable("the loader lists none"))?,
    };
    let (device, properties) = &devices[chosen];
    let vulkan =
        [vk::api_version_major(properties.api_version), vk::api_version_minor(properties.api_version)];
    if vulkan < [1, 1] {
        return Err(unavailable(format!("{} has only Vulkan 1.0, and hlslkit needs 1.1", all[chosen])));
    }
    let is_software = properties.device_type == vk::PhysicalDeviceType::CPU;
    let name = all[chosen].clone();
    Ok((
        instance,
        *device,
        DeviceInfo { name, vulkan, is_software, has_layer, all, has_direct3d_bounds: false },
    ))
}

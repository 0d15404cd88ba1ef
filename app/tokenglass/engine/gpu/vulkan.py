"""Asks Vulkan for its GPUs. On Linux WebGPU takes one of these, and ONNX Runtime does not say which."""

import ctypes
import struct
from dataclasses import dataclass

from tokenglass.engine.placement import DeviceError

INTEGRATED, DISCRETE, SOFTWARE = 1, 2, 4  # VkPhysicalDeviceType
_INSTANCE_CREATE_INFO = 1
_PROPERTIES_BYTES = 2048  # VkPhysicalDeviceProperties takes 824.
# Its first fields: the API's version, the driver's version, the vendor, the device, its type and its name.
_PROPERTIES = struct.Struct("5I256s")
_MOST = 32


@dataclass(frozen=True)
class PhysicalDevice:
    """A GPU as Vulkan lists it. `driver` is the driver's version."""

    name: str
    type: int
    driver: int


def physical_devices() -> list[PhysicalDevice]:
    try:
        vulkan = ctypes.CDLL("libvulkan.so.1")
    except OSError as error:
        raise DeviceError(
            "WebGPU needs Vulkan. Install libvulkan.so.1 (libvulkan1 on Debian and Ubuntu) and your GPU's driver."
        ) from error
    # VkInstanceCreateInfo takes 64 bytes. After its type it asks for nothing.
    request = (ctypes.c_uint64 * 8)(_INSTANCE_CREATE_INFO)
    instance = ctypes.c_void_p()
    if vulkan.vkCreateInstance(request, None, ctypes.byref(instance)) != 0:
        return []
    try:
        count, handles = ctypes.c_uint32(_MOST), (ctypes.c_void_p * _MOST)()
        if vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles) < 0:
            return []
        return [_describe(vulkan, ctypes.c_void_p(handle)) for handle in handles[: count.value]]
    finally:
        vulkan.vkDestroyInstance(instance, None)


def _describe(vulkan: ctypes.CDLL, handle: ctypes.c_void_p) -> PhysicalDevice:
    properties = ctypes.create_string_buffer(_PROPERTIES_BYTES)
    vulkan.vkGetPhysicalDeviceProperties(handle, properties)
    _, driver, _, _, kind, name = _PROPERTIES.unpack_from(properties)
    return PhysicalDevice(name.partition(b"\0")[0].decode(errors="replace"), kind, driver)

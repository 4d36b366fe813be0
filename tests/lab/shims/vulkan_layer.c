/* An implicit Vulkan layer that presents Mesa's lavapipe as the machine's Radeon iGPU.
 *
 * /lab/state/igpu holds "DEVICE_ID PCI_BUS NAME". Without that file, or for a user who may not open
 * the render node, lavapipe stays plain llvmpipe, which is all that a real machine would offer. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vk_layer.h>

static PFN_vkGetInstanceProcAddr next_instance_lookup;
static PFN_vkGetDeviceProcAddr next_device_lookup;
static PFN_vkGetPhysicalDeviceProperties next_properties;
static PFN_vkGetPhysicalDeviceProperties2 next_properties2;
static PFN_vkCreateDevice next_create_device;
/* Told of an AMD vendor and driver, llama.cpp asks for 32-wide subgroups, which lavapipe lacks. */
static int keeps_mesas_vendor;

/* Returns the PCI bus, or -1 where the device was left as it is. */
static int disguise(VkPhysicalDeviceProperties *properties)
{
    unsigned bus;
    FILE *state = access("/dev/dri/renderD128", R_OK | W_OK) ? NULL : fopen("/lab/state/igpu", "re");
    if (!state) return -1;
    int fields = fscanf(state, "%x %x %200[^\n]", &properties->deviceID, &bus, properties->deviceName);
    fclose(state);
    if (!keeps_mesas_vendor) properties->vendorID = 0x1002;
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    return fields == 3 ? (int)bus : -1;
}

static void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties)
{
    next_properties(device, properties);
    disguise(properties);
}

#define AS_RADV(type, entry) do { \
        if (keeps_mesas_vendor) break; \
        ((type *)entry)->driverID = VK_DRIVER_ID_MESA_RADV; \
        strcpy(((type *)entry)->driverName, "radv"); \
    } while (0)

static void get_properties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *properties)
{
    next_properties2(device, properties);
    int bus = disguise(&properties->properties);
    for (VkBaseOutStructure *entry = properties->pNext; entry && bus >= 0; entry = entry->pNext) {
        if (entry->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES)
            AS_RADV(VkPhysicalDeviceDriverProperties, entry);
        if (entry->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES)
            AS_RADV(VkPhysicalDeviceVulkan12Properties, entry);
        if (entry->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT) {
            VkPhysicalDevicePCIBusInfoPropertiesEXT *pci = (void *)entry;
            pci->pciDomain = pci->pciDevice = pci->pciFunction = 0;
            pci->pciBus = bus;
        }
    }
}

/* The loader's entry for this layer in a create-info chain. Both kinds begin alike. */
static void *link_info(const void *chain, VkStructureType type)
{
    const VkLayerInstanceCreateInfo *entry = chain;
    while (entry->sType != type || entry->function != VK_LAYER_LINK_INFO) entry = entry->pNext;
    return (void *)entry;
}

#define NEXT(instance, name) (PFN_##name) next_instance_lookup(instance, #name)

static VkResult create_instance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator, VkInstance *instance)
{
    VkLayerInstanceCreateInfo *link = link_info(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    next_instance_lookup = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    const char *application = info->pApplicationInfo ? info->pApplicationInfo->pApplicationName : NULL;
    keeps_mesas_vendor = application && !strcmp(application, "ggml-vulkan");
    VkResult result = (NEXT(NULL, vkCreateInstance))(info, allocator, instance);
    if (result != VK_SUCCESS) return result;
    next_properties = NEXT(*instance, vkGetPhysicalDeviceProperties);
    next_properties2 = NEXT(*instance, vkGetPhysicalDeviceProperties2);
    if (!next_properties2) next_properties2 = NEXT(*instance, vkGetPhysicalDeviceProperties2KHR);
    next_create_device = NEXT(*instance, vkCreateDevice);
    return result;
}

static VkResult create_device(VkPhysicalDevice gpu, const VkDeviceCreateInfo *info, const VkAllocationCallbacks *allocator, VkDevice *device)
{
    VkLayerDeviceCreateInfo *link = link_info(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    next_device_lookup = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    /* RADV holds the node open, and lavapipe does not. Its fdinfo here has no counters. */
    open("/dev/dri/renderD128", O_RDWR | O_CLOEXEC);
    return next_create_device(gpu, info, allocator, device);
}

/* From the SPIR-V specification. An instruction's first word holds its length and its opcode. */
enum { HEADER_WORDS = 5, OP_LOOP_MERGE = 246, LOOP_CONTROL_WORD = 3, UNROLL = 1, DONT_UNROLL = 2 };

/* Keeps every loop rolled, which changes no result. Unrolled, llama.cpp's shaders take lavapipe
 * several times as long to compile. */
static VkResult create_shader(VkDevice device, const VkShaderModuleCreateInfo *info, const VkAllocationCallbacks *allocator, VkShaderModule *shader)
{
    uint32_t *code = malloc(info->codeSize);
    if (!code) return VK_ERROR_OUT_OF_HOST_MEMORY;
    memcpy(code, info->pCode, info->codeSize);
    for (size_t word = HEADER_WORDS; word < info->codeSize / sizeof *code; word += code[word] >> 16) {
        if ((code[word] & 0xffff) != OP_LOOP_MERGE) continue;
        code[word + LOOP_CONTROL_WORD] &= ~UNROLL;
        code[word + LOOP_CONTROL_WORD] |= DONT_UNROLL;
    }
    VkShaderModuleCreateInfo rolled = *info;
    rolled.pCode = code;
    VkResult result = ((PFN_vkCreateShaderModule)next_device_lookup(device, "vkCreateShaderModule"))(device, &rolled, allocator, shader);
    free(code);
    return result;
}

static PFN_vkVoidFunction device_lookup(VkDevice device, const char *name)
{
    if (!strcmp(name, "vkCreateShaderModule")) return (PFN_vkVoidFunction)create_shader;
    return strcmp(name, "vkGetDeviceProcAddr") ? next_device_lookup(device, name) : (PFN_vkVoidFunction)device_lookup;
}

static PFN_vkVoidFunction instance_lookup(VkInstance instance, const char *name)
{
#define OURS(wanted, function) if (!strcmp(name, wanted)) return (PFN_vkVoidFunction)function
    OURS("vkGetInstanceProcAddr", instance_lookup);
    OURS("vkCreateInstance", create_instance);
    OURS("vkCreateDevice", create_device);
    OURS("vkGetPhysicalDeviceProperties", get_properties);
    OURS("vkGetPhysicalDeviceProperties2", get_properties2);
    OURS("vkGetPhysicalDeviceProperties2KHR", get_properties2);
    return next_instance_lookup ? next_instance_lookup(instance, name) : NULL;
}

VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface)
{
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = instance_lookup;
    interface->pfnGetDeviceProcAddr = device_lookup;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}

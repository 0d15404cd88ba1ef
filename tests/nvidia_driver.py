"""A stand-in for NVIDIA's driver on Linux. It knows of one GPU, and can do nothing with it."""

import subprocess

DRIVER = """
#include <string.h>
int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = VERSION; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int index) { *device = index; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strncpy(name, "Mock 9000", size); return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == 75 ? CAPABILITY / 10 : attribute == 76 ? CAPABILITY % 10 : 0;
    return 0;
}
"""


def with_driver(folder, version, capability=86):
    """The environment variables that make a process load it."""
    folder.mkdir()
    facts = [f"-DVERSION={version}", f"-DCAPABILITY={capability}"]
    command = ["cc", "-shared", "-fPIC", *facts, "-o", folder / "libcuda.so.1", "-x", "c", "-"]
    subprocess.run(command, input=DRIVER, text=True, check=True)
    return {"LD_LIBRARY_PATH": str(folder)}

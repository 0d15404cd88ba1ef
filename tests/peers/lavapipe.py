"""Mesa's software Vulkan driver, on which WebGPU runs with no GPU. Debian 12's own Mesa is too old for it."""

import shutil
import sys

import pytest
from filelock import FileLock

from tests.peers.environments import ENVIRONMENTS, conda_environment


def variables(system_packages):
    """The environment variables that make WebGPU use it. It is installed the first time."""
    if sys.platform != "linux" or not shutil.which("micromamba"):
        pytest.fail("These tests need Linux, and micromamba on PATH to install mesa-lavapipe from conda-forge.")
    ENVIRONMENTS.mkdir(exist_ok=True)
    with FileLock(ENVIRONMENTS / "vulkan.lock"):
        if not system_packages.provide_vulkan():
            pytest.fail("These tests need libvulkan.so.1, which is libvulkan1 on Debian.")
    (driver,) = conda_environment("lavapipe").rglob("lvp_icd*.json")
    return {"VK_DRIVER_FILES": str(driver), "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"}

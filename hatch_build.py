"""A Hatch metadata hook that sets the package's dependencies at build time.

onnxruntime has no source distribution, and no wheel for musl (Alpine Linux). No environment marker identifies musl,
so this hook omits the dependency there. Without onnxruntime, semantic search is disabled.
"""

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.tags import platform_tags


class DependencyHook(MetadataHookInterface):
    """Reads the dependency lists under `[tool.hatch.metadata.hooks.custom]` in pyproject.toml."""

    def update(self, metadata):
        """Set `metadata["dependencies"]` for the current platform."""
        dependencies = list(self.config["dependencies"])
        is_musl = any(tag.startswith("musllinux") for tag in platform_tags())
        if not is_musl:
            dependencies += self.config["except-on-musl"]
        metadata["dependencies"] = dependencies

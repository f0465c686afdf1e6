"""The build step that compiles the per-record loops with mypyc. Without a C compiler they run as plain Python."""

import shutil
import sysconfig
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from mypyc.build import mypycify
from setuptools import Distribution
from setuptools.errors import CCompilerError, ExecError, PlatformError

SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")


class Compile(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = Path(tempfile.mkdtemp())
        with chdir(self.root):
            built = self.compile()
            if version == "editable":
                for stale in [*Path("logd").rglob(f"*{SUFFIX}"), *Path("segments").rglob(f"*{SUFFIX}")]:
                    stale.unlink()
                for source, target in built.items():
                    shutil.copy(source, target)
            elif built:
                build_data["force_include"].update(built)
                build_data.update(pure_python=False, infer_tag=True)

    def compile(self) -> dict[str, str]:
        """Return each extension module's file and its place in the package: all of them, or none."""
        modules = [name for name in self.metadata.config["tool"]["uv"]["cache-keys"] if name.endswith(".py")]
        extensions = mypycify(
            [f"--cache-dir={self.scratch}/cache", "--follow-imports=silent", *modules],
            target_dir=f"{self.scratch}/c",
            group_name="segments.compiled",
            debug_level="0",
            opt_level="2",
        )
        output = self.scratch / "lib"
        build = Distribution({"ext_modules": extensions}).get_command_obj("build_ext")
        build.build_lib, build.build_temp = str(output), f"{self.scratch}/objects"
        build.ensure_finalized()
        try:
            build.run()
        except (CCompilerError, ExecError, PlatformError) as error:
            self.app.display_warning(f"logd will run uncompiled, which is slower: {error}")
            return {}
        return {str(file): str(file.relative_to(output)) for file in output.rglob(f"*{SUFFIX}")}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.scratch)

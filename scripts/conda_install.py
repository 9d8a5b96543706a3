"""Usage: conda_install.py FOLDER PACKAGE...

Makes FOLDER hold these conda-forge packages and what they depend on. Each package's licence files
go to FOLDER/licenses/NAME, from where the wheel takes them. conda-env.sh runs this.
"""

import asyncio
import json
import shutil
import sys
from pathlib import Path

import rattler


async def install(folder: Path, packages: list[str]) -> None:
    this_machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=this_machine)
    await rattler.install(records, folder, show_progress=False)


def copy_licences(folder: Path) -> None:
    """Conda leaves licences in its download cache, and does not install them."""
    for file in folder.glob("conda-meta/*.json"):
        record = json.loads(file.read_text())
        licences = Path(record["extracted_package_dir"]) / "info" / "licenses"
        if licences.is_dir():
            shutil.copytree(licences, folder / "licenses" / record["name"], dirs_exist_ok=True)


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    asyncio.run(install(target, sys.argv[2:]))
    copy_licences(target)

"""Environments laid out by hand: the systems that tests cannot run on, and faults that no installer makes."""

import io
import zipfile

from tests.support.index import wheel_bytes


def write_tree(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def lay_out_venv(root, python="3.8.18"):
    """Gives its site-packages. There is no interpreter, so nothing can be run."""
    write_tree(root, {"pyvenv.cfg": f"home = /nowhere\nversion = {python}\n"})
    site = root / "lib" / f"python{python.rpartition('.')[0]}" / "site-packages"
    site.mkdir(parents=True)
    return site


def unpack(site, name, version, **wheel):
    """Install a wheel made on the spot."""
    zipfile.ZipFile(io.BytesIO(wheel_bytes(name, version, **wheel)[1])).extractall(site)

from pathlib import Path

import pytest

from compatkit.project.declared import Include, PythonHint
from compatkit.project.readers.lists import install_entries


def shown(entry):
    if isinstance(entry, Include):
        return f"{entry.role}:{entry.target}"
    return f"python{entry.specifier}" if isinstance(entry, PythonHint) else entry.url or str(entry.requirement)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("RUN pip --no-cache-dir install --default-timeout 100 --upgrade-strategy eager gym", ["gym"]),
        ("!pip install -qr a.txt -cb.txt --requirement=c.txt", ["install:a.txt", "constraint:b.txt", "install:c.txt"]),
        ("pip install torch==1.9.0+cu111 -f https://example.org/whl.html 2>&1 | tee log", ["torch==1.9.0+cu111"]),
        ("pip install gym'[atari]'==0.21 ray\\[tune\\]", ["gym[atari]==0.21", "ray[tune]"]),
        ("pip install \"six; os_name == 'nt'\"; echo done", ['six; os_name == "nt"']),
        ("pip install 'numpy <2' # or newer", ["numpy<2"]),
        ("Run `pip install gym` first, then `python train.py`.", ["gym"]),
        ("os.system('pip install gym')", ["gym"]),
        ("bash -c 'conda install -y numpy && conda uninstall scipy'", ["numpy"]),
        ("conda create -n rl -c pytorch python=3.7 --file spec.txt", ["python==3.7.*", "install:spec.txt"]),
        ("pip install -e .[dev] dist/a.tar.gz[all]", [".[dev]", "dist/a.tar.gz[all]"]),
        ("venv\\Scripts\\pip.exe install gym", ["gym"]),
        ('pip install "numpy$VERSION" {wheel} <your package>', []),
        ("pip install [package name]", []),
        ("apt-get install python3-pip && npm install gym", []),
    ],
)
def test_what_a_line_of_shell_installs(catalog, line, expected):
    assert [shown(entry) for entry in install_entries(line, Path("README.md"), 1, catalog)] == expected

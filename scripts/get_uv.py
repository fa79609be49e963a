"""Puts uv's own binary, from its PyPI wheel, in DIR/bin. It runs on any Python 3, even one without pip or venv."""

import hashlib
import io
import platform
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

LOCK_FILE = Path(__file__).resolve().parent.parent / "uv.lock"


def with_pip(folder):
    """Preferred, since it follows the user's index and certificate settings."""
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:", "--upgrade", "--target"]
    subprocess.call([*command, str(folder), "uv"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return (folder / "bin" / "uv").is_file()


def without_pip(folder):
    index = re.search(r'registry = "([^"]+)"', LOCK_FILE.read_text(encoding="utf-8")).group(1) + "/uv/"
    machine = platform.machine().lower()
    # The musllinux wheels are linked statically, and so run on any Linux.
    system = "macosx" if sys.platform == "darwin" else "musllinux"
    wheel = r'href="([^"#]*/uv-([\d.]+)-py3-none-[^"#]*' + system + r'[^"#]*_' + machine + r'\.whl)#sha256=(\w+)"'
    found = re.findall(wheel, urlopen(index, timeout=60).read().decode())
    if not found:
        sys.exit("PyPI has no uv for this machine. Install it by hand: https://docs.astral.sh/uv/")
    url, _, digest = max(found, key=lambda link: [int(number) for number in link[1].split(".")])
    data = urlopen(urljoin(index, url), timeout=300).read()
    if hashlib.sha256(data).hexdigest() != digest:
        sys.exit("The download of uv is damaged. Try again.")
    archive = zipfile.ZipFile(io.BytesIO(data))
    binary = folder / "bin" / "uv"
    binary.parent.mkdir(parents=True, exist_ok=True)
    binary.write_bytes(archive.read(next(name for name in archive.namelist() if name.endswith("/scripts/uv"))))
    binary.chmod(0o755)


if __name__ == "__main__":
    target = Path(sys.argv[1])
    if not with_pip(target):
        without_pip(target)

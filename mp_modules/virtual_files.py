"""The board's file system: a private folder of the computer, whose top has no parent."""

import errno
import io

from cm55_link import call

BESIDE_SCRIPT = "/remote"  # Where `mpremote mount` would put the script's own folder, too.
_FOLDER_MODE, _FILE_MODE = 0x4000, 0x8000


class PrivateFiles:
    """`host` is a VfsPosix, which alone would follow `..` out of its folder."""

    def __init__(self, host):
        self._host = host
        self._cwd = "/"

    def _inside(self, path):
        parts = []
        for part in (path if path.startswith("/") else self._cwd + "/" + path).split("/"):
            if part == "..":
                del parts[-1:]
            elif part not in ("", "."):
                parts.append(part)
        return "/" + "/".join(parts)

    def __getattr__(self, name):
        """Most of a file system's methods take one path first."""
        method = getattr(self._host, name)
        return lambda path, *rest: method(self._inside(path), *rest)

    def __repr__(self):
        return "<virtual>"

    def mount(self, read_only, make):
        pass

    def umount(self):
        pass

    def stat(self, path):
        if name := _beside_script(path):
            if kind := call("neighbour_kind", name):
                return (_FOLDER_MODE if kind == "package" else _FILE_MODE,) + (0,) * 9
            raise OSError(errno.ENOENT)
        return self._host.stat(self._inside(path))

    def open(self, path, mode="r"):
        name = _beside_script(path)
        if name and mode == "rb" and call("neighbour_kind", name) == "module":
            return io.BytesIO(call("neighbour_source", name).encode())
        return self._host.open(self._inside(path), mode)

    def ilistdir(self, path):
        """With the sizes, which VfsPosix leaves out and `mpremote ls` shows."""
        for name, kind, inode in self._host.ilistdir(self._inside(path)):
            yield name, kind, inode, self.stat(self._inside(path) + "/" + name)[6]

    def rename(self, old, new):
        self._host.rename(self._inside(old), self._inside(new))

    def chdir(self, path):
        self._host.chdir(self._inside(path))  # Raises if there is no such folder.
        self._cwd = self._inside(path)

    def getcwd(self):
        return self._cwd


def _beside_script(path):
    return path[len(BESIDE_SCRIPT) + 1 :] if path.startswith(BESIDE_SCRIPT + "/") else None

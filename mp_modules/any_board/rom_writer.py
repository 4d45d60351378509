"""Writes ROMFS partition 0 for the host. Ports offer it as a block device, or through rom_ioctl."""

import os
import sys

import vfs

GET_PARTITION, PREPARE, WRITE, COMPLETE, MIN_PREPARE = 2, 3, 4, 5, 6
BLOCK_COUNT, BLOCK_SIZE, ERASE = 4, 5, 6

partition = vfs.rom_ioctl(GET_PARTITION, 0)
is_device = hasattr(partition, "ioctl")


def rom_size():
    if is_device:
        return partition.ioctl(BLOCK_COUNT, 0) * partition.ioctl(BLOCK_SIZE, 0)
    return 0 if isinstance(partition, int) else len(partition)


def rom_files():
    """Mounts it too, as a start would."""
    try:
        vfs.mount(vfs.VfsRom(partition), "/rom")
    except OSError:  # It is mounted already, or blank.
        pass
    if "/rom" not in sys.path:
        sys.path.append("/rom")
    try:
        return os.listdir("/rom")
    except OSError:
        return []


def rom_erase(size):
    try:
        vfs.umount("/rom")
    except OSError:
        pass
    if is_device:
        block = partition.ioctl(BLOCK_SIZE, 0)
        for index in range((size + block - 1) // block):
            partition.ioctl(ERASE, index)
    elif 0 < (block := vfs.rom_ioctl(MIN_PREPARE, 0)) < rom_size():
        checked(vfs.rom_ioctl(PREPARE, 0, 0, (size + block - 1) // block * block))
    else:
        checked(vfs.rom_ioctl(PREPARE, 0, size))


def rom_write(offset, data):
    if is_device:
        block = partition.ioctl(BLOCK_SIZE, 0)
        partition.writeblocks(offset // block, data, offset % block)
    else:
        checked(vfs.rom_ioctl(WRITE, 0, offset, data))


def rom_complete():
    if not is_device:
        vfs.rom_ioctl(COMPLETE, 0)


def checked(status):
    if status < 0:
        raise OSError(-status)

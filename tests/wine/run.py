"""Runs a Windows program under the Wine that install.sh set up.

    run.py [--on-each-core] FOLDER PROGRAM [ARGS]

It gets a throwaway home and a network with only loopback. There is no Git for Windows to be had, so
this process runs git for it, and also fleet-memory for Linux, to stand for another device.

Each call to the system goes to Wine's server, which answers four times as fast on the same core. So
a Wine has one core, and with --on-each-core several share the tests.
"""

import contextlib
import fcntl
import marshal
import os
import re
import shutil
import signal
import socket
import socketserver
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

SET_INTERFACE_FLAGS, UP_AND_RUNNING = 0x8914, 0x49
BRIDGE = ("127.0.0.1", 7878)
SHARD = "FLEET_MEMORY_TESTS_SHARD"
APART = ["setpriv", "--pdeathsig=KILL", "unshare", "--mount-proc", "--pid", "--kill-child"]
"""So that no process of Wine outlives this one."""
PROGRAMS = {
    "git": shutil.which("git"),
    "fleet-memory-for-linux": str(Path(sys.executable).with_name("fleet-memory")),
}
# PowerShell needs a console, and the drives that the mount manager would have announced.
WITH_A_CONSOLE = """import ctypes, subprocess as s, sys
for number, drive in enumerate(("C:", "Z:"), 1):
    ctypes.windll.kernel32.DefineDosDeviceW(1, drive, f"\\\\Device\\\\HarddiskVolume{number}")
streams = dict(stdin=s.DEVNULL, stdout=1, stderr=2)
sys.exit(s.call(sys.argv[1:], creationflags=s.CREATE_NO_WINDOW, **streams))"""
IN_DEBIAN = """
for each in /etc/alternatives /usr; do mount --bind "$0/debian$each" $each || exit; done
[ -d "$WINEPREFIX" ] || wineboot --init >/dev/null 2>&1
wine "$@" 2>&1
code=$?
wineserver --kill; wineserver --wait
exit $code
"""


def for_windows(path):
    return f"Z:{path}".replace("/", "\\")


def for_linux(word):
    found = re.fullmatch(r"(?is)(.*?)(?:(?<=file://)/)?\bZ:([\\/].*)", word)
    return found[1] + found[2].replace("\\", "/") if found else {"nul": os.devnull}.get(word, word)


class Bridge(socketserver.StreamRequestHandler):
    def handle(self):
        (name, *args), cwd, env, given = marshal.load(self.rfile)
        env = {key: for_linux(value) for key, value in env.items()} | {"PATH": os.environ["PATH"]}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [PROGRAMS[name], *map(for_linux, args)]
        with subprocess.Popen(
            command, cwd=for_linux(cwd), env=env, process_group=0, **pipes
        ) as process:
            threading.Thread(target=self.end_if_left, args=(process,), daemon=True).start()
            printed = process.communicate(given)
        with contextlib.suppress(OSError):
            self.wfile.write(marshal.dumps((process.returncode & 0xFF, *printed)))

    def end_if_left(self, process):
        with contextlib.suppress(OSError):
            self.request.recv(1)
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def on_each_core(arguments):
    count = len(os.sched_getaffinity(0))
    with contextlib.ExitStack() as stack:
        runs = []
        for number in range(count):
            output = stack.enter_context(tempfile.TemporaryFile()) if number else None
            env = os.environ | {SHARD: f"{number}/{count}"}
            command = [sys.executable, __file__, *arguments]
            runs.append((subprocess.Popen(command, env=env, stdout=output, stderr=output), output))
        for process, output in runs:
            process.wait()
            if output:
                output.seek(0)
                shutil.copyfileobj(output, sys.stdout.buffer)
                sys.stdout.flush()
    return next((process.returncode for process, _ in runs if process.returncode), 0)


def main(folder, program, *args):
    number = int(os.environ.get(SHARD, "0").partition("/")[0])
    os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[number]])
    prefix = folder / f"prefix-{number}"
    # Two runs would share a server, which the first to end takes down.
    fcntl.flock(os.open(f"{prefix}.lock", os.O_CREAT), fcntl.LOCK_EX)
    with socket.socket() as control:
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP_AND_RUNNING))
    bridge = socketserver.ThreadingTCPServer(BRIDGE, Bridge)
    bridge.daemon_threads = True
    threading.Thread(target=bridge.serve_forever, daemon=True).start()
    is_roomy = shutil.disk_usage("/dev/shm").free > 4 * 1024**3
    with tempfile.TemporaryDirectory(prefix="w", dir="/dev/shm" if is_roomy else None) as scratch:
        kept = ("PYTEST_", "FLEET_MEMORY_TESTS_")
        env = {name: value for name, value in os.environ.items() if name.startswith(kept)}
        env |= {
            "HOME": scratch,
            "XDG_RUNTIME_DIR": scratch,
            "LANG": "C.UTF-8",
            "PATH": "/usr/bin:/usr/sbin",
            "WINEPREFIX": str(prefix),
            "WINEDEBUG": "-all",
            # NumPy crashes with Wine's ucrtbase, and the mount manager makes each `stat` slow.
            "WINEDLLOVERRIDES": "ucrtbase=n,b;winedbg.exe,mountmgr.sys=d",
            "WINEPATH": ";".join(
                for_windows(folder / each) for each in ("bin", "powershell/powershell")
            ),
            "FLEET_MEMORY_TESTS_WINE": for_windows(folder),
            "FLEET_MEMORY_TESTS_TEMP": for_windows(scratch),
        }
        python = [folder / "python/python.exe", "-c", WITH_A_CONSOLE]
        wine = ["sh", "-c", IN_DEBIAN, folder, *python, for_windows(folder / program), *args]
        return subprocess.call([*APART, *wine], env=env, stdin=subprocess.DEVNULL)


if __name__ == "__main__":
    if sys.argv[1] == "--on-each-core":
        sys.exit(on_each_core(sys.argv[2:]))
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        apart = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
        os.execvp(apart[0], [*apart, sys.executable, *sys.argv])
    sys.exit(main(Path(sys.argv[1]).resolve(), *sys.argv[2:]))

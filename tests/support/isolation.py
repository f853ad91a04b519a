import contextlib
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

TOOLS = ("git", "sh", "env", "sed", "cat", "sleep", "unshare", "bash")
AGENT_PROGRAMS = ("claude", "codex", "muse", "cursor-agent", "llama-cli")
AGENT_PROGRAMS += ("gemini", "qwen", "copilot", "opencode", "pi")
_KEPT = ("HF_", "PIP_", "PYTEST_", "FLEET_MEMORY_TESTS_", "SSL_CERT_", "REQUESTS_CA_", "TMPDIR")
_FORBIDDEN = ("CLAUDE", "ANTHROPIC_", "CODEX_", "OPENAI_", "XDG_", "MUSE_", "CURSOR_", "GIT_")
_FORBIDDEN += ("GEMINI_", "GOOGLE_", "QWEN_", "COPILOT_", "OPENCODE_", "PI_")
_IN_MEMORY = "/dev/shm"
CHROMIUM = "FLEET_MEMORY_TESTS_CHROMIUM"
ON_WINDOWS = sys.platform == "win32"
IS_ROOT = not ON_WINDOWS and os.geteuid() == 0
_OF_WINDOWS = ("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "PROCESSOR_", "WINE")


def _account_home():
    if ON_WINDOWS:
        import win32profile
        import win32security

        token = win32security.OpenProcessToken(-1, win32security.TOKEN_QUERY)
        return Path(win32profile.GetUserProfileDirectory(token))
    import pwd

    return Path(pwd.getpwuid(os.getuid()).pw_dir)


ACCOUNT_HOME = _account_home()


def needs(module, name):
    """Skip the test where the system lacks this function."""
    if not hasattr(module, name):
        pytest.skip(f"this system has no {name}")
    return getattr(module, name)


def home_variables(home):
    return dict.fromkeys(("HOME", "USERPROFILE") if ON_WINDOWS else ("HOME",), str(home))


def temp_variables(folder):
    return dict.fromkeys(("TEMP", "TMP") if ON_WINDOWS else ("TMPDIR",), str(folder))


def prefer_memory_for_files():
    """The product flushes each write, which on a disk takes a third of the tests' time."""
    if ON_WINDOWS:
        tempfile.tempdir = os.environ.get("FLEET_MEMORY_TESTS_TEMP")
        return
    with contextlib.suppress(OSError):
        about = os.statvfs(_IN_MEMORY)
        is_roomy = about.f_bavail * about.f_frsize > 4 * 1024**3
        if is_roomy and not about.f_flag & os.ST_NOEXEC and os.access(_IN_MEMORY, os.W_OK):
            tempfile.tempdir = os.environ.setdefault("TMPDIR", _IN_MEMORY)


def replace_environment(folder):
    """A throwaway HOME, and a PATH that holds a few tools and no agent."""
    tools, home = Path(folder, "bin"), Path(folder, "home")
    tools.mkdir()
    home.mkdir()
    path = [tools]
    if ON_WINDOWS:  # where a program does not run from a link
        found = filter(None, map(shutil.which, ("git", "pwsh")))
        path += (Path(each).parent for each in found)
    for tool in () if ON_WINDOWS else TOOLS:
        if found := shutil.which(tool):
            (tools / tool).symlink_to(os.path.realpath(found))
    os.environ.setdefault(CHROMIUM, shutil.which("chromium") or "")  # while PATH still has it
    starts = _KEPT + _OF_WINDOWS * ON_WINDOWS
    kept = {name: value for name, value in os.environ.items() if name.startswith(starts)}
    kept |= home_variables(home) | {"PATH": os.pathsep.join(map(str, path)), "LANG": "C.UTF-8"}
    if ON_WINDOWS:  # UTF-8 is for the tests' own files, and `World` does not pass it on
        kept |= temp_variables(tempfile.gettempdir()) | {"PYTHONUTF8": "1"}
    os.environ.clear()
    os.environ.update(kept)
    os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"  # not the user's
    # Tests that want the embedding model are given a local copy.
    os.environ["HF_HUB_OFFLINE"] = "1"
    for cache in ("HF_HOME", "HF_HUB_CACHE"):
        os.environ.pop(cache, None)
    sys.addaudithook(_refuse_real_configs)


def hear_signals():
    """`nohup` and a shell's `&` have these ignored, which every process we start would inherit."""
    if ON_WINDOWS:
        return
    usual = {signal.SIGHUP: signal.SIG_DFL, signal.SIGINT: signal.default_int_handler}
    for number, handler in usual.items():
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, handler)


def check(env):
    assert ACCOUNT_HOME not in (Path(env[name]) for name in home_variables(""))
    assert not [name for name in env if name.startswith(_FORBIDDEN)]
    assert "FLEET_MEMORY_HOME" not in env
    for folder in filter(os.path.isdir, env["PATH"].split(os.pathsep)):
        assert not {name.partition(".")[0] for name in os.listdir(folder)} & {*AGENT_PROGRAMS}


_REAL_CONFIGS = tuple(
    str(ACCOUNT_HOME / name)
    for name in (".claude", ".codex", ".cursor", ".config/muse", ".fleet-memory")
)


def _refuse_real_configs(event, args):
    if event in ("open", "os.scandir", "os.listdir") and str(args[0]).startswith(_REAL_CONFIGS):
        raise AssertionError(f"a test reached for {args[0]}")

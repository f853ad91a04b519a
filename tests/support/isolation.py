import contextlib
import os
import pwd
import shutil
import signal
import sys
import tempfile
from pathlib import Path

TOOLS = ("git", "sh", "env", "sed", "cat", "sleep", "unshare", "bash")
AGENT_PROGRAMS = ("claude", "codex", "muse", "cursor-agent", "llama-cli")
AGENT_PROGRAMS += ("gemini", "qwen", "copilot", "opencode", "pi")
_KEPT = ("HF_", "PIP_", "PYTEST_", "FLEET_MEMORY_TESTS_", "SSL_CERT_", "REQUESTS_CA_", "TMPDIR")
_FORBIDDEN = ("CLAUDE", "ANTHROPIC_", "CODEX_", "OPENAI_", "XDG_", "MUSE_", "CURSOR_", "GIT_")
_FORBIDDEN += ("GEMINI_", "GOOGLE_", "QWEN_", "COPILOT_", "OPENCODE_", "PI_")
_IN_MEMORY = "/dev/shm"
CHROMIUM = "FLEET_MEMORY_TESTS_CHROMIUM"
ACCOUNT_HOME = Path(pwd.getpwuid(os.getuid()).pw_dir)


def prefer_memory_for_files():
    """The product flushes each write, which on a disk takes a third of the tests' time."""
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
    for tool in TOOLS:
        if found := shutil.which(tool):
            (tools / tool).symlink_to(os.path.realpath(found))
    os.environ.setdefault(CHROMIUM, shutil.which("chromium") or "")  # while PATH still has it
    kept = {name: value for name, value in os.environ.items() if name.startswith(_KEPT)}
    os.environ.clear()
    os.environ.update(kept, HOME=str(home), PATH=str(tools), LANG="C.UTF-8")
    os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"  # not the user's
    # Tests that want the embedding model are given a local copy.
    os.environ["HF_HUB_OFFLINE"] = "1"
    for cache in ("HF_HOME", "HF_HUB_CACHE"):
        os.environ.pop(cache, None)
    sys.addaudithook(_refuse_real_configs)


def hear_signals():
    """`nohup` and a shell's `&` have these ignored, which every process we start would inherit."""
    usual = {signal.SIGHUP: signal.SIG_DFL, signal.SIGINT: signal.default_int_handler}
    for number, handler in usual.items():
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, handler)


def check(env):
    assert Path(env["HOME"]) != ACCOUNT_HOME
    assert not [name for name in env if name.startswith(_FORBIDDEN)]
    assert "FLEET_MEMORY_HOME" not in env
    assert not [name for name in AGENT_PROGRAMS if shutil.which(name, path=env["PATH"])]


_REAL_CONFIGS = tuple(
    f"{ACCOUNT_HOME}/{name}"
    for name in (".claude", ".codex", ".cursor", ".config/muse", ".fleet-memory")
)


def _refuse_real_configs(event, args):
    if event in ("open", "os.scandir", "os.listdir") and str(args[0]).startswith(_REAL_CONFIGS):
        raise AssertionError(f"a test reached for {args[0]}")

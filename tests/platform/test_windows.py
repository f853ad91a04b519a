"""What only Windows has: lists of access, pipes, files in use, batch files and code pages."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from fleet_memory.core.errors import InvalidInput
from fleet_memory.platform import files, programs, sockets, terminal
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.home import WINDOWS_LAUNCHER_NAME, Home
from fleet_memory.platform.hook_io import SOCKET_NAME
from fleet_memory.platform.launcher_files import program_running
from fleet_memory.platform.worker import worker_is_running
from fleet_memory.worker.socket_server import serving
from support.transcripts import ClaudeSession
from support.world import PROGRAM, World, eventually, kinds, tree, write

pytestmark = pytest.mark.windows
ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"
AWKWARD = ["a b", "Zoë's", r"C:\my work\a.txt", "*.py", "x&y|z", "a,b;(c)", "@a", "-a.b", "#1", "~"]


@contextlib.contextmanager
def held(path, lets_read=True):
    """As an editor or an indexer holds a file."""
    import _winapi

    handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, int(lets_read), 0, 3, 0, 0)
    try:
        yield
    finally:
        _winapi.CloseHandle(handle)


def test_the_home_admits_only_the_user(world):
    import win32security as security

    from fleet_memory.platform.windows import acl

    world.store.mkdir()
    for_all = security.ConvertStringSecurityDescriptorToSecurityDescriptor("D:(A;OICI;FA;;;WD)", 1)
    security.SetFileSecurity(str(world.store), security.DACL_SECURITY_INFORMATION, for_all)
    assert not acl.is_private(acl.descriptor_of(world.store))
    world.save("ports")
    assert acl.is_private(acl.descriptor_of(world.store))


def test_a_config_keeps_its_list_of_access(tmp_path):
    from fleet_memory.platform.windows import acl

    file = write(tmp_path / "settings.json", "{}")
    assert not acl.is_private(acl.descriptor_of(file))
    acl.make_private(file)
    files.write_atomically(file, b"[]")
    assert acl.is_private(acl.descriptor_of(file)) and file.read_bytes() == b"[]"


def test_the_workers_pipe_admits_only_the_user_and_a_squatter_is_told_nothing(tmp_path):
    import win32security as security

    from fleet_memory.platform.windows import acl

    file, long = tmp_path / "worker.sock", b"x" * 300_000 + b"\n"
    with serving(file, lambda client, lines: client.sendall(lines.readline()[-9:]), 2):
        with contextlib.closing(sockets.connect(file, 10)) as client:
            what = security.DACL_SECURITY_INFORMATION
            assert acl.is_private(security.GetKernelObjectSecurity(client._handle, what))
            client.settimeout(0.01)
            with pytest.raises(TimeoutError):
                client.recv(1)
            client.settimeout(10)
            client.sendall(long)
            assert (client.recv(100), client.recv(1)) == (long[-9:], b"")
        stale = write(tmp_path / "stale.sock", file.read_bytes()[:-4] + b"zzzz")
        with pytest.raises(ConnectionRefusedError):
            sockets.connect(stale, 10)


@pytest.mark.parametrize("lets_read", [True, False])
def test_no_save_is_lost_to_a_program_that_has_the_file_open(world, lets_read):
    file = world.file_of(world.save("ports", "The first."))
    with held(file, lets_read):
        world.rewrite("ports", "The second.")
        world.rewrite("ports", "The third.")
        assert world.ok("show", "ports")["body"] == "The third."
        assert kinds(world.ok("status")) == ["unwritten"]
    assert world.ok("show", "ports")["body"] == "The third." and "third" in file.read_text()
    assert len(world.ok("log", "ports")) == 3 and kinds(world.ok("status")) == []


@pytest.mark.parametrize("lets_read", [True, False])
@pytest.mark.parametrize("purge", [(), ("--purge", "--yes")])
def test_nor_does_what_was_forgotten_meanwhile_return(world, lets_read, purge):
    file = world.file_of(world.save("ports"))
    with held(file, lets_read):
        world.run("forget", "ports", *purge)
        assert world.names() == [] and "unwritten" in kinds(world.ok("status"))
    assert world.names() == [] and not file.exists()


def test_a_hand_edit_that_cannot_be_read_yet_is_taken_in_later(world):
    file = world.file_of(world.save("ports", "The first."))
    write(file, file.read_text().replace("first", "edited"))
    with held(file, lets_read=False):
        assert world.names() == ["ports"]
    assert world.ok("show", "ports")["body"] == "The edited."


def test_a_config_that_stays_open_is_named_and_left_whole(world, monkeypatch):
    settings = write(world.claude / "settings.json", '{\r\n  "model": "opus"\r\n}\r\n')
    before = tree(world.home)
    with held(settings):
        assert "Another program has it open" in world.run("on", "--yes").output
    world.ok("retry")
    assert "SessionStart" in settings.read_text()
    world.ok("off", "--yes")
    assert tree(world.home) == before


KILLED = """
import os, sys
sys.path.insert(0, {tests!r})
from support.faults import Saboteur, app, lifecycle
lifecycle.wake_worker = lambda *_: None
Saboteur("kill", int(sys.argv[1])).install()
app(sys.argv[2:])
"""


def test_a_kill_in_the_middle_of_a_save_loses_nothing(world):
    world.save("other", "Untouched.")
    file, body = world.file_of(world.save("ports", "Text 0.")), "Text 0."
    killed = [sys.executable, "-c", KILLED.format(tests=str(Path(__file__).parents[1]))]
    outcomes = []
    for at in range(1, 100):
        revision = world.ok("show", "ports")["revision"]
        save = ("save", "ports", "--description=d", f"--body=Text {at}.", f"--revision={revision}")
        done = world.spawn(at, *save, command=killed)
        earlier, body = body, world.ok("show", "ports")["body"]
        assert body in (earlier, f"Text {at}.") and body in file.read_text()
        assert world.ok("show", "other")["body"] == "Untouched."
        assert kinds(world.ok("status")) == [] and not [*world.store.rglob("*.fleet-tmp")]
        outcomes.append((done.returncode != 0, body != earlier))
        if done.returncode == 0:
            break
    # Killed before its commit, killed after it, and not killed.
    assert set(outcomes) == {(True, False), (True, True), (False, True)}


def test_a_python_that_reads_paths_in_the_code_page(tmp_path, monkeypatch):
    file = write(tmp_path / "Zoë/日本.md", "x")
    monkeypatch.setattr(sys, "version_info", (3, 11, 7))
    monkeypatch.delattr("_winapi.CreateFile")
    assert (
        files.read_if_present(file) == b"x" and files.read_if_present(file.with_stem("é")) is None
    )
    files.write_atomically(file, b"y")
    assert file.read_bytes() == b"y"


def test_any_name_makes_a_file_within_the_limit_on_paths(tmp_path):
    with World(tmp_path, "h" * (120 - len(str(tmp_path)))) as world:
        repo = world.repo("r" * 60)
        names = ["CON", "a:b*c?", "trailing. ", "n" * 127 + "1", "n" * 127 + "2", "日本語" * 40]
        made = [world.file_of(world.save(name, cwd=repo)) for name in names]
        assert len(set(made)) == len(names) and max(len(str(each)) for each in made) < 260
        assert world.save("x", "Text.", "--scope=thread", "--thread=aux")
        assert len(world.names("--all")) == len(names) + 1


def test_each_spelling_of_a_folder_is_one_project_and_is_excluded(on_world):
    world, client = on_world, on_world.repo("client")
    world.save("ports")
    write(client / "deal.txt", "The price.")
    spellings = [str(world.cwd).upper(), world.cwd.as_posix().lower(), rf"\\?\{world.cwd}"]
    for number, folder in enumerate(spellings):
        assert find_checkout(Path(folder)).root == world.cwd
        assert "ports" in world.hook(cwd=folder, session_id=f"s{number}")
    world.ok("projects", "exclude", client.as_posix().upper(), "--yes")
    for number, read in enumerate(["a.txt", r"..\CLIENT\deal.txt", rf"\\?\{client}\deal.txt"]):
        session = ClaudeSession(world, f"t{number}", first_prompt=f"Look at zebra {number}.")
        session.result(session.use("PowerShell", command=f"Get-Content '{read}'"))
        session.reply(f"It says okapi {number}.")
    shown = json.dumps(world.ok("conversations", "search", "okapi"))
    assert "okapi 0" in shown and "okapi 1" not in shown and "okapi 2" not in shown


def test_arguments_and_pipes_are_utf8_and_nothing_in_them_is_expanded(world):
    write(world.cwd / "a.py", "")
    done = world.spawn("save", "名前", "--description", "*.py", "--body", "-", stdin="Zoë → 日本")
    assert done.returncode == 0 and "名前" in done.stdout
    world.spawn("save", "other", "--description", "%PATH%", "--body", "~")
    shown = [json.loads(world.spawn("show", each, "--json").stdout) for each in ("名前", "other")]
    assert [(each["description"], each["body"]) for each in shown] == [
        ("*.py", "Zoë → 日本"),
        ("%PATH%", "~"),
    ]


@pytest.fixture
def echo(world):
    """A program on PATH that prints its arguments."""
    write(world.root / "bin/echoing.exe", program_running([sys.executable], ECHO))
    world.env["PATH"] += f";{world.root / 'bin'}"


def test_a_command_that_we_print_can_be_pasted(world, echo):
    def pasted(line, shell):
        if shell == "cmd":
            return subprocess.check_output(line, shell=True, env=world.env)
        return world.run_hook_line(line).stdout

    for shell in ("powershell", "cmd"):
        assert json.loads(pasted(terminal.join(["echoing", *AWKWARD]), shell)) == AWKWARD
    harder = ["$HOME", "50%", "a`b", "it’s “so”", "C:\\", "two\nlines"]
    line = terminal.with_variables({"A": "it's"}, ["echoing", *harder])
    assert json.loads(pasted(terminal.in_folder(str(world.home), line), "powershell")) == harder


def test_a_batch_file_never_gets_to_read_a_prompt(world, echo):
    folder, prompt = world.root / "bin", 'a "b" & echo planted\n%PATH%'
    shim = write(folder / "agent.cmd", '@ECHO off\r\n"%dp0%\\echoing.exe"   %*\r\n')
    assert programs.find_program("agent", world.env) == shim
    command = programs.command_for(str(shim), [prompt], world.env)
    assert json.loads(subprocess.check_output(command)) == [prompt]
    write(shim, '@ECHO off\r\n"%_prog%"  "%dp0%\\node_modules\\agent\\cli.js" %*\r\n')
    node, script = write(folder / "node.exe", ""), folder / "node_modules/agent/cli.js"
    assert programs.command_for(str(shim), ["a"], world.env) == [str(node), str(script), "a"]
    write(shim, "@echoing %*")
    with pytest.raises(InvalidInput, match="batch file"):
        programs.command_for(str(shim), [prompt], world.env)


def test_no_program_of_a_repository_is_run(world):
    for name in ("git.exe", "claude.exe"):
        write(world.cwd / name, "")
    with world.entered(env={"PATH": f".;;{world.env['PATH']}"}):
        assert programs.find_program("claude", os.environ) is None
        assert Path(programs.git_program(os.environ)).parent != world.cwd


@pytest.mark.processes
def test_run_gives_the_agents_exit_code_and_its_variables(on_world):
    agent = "import os, sys; print(os.environ['FLEET_MEMORY_LAUNCH'], sys.argv[1:]); sys.exit(7)"
    write(on_world.root / "bin/claude.exe", program_running([sys.executable], agent))
    env = {"PATH": f"{on_world.env['PATH']};{on_world.root / 'bin'}"}
    done = on_world.spawn("run", "claude", "--", "-p", "a & b", env=env)
    assert done.returncode == 7 and "['-p', 'a & b']" in done.stdout


@pytest.mark.processes
def test_the_worker_answers_hooks_and_holds_no_file_of_the_installation(on_world):
    import psutil

    world, home = on_world, Home(on_world.store)
    world.save("ports")
    launcher = [str(world.store / WINDOWS_LAUNCHER_NAME)]
    server = world.mcp(command=[*launcher, "mcp", "--agent", "claude"])
    server.request("tools/list")
    server.save("more")
    assert "ports" in world.start_text()
    eventually(lambda: worker_is_running(home) and (world.store / SOCKET_NAME).exists())
    eventually(lambda: "fleet_memory.store" not in imports_of_a_hook(world))
    worker = psutil.Process(int(home.lock("worker").read_text()))
    for process in (worker, *psutil.Process(server.process.pid).children(recursive=True)):
        loaded = libraries_of(process.pid)
        assert any(each.is_relative_to(home.libraries) for each in loaded)
        assert [each for each in loaded if each.is_relative_to(sys.prefix)] == []


def imports_of_a_hook(world):
    python = [sys._base_executable, "-S", "-Ximporttime", world.store / "hook.py"]
    payload = json.dumps({"session_id": "s9", "cwd": str(world.cwd)})
    done = world.spawn("hook", "claude", "SessionStart", stdin=payload, command=python)
    assert "ports" in done.stdout
    return done.stderr


def libraries_of(pid):
    import win32api
    import win32process

    process = win32api.OpenProcess(0x0410, False, pid)
    modules = win32process.EnumProcessModules(process)
    return [Path(win32process.GetModuleFileNameEx(process, each)) for each in modules]


@pytest.mark.processes
def test_a_launcher_that_runs_is_replaced_and_one_whose_program_is_gone_says_so(on_world):
    world, launcher = on_world, on_world.store / WINDOWS_LAUNCHER_NAME
    wanted = launcher.read_bytes()
    write(launcher, program_running([sys.executable], "input()"))
    with subprocess.Popen([launcher], stdin=subprocess.PIPE) as older:
        world.ok("on", "--yes")
        older.communicate(b"\n")
    assert launcher.read_bytes() == wanted
    script = world.store / "hook.py"
    write(script, script.read_text().replace("sys.path.append(", "str("))
    assert ["program is gone" in each["systemMessage"] for each in world.start_replies()] == [True]


@pytest.mark.processes
def test_a_server_outlives_an_upgrade(on_world, tmp_path):
    import fleet_memory

    copy = tmp_path / "site/fleet_memory"
    shutil.copytree(Path(fleet_memory.__file__).parent, copy)
    env = {"PYTHONPATH": str(copy.parent)}
    server = on_world.mcp(command=[*PROGRAM, "mcp", "--agent", "claude"], env=env)
    server.save("before")
    write(copy / "version.py", '__version__ = "99.0"\n')
    os.utime(copy / "version.py", (2**31, 2**31))
    assert server.request("initialize")["result"]["serverInfo"]["version"] == "99.0"
    server.save("after")
    assert on_world.names() == ["after", "before"]


def test_a_database_that_another_session_has_open_is_not_half_replaced(world):
    from fleet_memory.store import backups

    world.save("ports")
    home = Home(world.store)
    with contextlib.closing(sqlite3.connect(home.state)) as other:
        other.execute("SELECT count(*) FROM memories").fetchall()
        with pytest.raises(files.FileInUse):
            backups.replace_database(home, home.state, None)
    assert world.names() == ["ports"]

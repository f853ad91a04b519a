"""Runs inside a new network namespace: starts the scripted model, then one command against it.

Reads the job as JSON from the file named by its argument, and prints the result as JSON.
"""

import fcntl
import json
import socket
import struct
import subprocess
import sys
from pathlib import Path

from screen import drive
from scripted_model import ScriptedModel

SET_INTERFACE_FLAGS, UP_AND_RUNNING = 0x8914, 0x49

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    sys.exit("refusing to run an agent outside a loopback-only network namespace")
with socket.socket() as control:
    fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP_AND_RUNNING))

template = Path(sys.argv[1]).read_text()
model = ScriptedModel()
job = json.loads(template.replace("@MODEL_URL@", model.url))
model.script += job["script"]
for path, text in job["files"].items():
    Path(path).write_text(text)
if job["dialog"]:
    model.is_interactive = True
    screens, problem = drive(job["command"], job["cwd"], job["env"], job["dialog"])
    result = {"code": int(bool(problem)), "output": problem, "screens": screens}
else:
    done = subprocess.run(
        job["command"],
        cwd=job["cwd"],
        env=job["env"],
        input="",
        text=True,
        capture_output=True,
        timeout=90,
    )
    result = {"code": done.returncode, "output": done.stdout + done.stderr}
print(json.dumps(result | {"requests": model.requests}))

"""The private lines to the worker: Unix sockets, or on Windows named pipes."""

import sys

if sys.platform == "win32":
    from fleet_memory.platform.windows import sockets as _own
    from fleet_memory.platform.windows.pipe import Pipe as Connection
else:
    from _socket import socket as Connection

    from fleet_memory.platform.posix import sockets as _own

__all__ = ["Connection", "connect", "listen"]

connect = _own.connect
listen = _own.listen

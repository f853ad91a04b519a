"""All that is particular to an operating system: files, locks, processes, sockets and git."""

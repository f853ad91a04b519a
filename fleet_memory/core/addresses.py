from urllib.parse import urlsplit


def host_of(address: str) -> str:
    """Return the host of a URL or of `host:port`; nothing if that is not certain."""
    if "\\" in address:  # parsers disagree on where such a host ends
        return ""
    try:
        return urlsplit(address if "://" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""

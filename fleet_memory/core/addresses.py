from urllib.parse import urlsplit


def host_of(address: str) -> str:
    """Return the host of a URL or of `host:port`, or "" if it is ambiguous or invalid."""
    if "\\" in address:  # parsers disagree on where such a host ends
        return ""
    try:
        return urlsplit(address if "://" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""

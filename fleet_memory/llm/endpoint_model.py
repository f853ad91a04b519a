"""The text model behind any OpenAI-compatible address, written `URL` or `URL#MODEL`.

Its key comes from the environment or the system's keychain, never from our files.
"""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from fleet_memory.adapters import text_model
from fleet_memory.adapters.machine import Machine
from fleet_memory.adapters.specs import hookimpl
from fleet_memory.adapters.text_model import Completion, ModelFailed, RequestRefused, TextModel
from fleet_memory.core.errors import FleetMemoryError, InvalidInput
from fleet_memory.core.text import tokens_in

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
KEY_VARIABLE = "FLEET_MEMORY_MODEL_KEY"
_SERVICE = "fleet-memory"
_FITS_A_HEADER = re.compile(r"[!-~]+")


class EndpointModel(TextModel):
    def __init__(self, setting: str, machine: Machine) -> None:
        self._url, _, self._model = setting.partition("#")
        self._machine = machine
        address = urlsplit(self._url)
        self.host = address.netloc
        is_private = address.hostname in _THIS_MACHINE or address.scheme == "https"
        self.destination = f"the server at {self.host}" + ("" if is_private else ", unencrypted")

    def complete(self, instructions: str, prompt: str, most_tokens: int) -> Completion:
        from fleet_memory.llm.chat_endpoint import ChatEndpoint  # httpx is slow to import

        key = key_for(self.host, self._machine.env)
        messages = [{"role": "system", "content": instructions}]
        messages.append({"role": "user", "content": prompt})
        # OpenAI's newer models refuse the name that every other server knows.
        limit = "max_completion_tokens" if self.host == "api.openai.com" else "max_tokens"
        try:
            with ChatEndpoint(self._url, key, text_model.ANSWER_SECONDS) as endpoint:
                endpoint.model = self._model
                reply = endpoint.reply(messages, [], **{limit: most_tokens})
        except ModelFailed as error:  # servers do quote a key that they refuse
            error.args = (str(error).replace(key, "****") if key else str(error),)
            raise
        if _was_prompt_truncated(reply.prompt_tokens, tokens_in(instructions + prompt)):
            read = f"The server read only {reply.prompt_tokens:,} tokens of the request."
            raise RequestRefused(f"{read} Give the model a larger context.")
        return Completion(reply.text, reply.tokens, reply.is_cut)


def _was_prompt_truncated(read: int, sent: int) -> bool:
    """Return whether the server seems to have silently truncated the prompt.

    Ollama cuts a prompt to its context size, or to half of that, and says nothing.
    """
    return sent > read * 1.1 and any(abs(read - 2**power) <= 16 for power in range(10, 16))


@hookimpl
def fleet_memory_text_model(setting: str, machine: Machine) -> TextModel | None:
    try:
        address = urlsplit(setting)
    except ValueError:
        return None
    may_hold_a_key = address.query or "@" in address.netloc
    is_usable = address.scheme in ("http", "https") and address.hostname and not may_hold_a_key
    return EndpointModel(setting, machine) if is_usable else None


def key_for(host: str, env: Mapping[str, str]) -> str | None:
    """Return the API key for a host. A provider's own variable is used for that provider only."""
    own = env.get("OPENAI_API_KEY") if host == "api.openai.com" else None
    key = (env.get(KEY_VARIABLE) or own or _from_keychain(host) or "").strip()
    if key and not _FITS_A_HEADER.fullmatch(key):
        raise ModelFailed("The key has spaces or characters outside ASCII.")
    return key or None


def store_key(host: str, key: str) -> None:
    import keyring  # slow to import

    if not _FITS_A_HEADER.fullmatch(key):
        raise InvalidInput("The key is empty, or has spaces or characters outside ASCII.")
    try:
        keyring.set_password(_SERVICE, host, key)
    except keyring.errors.KeyringError:
        raise FleetMemoryError(f"No keychain is usable here. Set {KEY_VARIABLE} instead.") from None


def _from_keychain(host: str) -> str | None:
    import keyring

    try:
        return keyring.get_password(_SERVICE, host)
    except keyring.errors.KeyringError:
        return None

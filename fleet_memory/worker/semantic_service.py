"""The worker's semantic search service: one thread embeds, others answer on a private socket."""

from __future__ import annotations

import contextlib
import json
import os
import threading
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from fleet_memory.core.errors import FAILURES, describe
from fleet_memory.core.records import Filters
from fleet_memory.core.text import counted, shorten
from fleet_memory.platform.home import Home
from fleet_memory.platform.sockets import Connection
from fleet_memory.recall.model_download import obtain_model
from fleet_memory.recall.model_state import model_state, record_model
from fleet_memory.recall.semantic_client import SemanticQuery, SemanticResult
from fleet_memory.store.store import Store
from fleet_memory.worker.jobs import report_failure
from fleet_memory.worker.socket_server import serving

if TYPE_CHECKING:
    from fleet_memory.recall.semantic import SemanticIndex

_IDLE = 0.2
_FOLLOW_EVERY = 0.05
_ANSWERING_THREADS = 8
_CLIENT_FAILURES = (*FAILURES, ValueError, TypeError)
_WORTH_WAITING_FOR = 200
"""The longest embedding backlog that a query waits for; a longer one would outlast any timeout."""


class SemanticService:
    def __init__(self, home: Home, env: Mapping[str, str]) -> None:
        self._home, self._env = home, env
        self._stop, self._changed = threading.Event(), threading.Event()
        self._progress = threading.Condition()
        self._download = threading.Thread()
        self.is_busy = True
        self.last_question = -float("inf")
        # Daemon: a download in progress must not keep the worker from leaving.
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._changed.set()
        self._thread.join(2)

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                with Store(self._home, create=False) as store:
                    self._use_current_model(store)
            except FAILURES as error:
                report_failure(self._home, error)
            self.is_busy = False
            self._stop.wait(1)

    def _use_current_model(self, store: Store) -> None:
        if not (state := model_state(store, self._env)).is_obtainable:
            return
        self.is_busy = True
        name, folder, *_ = state if state.awaited else obtain_model(store, self._env)
        if folder is None:
            return
        try:
            self._serve(store, name, folder)
        except FAILURES:
            raise
        except Exception as error:  # the model's libraries raise many kinds
            cause = shorten(describe(error), 200)
            record_model(store, name, folder, f"the embedding model in {folder} fails ({cause})")

    def _serve(self, store: Store, name: str, folder: Path) -> None:
        for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
            os.environ[variable] = "1"  # our products are small, and spinning threads slow agents
        from fleet_memory.recall.embedder import Embedder
        from fleet_memory.recall.semantic import SemanticIndex

        with Store(self._home, create=False) as reader:
            semantic = SemanticIndex(Embedder(folder), name, reader)
            semantic.follow(store)
            with serving(self._home.socket, partial(self._answer, semantic), _ANSWERING_THREADS):
                while not self._stop.is_set() and self._is_still_wanted(store, name):
                    self._embed_for_a_while(store, semantic)

    def _is_still_wanted(self, store: Store, name: str) -> bool:
        """Return whether to go on with this model. If it is a stand-in, start the download."""
        if store.settings().embedding_model == name:
            return True
        state = model_state(store, self._env)
        if state.awaited and state.awaited.is_obtainable and not self._download.is_alive():
            self._download = threading.Thread(target=self._obtain, daemon=True)
            self._download.start()
        return state.name == name

    def _obtain(self) -> None:
        with contextlib.suppress(*FAILURES), Store(self._home, create=False) as store:
            obtain_model(store, self._env)

    def _embed_for_a_while(self, store: Store, semantic: SemanticIndex) -> None:
        self._changed.clear()
        semantic.follow(store)
        self.is_busy |= bool(semantic.backlog)
        until = time.monotonic() + _FOLLOW_EVERY
        while semantic.backlog and time.monotonic() < until:
            semantic.embed_next(store)
        has_passages = not semantic.backlog and semantic.embed_passages(store)
        self.is_busy = bool(semantic.backlog) or has_passages or self._download.is_alive()
        with self._progress:
            self._progress.notify_all()
        if not (semantic.backlog or has_passages):
            self._changed.wait(_IDLE)

    def _answer(self, semantic: SemanticIndex, client: Connection, lines: BinaryIO) -> None:
        self.last_question = time.monotonic()
        # A client that has given up, or speaks another version, just goes without an answer.
        with contextlib.suppress(*_CLIENT_FAILURES):
            question = SemanticQuery(*json.loads(lines.readline()))
            question = question._replace(filters=Filters(*question.filters))
            passages = semantic.passages.get(question.corpus)
            is_current = partial((passages or semantic).is_current, question.sequence)
            was_current = is_current()
            if question.timeout and not was_current:
                self._changed.set()
            query = semantic.embed_query(question)
            if not was_current:
                with self._progress:
                    self._progress.wait_for(
                        lambda: is_current() or semantic.backlog > _WORTH_WAITING_FOR,
                        question.timeout,
                    )
            is_complete = was_current or is_current()
            if passages:
                waiting = f"{question.corpus} are"
                close = passages.nearest(question, query, dict(json.loads(lines.readline())))
            else:
                waiting = counted(max(semantic.backlog, 1), "memory is", "memories are")
                nearest = semantic.nearest(question, query)
                close = semantic.score(question, query, nearest, dict(json.loads(lines.readline())))
            incomplete_reason = "" if is_complete else f"{waiting} still being embedded"
            vector = query.vector.astype(float).round(4).tolist() if question.wants_vector else []
            result = SemanticResult(close, incomplete_reason, semantic.profile.name, vector)
            client.sendall(json.dumps(result).encode() + b"\n")

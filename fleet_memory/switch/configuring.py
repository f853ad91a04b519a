"""Changing settings, and setting off what follows from them."""

from __future__ import annotations

from collections.abc import Mapping

from fleet_memory.background.jobs import JOBS, is_due
from fleet_memory.conversations.following import follow_the_switch
from fleet_memory.core.locks import holding
from fleet_memory.core.settings import write_settings
from fleet_memory.core.worker_link import wake_worker
from fleet_memory.llm.choice import disclosure
from fleet_memory.llm.model_run import SENT
from fleet_memory.runtime import Runtime


def change_settings(runtime: Runtime, typed: Mapping[str, str]) -> list[str]:
    """If they change what goes to the text model, gives the lines that say what does."""
    with holding(runtime.home.lock("settings"), 10):
        if model := typed.get("model"):
            runtime.plugins.text_model(model, runtime.machine)
        write_settings(runtime.home.config, typed)
        runtime.reload_settings()
        follow_the_switch(runtime)
        if any(is_due(runtime, job) for job in JOBS):
            wake_worker(runtime.home, runtime.machine.env)
    sends_more = any(key in SENT and runtime.settings.value(key) for key in typed)
    return list(disclosure(runtime)) if sends_more or "model" in typed else []

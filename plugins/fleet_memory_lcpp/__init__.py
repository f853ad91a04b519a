"""The adapter for llama.cpp, which has no config and no memory: the index is its system prompt."""

from collections.abc import Iterable

from fleet_memory.plugin import Agent, LaunchPlan, LaunchRequest, Machine, Profile, hookimpl

_TEXT_FLAGS = ("-sys", "--system-prompt")
_FILE_FLAGS = ("-sysf", "--system-prompt-file")


class LlamaCpp(Agent):
    name = "lcpp"
    title = "llama.cpp"
    program = "llama-cli"
    prompt_characters = 2_000
    chat_key_variable = "LLAMA_API_KEY"

    def profile(self, machine: Machine) -> Profile:
        return Profile(machine.home, machine.home)

    def is_installed(self, machine: Machine) -> bool:
        return bool(self.find_program(machine) or machine.which("llama-server"))

    def launch(self, request: LaunchRequest) -> LaunchPlan:
        if not request.index:
            return LaunchPlan(request.args, enforces_access=True)
        prompt = f"{_users_prompt(request)}\n\n{request.index}".strip()
        # llama-cli expands escapes in its prompts, and the last prompt given wins.
        if "--no-escape" not in request.args:
            prompt = prompt.removesuffix(request.index) + request.index.replace("\\", "\\\\")
        args = request.args_ending_with("-sysf", str(request.files_folder / request.prompt_file))
        files = {request.prompt_file: prompt}
        return LaunchPlan(args, system_prompt=request.index, files=files, enforces_access=True)


def _users_prompt(request: LaunchRequest) -> str:
    last = request.value_of(*_TEXT_FLAGS, *_FILE_FLAGS)
    if last is not None and last == request.value_of(*_FILE_FLAGS):
        return (request.folder / last).read_text("utf-8", "replace")
    return last or ""


@hookimpl
def fleet_memory_agents() -> Iterable[Agent]:
    return [LlamaCpp()]

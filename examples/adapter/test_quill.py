from fleet_memory_quill import Quill

from fleet_memory.testing import AdapterConformance


class TestQuill(AdapterConformance):
    agent = Quill()

    def install(self, home):
        (home / ".quill").mkdir()
        (home / ".quill/config.toml").write_text('[hooks]\non_start = ["echo mine"]\n')

    def add_note(self, home, working_copy, text):
        (working_copy / ".quill/notes").mkdir(parents=True)
        (working_copy / ".quill/notes/a.md").write_text(text)
        return True

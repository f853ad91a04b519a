"""How often the credential scan masks real text, in which the credentials were replaced.

    python benchmarks/masks.py HISTORIES [--notes coding-dev.json] [--only PROJECT ...]

HISTORIES has an archive of Claude Code's transcripts for each project, as PROJECT.tar.xz. Every new
mask counts as wrong, which overstates them: a password in a test may rightly be masked.

Where an earlier scan has already put `****` in the histories, its wrong masks cannot be seen.
So each such place is also filled in turn with names, numbers and paths that stand unmasked in the
same project, unless it is a credential's by its syntax (`PASSWORD=`, a URL). To compare two
versions of the scan, run this with each.
"""

import argparse
import json
import random
import re
import tarfile
from collections import defaultdict
from pathlib import Path

from fleet_memory.adapters import transcripts as said
from fleet_memory.core.redaction import redact
from fleet_memory.core.secrets import find_secret
from fleet_memory_claude.transcript import ClaudeTranscripts

LOGGED, BRIEFED = "messages, which are stored", "commands, plans and errors, for a brief"
FILLINGS = 300


def texts_of(archive):
    """The distinct texts of a project's sessions that the product scans, by their use."""
    texts = defaultdict(dict)
    with tarfile.open(archive) as files:
        for file in filter(None, map(files.extractfile, files)):
            reader = ClaudeTranscripts()
            for event in (each for line in file for each in reader.events(json.loads(line))):
                match event:
                    case said.Said(text=text):
                        texts[LOGGED][text] = None
                    case (
                        said.Ran(command=text)
                        | said.Planned(text=text)
                        | said.Todo(text=text)
                        | said.ToolResult(output=text)
                    ) if text:
                        texts[BRIEFED][text] = None
    return {use: list(each) for use, each in texts.items()}


def masks_in(text):
    return redact(text).count("****") - text.count("****")


def refilled(texts):
    """Each masked place with the text around it, once for each of a sample of the texts' words."""
    words = {word.strip(".*") for text in texts for word in re.findall(r"[\w!@#$%^&*~+/.-]+", text)}
    is_a_name = re.compile(r"(?a)(?=.*(?:[0-9!@#$%^&*]|[a-z][A-Z]))(?!.*\*\*)[!-~]{8,64}").fullmatch
    sample = random.Random(0).choices(sorted(filter(is_a_name, words)), k=FILLINGS)
    places = {
        (text[max(mask.start() - 400, 0) : mask.start()], text[mask.end() : mask.end() + 200])
        for text in texts
        for mask in re.finditer(r"(?<!\*)\*{4}(?![*@])", text)
        if not re.search(r"(?i)(?:password|secret|token|key)=$", text[: mask.start()])
    }
    return [before + word + after for before, after in sorted(places) for word in sample]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("histories", type=Path)
    parser.add_argument("--notes", type=Path, help="JSON: [{source, notes: {file: text}}]")
    parser.add_argument("--only", nargs="+", default=[], metavar="PROJECT")
    args = parser.parse_args()
    print("| Project | Text | Texts | Characters | Masks |\n|---|---|--:|--:|--:|")
    for archive in sorted(args.histories.glob("*.tar.xz")):
        project = archive.name.removesuffix(".tar.xz")
        if project in args.only or not args.only:
            found = texts_of(archive)
            found["masked places, filled again"] = refilled([*found[LOGGED], *found[BRIEFED]])
            for use, texts in found.items():
                size, masks = sum(map(len, texts)), sum(map(masks_in, texts))
                print(f"| {project} | {use} | {len(texts):,} | {size:,} | {masks:,} |")
    if args.notes:
        notes = [n for each in json.loads(args.notes.read_text()) for n in each["notes"].values()]
        refused = sum(find_secret(note) is not None for note in notes)
        print(f"\n{refused} of {len(notes)} notes are taken to hold a credential.")


if __name__ == "__main__":
    main()

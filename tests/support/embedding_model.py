from fleet_memory.core.memory import DEFAULT_MODEL
from fleet_memory.recall.profiles import find_model
from support.real_agents import INSTALLED, skip_or_fail

NOTES = {
    "release-order": (
        "Ship to the staging cluster before production",
        "Every release goes to staging first. Wait for the smoke tests, then promote it.",
    ),
    "invoice-rounding": (
        "Money is stored as integer cents",
        "Floats lost a cent on large invoices. Use Decimal and round half to even.",
    ),
    "avatar-cache": (
        "Profile pictures are cached by the CDN for a day",
        "After an upload, purge the CDN path or users keep seeing their old photo.",
    ),
}


def model_folder(name=DEFAULT_MODEL):
    folder = find_model(name, {"HF_HUB_CACHE": str(INSTALLED / "hub")})
    return folder or skip_or_fail("the embedding model is not there (`make model`)", "model")


def save_notes(world):
    for name, (description, body) in NOTES.items():
        world.save(name, body, description=description)

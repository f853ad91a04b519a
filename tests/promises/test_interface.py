from promises.interface import LISTING, promises


def test_nothing_that_was_released_has_gone():
    """Take a line out by hand only if every use of it still works, as when less is required."""
    assert sorted(set(LISTING.read_text().splitlines()) - promises()) == []


def test_what_is_new_is_listed():
    assert sorted(promises() - set(LISTING.read_text().splitlines())) == [], "run `make references`"

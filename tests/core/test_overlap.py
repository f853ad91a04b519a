import pytest

from fleet_memory.core.overlap import states


@pytest.mark.parametrize(
    ("fact", "text"),
    [
        ("Remember that staging is on port 5433", "Staging listens on port 5433.\nWhy: a clash."),
        ("Remember to always use pnpm.", "Use pnpm in this project."),
        ("No, we use pnpm here, not npm.", "Use pnpm instead of npm."),
        ("Please remember that we never deploy on Fridays.", "Don't deploy on Fridays."),
        ("Remember that the API timeout is 30 seconds.", "The public API's timeout is 30 seconds."),
        ("Zapamatuj si, že server běží na portu 8080.", "Server běží na portu 8080."),
        ("请记住：数据库在法兰克福。", "数据库在法兰克福。"),
    ],
)
def test_nearly_the_same_words_state_a_fact(fact, text):
    assert states(fact, text)


@pytest.mark.parametrize(
    ("fact", "text"),
    [
        ("No deploys to production on Fridays.", "Production deploys need a yes."),
        ("No deploys on Fridays.", "Deploys on Fridays need a new banner."),
        ("Always run eslint before every commit.", "Run pytest before every commit."),
        ("Run migrations before a deploy.", "Run migrations after a deploy."),
        ("The billing service is in Go.", "The billing service is in one binary."),
        ("The gateway calls billing.", "Billing calls the gateway."),
        ("Remember to always use pnpm.", "The pnpm cache is in /var/cache."),
        ("We prefer tabs.", "The settings page has three tabs."),
        ("Never use sudo.", "Installing docker needs sudo on a new box, not on CI."),
        ("The session store is Redis.", "The feature flag store is Redis."),
        ("The worker needs 4 GB of memory.", "The worker needs 4 GB of disk."),
        ("The tests are not safe to run in parallel.", "Unit tests are safe to run in parallel."),
        ("The internal API needs a VPN.", "The international API needs a VPN."),
        ("Use Python 3.11.", "Use Python 3.12."),
        ("Remember that.", "Anything."),
    ],
)
def test_like_words_that_say_something_else_do_not(fact, text):
    assert not states(fact, text)

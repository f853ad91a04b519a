"""A value that the text itself calls a password or a PIN is one, and so is a card's number."""

import sqlite3

import pytest

from fleet_memory.core.secrets import find_secret, mask_secrets
from support.credentials import fake_card

WORD, PHRASE, PIN = "marmalade", "maple otter canyon violin", str(69 * 70)
CARD = fake_card()
SPACED = " ".join(CARD[at : at + 4] for at in range(0, 16, 4))
STATED = [
    (wording, value)
    for value, wordings in {
        WORD: (
            "Remember that the staging db password is {}",
            "The password for the admin account on staging is {}, by the way.",
            "wifi password's {}.",
            "The root password is now {} and expires in May",
            "I changed the Grafana password to {} on Monday",
            "The password was reset to **{}**.",
            "Password: {}",
            "- **Password**: {} (staging)",
            "db:\n  password: {}\n  port: 5432",
            "Log in as admin with password {}.",
            "user deploy, password {}",
            "psql --password {}",
            "I set the admin password to {} yesterday",
            "We changed the password to {} a few days ago.",
            "The password was reset to {} earlier",
            "Log in with the admin account, the password is {}",
            "The value of the password is {}.",
            "password -> {}",
            "mysql -uroot -p{} shop",
            "mysqldump shop -h db.internal -u app -p'{}' > dump.sql",
            "Connect with `mariadb -p{}`.",
            "sshpass -p {} ssh pi@box",
            "sshpass -p '{}' ansible-playbook site.yml",
            "redis-cli -h cache -a {} ping",
            "docker login -u ci -p {} registry.local",
            "mongosh db.internal -u app -p {}",
            "sqlcmd -S db -U sa -P {} -Q 'select 1'",
            "| host | db |\n| password | {} |",
            "If it asks for a password, it's {}.",
            "{} is the VPN password",
            "Use {} as the password.",
            "What is the database password?\n{}",
            "The password is:\n{}\nThanks.",
            "数据库密码是{}，不要外传",
            "Пароль от стенда: {}",
        ),
        "light" + "ning": ("mysql -p{}", "sshpass -p {} scp a box:"),
        str(2024_0000 + 115): ("my pin is {}", "The PIN is {}", "door code: {}"),
        PHRASE: ("The passphrase is {}", "My key's passphrase is {}, keep it safe."),
        "a fox in the hedge": ('The passphrase is "{}".',),
        PIN: (
            *("The PIN is {}.", "door pin: {}", "PIN {} opens it", "SIM_PIN={}"),
            *("my pin for the safe is {}", "{} is the PIN", "The password is {}"),
        ),
        CARD: ("Card number: {}", "Pay with the Visa, {}."),
        SPACED: ("{}", "Bill it to {} from now on"),
        SPACED.replace(" ", "-"): ("The company card is {}.",),
    }.items()
    for wording in wordings
]
HONEST = """
The password is stored in Vault.
The password is required.
The password is optional, and the PIN is too.
The password is in 1Password under "staging".
The password is wrong
The password is case-sensitive.
The password is per-user.
The admin password is different on staging.
The password is hashed using bcrypt.
The password is valid for ninety days.
The password is 12 characters or more.
The password is never logged.
The password is missing, so the job fails.
The passphrase is configurable.
The passphrase is asked for once per session.
The default password is postgres.
What is the password? Ask Dana.
The problem is the password.
Use the token as the password.
Reset the password to continue testing the form.
Login with password works.
Connect with password authentication.
Fix the login page password toggle.
Wrong password: retry
password: hashedPassword,
password: String!
password = unquote(raw)
Password: Vault
The PIN is four digits long.
The PIN is six digits.
The password is deterministic in tests.
The PIN is entered on the device.
Pin 2024 edition in Cargo.toml.
The pin is 3.11.4 until the next release.
GPIO pin 17 drives the relay, and the reset pin is high.
Use Stripe's test card 4242 4242 4242 4242, with CVC 123.
Run 4000123412341234 took 1700000000000 ns.
Version pin: 20240115
The nixpkgs pin is 20231130.
version_pin = 1042
The problem with the password is whitespace at the end.
The odd thing about my old password is punctuation.
Pass --user and --password respectively.
Set --user and --password accordingly.
The password was rotated two days ago.
Free password->buffer, then set PIN->data to null.
Stop using PIN caching, and go on using PIN dialogs when asked.
mysql -u root -p shop_dev
mysql -uroot -proot shop
mysql -uroot -p$DB_PASSWORD shop
mysql -uroot -pPASSWORD shop
mysql -V && find . -print
docker run --name mysql -p3306:3306 mysql
docker run --name mongo -u 999 -p 27017:27017 mongo
sshpass -p exposes the password to ps.
sshpass -p leaks passwords
Avoid the sshpass -p option.
sshpass -p "$PASS" ssh pi@box
sshpass -e ssh -p 2222 pi@box
redis-cli -a prints a warning
Ports 3000 3001 3002 3003 are taken.
"""


@pytest.mark.parametrize(("wording", "value"), STATED)
def test_a_stated_value_is_found_and_masked_whole(wording, value):
    assert find_secret(wording.format(value))
    assert mask_secrets(wording.format(value)) == wording.format("****")


@pytest.mark.parametrize("line", HONEST.strip().splitlines())
def test_what_is_only_said_about_a_password_is_no_credential(line):
    assert mask_secrets(line) == line


def test_a_cards_date_and_code_are_masked_with_it():
    assert mask_secrets(f"{SPACED}, exp 09/29, code 737") == "****, exp ****, code ****"


def test_a_password_is_masked_where_it_recurs_but_a_projects_name_is_not():
    said = "The password is {0}. Typing `{0}` twice unlocks it."
    assert mask_secrets(said.format(WORD)) == said.format("****")
    assert mask_secrets("DB_PASSWORD=bookshop, for bookshop") == "DB_PASSWORD=****, for bookshop"


@pytest.mark.parametrize(
    ("fact", "value"),
    [("the staging db password is {}", WORD), ("the PIN is {}", PIN), ("my card is {}", SPACED)],
)
def test_it_is_refused_at_every_way_in(on_world, logged_talk, no_worker, fact, value):
    world, text = on_world, fact.format(value)
    assert "credential" in world.refused("save", "n", "--description=d", f"--body={text}")
    assert "credential" in world.mcp().refused("memory_save", name="n", description=text, body="b")
    world.hook(event="UserPromptSubmit", prompt=f"Remember that {text}")
    assert "credential" in world.notice()
    logged_talk("s2", f"Remember that {text}", "Noted.")
    assert fact.format("****") in world.run("conversations", "read", "s2").output
    assert world.names() == []
    assert text.encode() not in world.stored_bytes()


@pytest.mark.parametrize(
    ("name", "body"),
    [(f"db-password-is-{WORD}", "So."), (f"door_pin_{PIN}", "So."), ("Staging password", WORD)],
)
def test_a_name_neither_holds_it_nor_hides_its_label(world, name, body):
    assert "credential" in world.refused("save", name, "--description=d", f"--body={body}")
    assert world.save("user-service-password-toggle", "It is hidden on phones.")


def test_one_that_was_stored_earlier_leaves_the_name_and_the_file_too(world, monkeypatch):
    with monkeypatch.context() as blind:
        blind.setattr("fleet_memory.core.secrets._findings", lambda _: [iter(())])
        blind.setattr("fleet_memory.core.secrets._RECENTLY_CLEAN", [])
        memory = world.save(f"staging-db-password-{WORD}", f"The staging db password is {WORD}")
    with sqlite3.connect(world.store / "state.db") as db:
        db.execute("REPLACE INTO meta VALUES ('scan_version', '2')")
    db.close()
    assert world.names() == []
    restored = world.ok("restore", memory["id"])
    assert restored["name"] == "staging-db-password-****"
    assert world.names() == [restored["name"]]
    assert WORD.encode() not in world.stored_bytes()
    assert not list(world.store.rglob(f"*{WORD}*"))


def test_an_answer_that_repeats_it_is_masked(world, logged_talk):
    logged_talk("s1", f"The password is {WORD}", f"I will not save `{WORD}`.")
    assert "I will not save `****`." in world.run("conversations", "read", "s1").output
    assert WORD.encode() not in world.stored_bytes()

import pytest

MEMORIES = {
    "deploys": "We deploy to staging before production.",
    "database": "Migrations are running nightly; see run_migrations.py and getUserById.",
    "chinese": "数据库连接池的大小是二十",
    "japanese": "テストはコミット前に実行する",
    "korean": "배포는 금요일에 하지 않는다",
    "russian": "Сборка запускается ночью",
    "hindi": "परीक्षण रोज़ चलते हैं",
    "accents": "Le café est prêt",
}


@pytest.fixture
def stocked(world):
    for name, body in MEMORIES.items():
        world.save(name, body)
    return world


def test_words_in_any_script_are_found(stocked):
    expected = {
        "how do we handle deploying to the moon?": "deploys",
        "migration": "database",
        "run_migrations.py": "database",
        "user id": "database",
        "连接": "chinese",
        "池": "chinese",
        "连接池多大": "chinese",
        "コミット": "japanese",
        "배포": "korean",
        "сборка": "russian",
        "परीक्षण": "hindi",
        "CAFE": "accents",
    }
    assert {query: stocked.found(query)[0] for query in expected} == expected


def test_punctuation_is_just_text(stocked):
    for query in ('"staging', "staging AND (", "NEAR(staging", "body:staging*", "staging'; --"):
        assert stocked.found(query)[0] == "deploys"
    assert stocked.found('"()^') == []


def test_stop_words_count_only_alone(world):
    world.save("hamlet", "to be or not to be", description="A line")
    world.save("cache", "The cache is small.", description="Sizes")
    assert world.found("is it to be the cache")[0] == "cache"
    assert world.found("to be")[0] == "hamlet"


def test_more_matching_words_and_an_exact_name_rank_first(world):
    world.save("one", "redis")
    world.save("two", "redis eviction policy")
    assert world.found("policy for eviction in redis") == ["two", "one"]
    world.save("three", "redis eviction, redis eviction", description="redis eviction")
    world.save("Redis eviction", "Unrelated words. " * 50, description="Nothing")
    assert world.found("redis-eviction")[0] == "Redis eviction"


def test_a_star_lists_and_filters_narrow(world):
    world.save("a", "walrus", "--type", "feedback")
    world.save("b", "walrus", "--scope", "user")
    world.save("c", "walrus", cwd=world.repo("other"))
    world.ok("pin", "a")
    assert world.found("*") == ["a", "b"]
    assert world.found("*", "--limit", 1) == world.found("walrus", "--type", "feedback") == ["a"]
    assert world.found("walrus", "--scope", "user") == ["b"]
    assert "query is empty" in world.refused("search", " ")

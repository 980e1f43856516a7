import pytest

from scheduling import environment
from scheduling.engine.errors import InputError
from scheduling.engine.model.catalogue import KnownTaint, look_up
from scheduling.engine.model.policy import Policy
from scheduling.engine.model.taints import Taint

CATALOGUE = "- key: team/*\n  owner: Zoë\n  tolerable: no\n"


@pytest.fixture
def catalogue(tmp_path, monkeypatch):
    def read(content):
        path = tmp_path / "taints.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        monkeypatch.setenv("PODFIT_TAINT_CATALOGUE", str(path))
        return environment.policy().known_taints

    return read


def test_with_nothing_set_the_policy_is_the_engines_own():
    assert environment.policy() == Policy()


def test_settings_reach_the_policy(monkeypatch):
    monkeypatch.setenv("PODFIT_POOL_LABELS", " team , example.com/pool,")
    monkeypatch.setenv("PODFIT_EXTENDED_RESOURCE_TOLERATION", "True")
    monkeypatch.setenv("PODFIT_STUCK_AFTER_MINUTES", "1.5")
    assert environment.policy() == Policy(
        pool_labels=("team", "example.com/pool"), extended_resource_toleration=True, stuck_after_seconds=90
    )


@pytest.mark.parametrize("value", ["0", "-1", "60s", "nan", "inf", "1e308"])
def test_a_bad_number_is_named(monkeypatch, value):
    monkeypatch.setenv("PODFIT_API_TIMEOUT", value)
    with pytest.raises(InputError, match="PODFIT_API_TIMEOUT must be a number"):
        environment.api_timeout()


def test_an_empty_variable_is_an_unset_one(monkeypatch):
    monkeypatch.setenv("SETTING", "")
    assert environment.text("SETTING", "default") == "default"
    assert environment.number("SETTING", 5) == 5
    assert environment.words("SETTING") == ()
    assert environment.flag("SETTING") is False


@pytest.mark.parametrize("value", ["$HOME", "$$a$", r"\$a", r"a\\$b", r"a\nb"])
def test_a_value_stays_as_it_is_written(monkeypatch, value):
    monkeypatch.setenv("SETTING", value)
    assert environment.secret("SETTING") == value
    assert environment.words("SETTING") == (value,)


def test_a_variable_beats_its_file_unless_it_is_empty(monkeypatch, tmp_path):
    (tmp_path / "secret").write_bytes(b"$from-file\xff\n")
    monkeypatch.setenv("SETTING_FILE", str(tmp_path / "secret"))
    monkeypatch.setenv("SETTING", "from-variable")
    assert environment.secret("SETTING") == "from-variable"
    monkeypatch.setenv("SETTING", "")
    assert environment.secret("SETTING") == "$from-file\ufffd"


def test_a_bad_flag_is_named(monkeypatch):
    monkeypatch.setenv("PODFIT_GUEST_LINKS", "maybe")
    with pytest.raises(InputError, match="PODFIT_GUEST_LINKS must be true or false"):
        environment.flag("PODFIT_GUEST_LINKS")


@pytest.mark.parametrize(
    "content",
    [
        CATALOGUE,
        f"{CATALOGUE}  meaning:\n",
        CATALOGUE.replace("\n", "\r\n").encode("utf-16"),
        f"---\n# None yet.\n---\n{CATALOGUE}---\n",
        '[{"key": "team/*", "owner": "Zoë", "tolerable": false}]',
    ],
)
def test_a_catalogue_is_read_however_it_was_saved(catalogue, content):
    [entry] = catalogue(content)
    assert entry.overrides() == {"key": "team/*", "owner": "Zoë", "tolerable": False}


def test_an_empty_catalogue_adds_nothing(catalogue):
    assert catalogue("# None yet.\n") == ()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("- key: a\n  ownr: b\n", "unknown field `ownr`"),
        ("- key: a\n  value: true\n", "put it in quotes"),
        ("- key: gpu=true:NoSchedule\n", "is no taint's key"),
        ("key: a\n", "a mapping where a list belongs"),
        ("- key: [\n", "not valid YAML"),
        ("[" * 5000, "nested more than"),
        ("- key: a\n  runbook: javascript:alert(1)\n", r"must be an http\(s\) address"),
    ],
)
def test_a_bad_catalogue_is_named_with_its_cause(catalogue, content, cause):
    with pytest.raises(InputError, match=f"taints.yaml.*{cause}"):
        catalogue(content)


def test_a_missing_catalogue_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PODFIT_TAINT_CATALOGUE", str(tmp_path / "none.yaml"))
    with pytest.raises(InputError, match=r"none\.yaml: No such file"):
        environment.policy()


def test_a_catalogue_can_turn_a_built_in_flag_off(tmp_path, monkeypatch):
    (path := tmp_path / "taints.yaml").write_text(
        "[{key: acme.io/not-ready, transient: false}, {key: CriticalAddonsOnly, system: false}]"
    )
    monkeypatch.setenv("PODFIT_TAINT_CATALOGUE", str(path))
    own = environment.policy().known_taints
    assert look_up(Taint("acme.io/not-ready")).transient
    assert look_up(Taint("acme.io/not-ready"), own) == KnownTaint("acme.io/not-ready")
    add_ons = look_up(Taint("CriticalAddonsOnly"), own)
    assert (add_ons.system, add_ons.owner) == (False, "the cluster's provider")

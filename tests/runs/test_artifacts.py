import pytest

from geoab_tasks.runs.artifacts import FrameArtifact, JsonArtifact, TaskDeclaration

ORDERS = FrameArtifact("orders", ("date", "orders"))
MODEL = JsonArtifact("model", dict)
DECLARATION = TaskDeclaration.from_artifacts("fit", reads=[ORDERS], writes=[MODEL])


def test_with_key_changes_only_the_name():
    assert ORDERS.with_key(3) == FrameArtifact("orders/3", ("date", "orders"))
    assert MODEL.with_key("spring") == JsonArtifact("model/spring", dict)


@pytest.mark.parametrize("key", [0, "spring", "a/b"])
def test_keyed_artifact_keeps_its_family_name(key):
    assert ORDERS.with_key(key).family_name == ORDERS.family_name == "orders"


def test_declaration_covers_every_key_and_allows_reading_own_output():
    for artifact in (ORDERS, ORDERS.with_key(1), MODEL):
        DECLARATION.require_read(artifact)
    for artifact in (MODEL, MODEL.with_key(1)):
        DECLARATION.require_write(artifact)


@pytest.mark.parametrize("name", ["spend", "orders_by_day", "spend/orders"])
def test_undeclared_read_names_task_and_artifact(name):
    with pytest.raises(LookupError, match=f"fit .*'{name}'.* reads"):
        DECLARATION.require_read(FrameArtifact(name, ()))


def test_artifact_declared_for_reading_cannot_be_written():
    with pytest.raises(LookupError, match=r"fit .*'orders/1'.* writes"):
        DECLARATION.require_write(ORDERS.with_key(1))

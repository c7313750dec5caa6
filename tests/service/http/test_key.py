import pytest

from tests.support.wire import KEY, ONE, answer, refusal


@pytest.mark.parametrize(
    "given", [None, "Bearer", "Bearer open", f"Bearer {KEY}!", f"Basic {KEY}", KEY, b"Bearer \xff"]
)
def test_a_wrong_key_is_401(private, given):
    response = private.post("/elbo", json=ONE, headers={"Authorization": given} if given else {})
    assert "Authorization: Bearer" in refusal(response, 401)
    assert response.headers["www-authenticate"] == "Bearer"


def test_only_health_routes_are_open(private):
    answer(private.post("/elbo", json=ONE, headers={"Authorization": f"bearer  {KEY}"}))
    for path, methods in answer(private.get("/openapi.json"))["paths"].items():
        is_health = "health" in path or "ready" in path
        for method, described in methods.items():
            assert private.request(method, path).status_code == (200 if is_health else 401), path
            assert ("security" in described) != is_health


def test_open_pages_do_not_name_the_columns_of_a_private_model(private, numeric):
    assert '"x3"' in numeric.get("/openapi.json").text
    assert '"x3"' not in private.get("/openapi.json").text

import pytest


@pytest.mark.parametrize("address", ["/", "/admin/", "/api/v1/docs/", "/nothing-here/"])
def test_page_may_load_only_from_the_site(client, admin, address):
    client.force_login(admin)

    response = client.get(address)

    policy = response["Content-Security-Policy"]
    assert {"default-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert "unsafe" not in policy
    assert "<style" not in response.text

import pytest

from vaeserve_model.errors import InputError
from vaeserve_service.settings import ServiceSettings


def test_a_blank_key_is_refused():
    with pytest.raises(InputError, match="--api-key should hold more than spaces"):
        ServiceSettings.checked(api_key=" \n")


@pytest.mark.parametrize("listed", ["*", "proxy", "10.0.0.1/8", "10.0.0.1,"])
def test_a_trusted_proxy_is_an_address_or_a_network(listed):
    with pytest.raises(InputError, match="--trusted-proxies should list IP addresses"):
        ServiceSettings.checked(trusted_proxies=listed)

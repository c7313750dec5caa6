import pytest

from vaeserve_model.errors import InputError
from vaeserve_service.settings import ServiceSettings


def test_a_blank_key_is_refused():
    with pytest.raises(InputError, match="--api-key should hold more than spaces"):
        ServiceSettings.checked(api_key=" \n")

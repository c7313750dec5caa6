"""Every setting of the service. Each is a `serve` option and a VAESERVE_<NAME> variable."""

from ipaddress import ip_network

from pydantic import Field, SecretStr, field_validator
from pydantic_core import PydanticCustomError
from pydantic_settings import BaseSettings, SettingsConfigDict

from vaeserve_model.operations.limits import Limits
from vaeserve_model.runtime.devices import DeviceSettings


class ServiceSettings(BaseSettings, DeviceSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="VAESERVE_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    workers: int = Field(1, ge=1)
    root_path: str = ""
    trusted_proxies: str = ""
    api_key: SecretStr | None = None
    watch: bool = False
    access_log: bool = False
    max_queue: int = Field(512, ge=1)
    max_queue_seconds: float = Field(2.0, gt=0)
    max_bytes_in_flight: int = Field(256 * 2**20, ge=1)
    stall_seconds: float = Field(10.0, gt=0)
    stuck_seconds: float = Field(30.0, gt=0)
    drain_seconds: int = Field(3, ge=0)
    shutdown_seconds: int = Field(20, ge=1)

    @field_validator("api_key", mode="before")
    @classmethod
    def _trimmed(cls, key: object) -> object:
        """A key read from a file ends in a newline. A blank one would let anybody in."""
        if isinstance(key, str) and not (key := key.strip()):
            raise PydanticCustomError("blank", "should hold more than spaces")
        return key

    @field_validator("trusted_proxies")
    @classmethod
    def _networks(cls, listed: str) -> str:
        """uvicorn would take a mistyped one in silence, and then trust nobody."""
        try:
            for network in listed.split(",") if listed else ():
                ip_network(network.strip())
        except ValueError:
            raise PydanticCustomError(
                "network", "should list IP addresses or networks, as in 10.0.0.7,10.1.0.0/16"
            ) from None
        return listed

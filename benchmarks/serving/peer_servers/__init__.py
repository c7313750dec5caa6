"""The same graphs behind other servers. Each runs in an environment that has no vaeserve."""

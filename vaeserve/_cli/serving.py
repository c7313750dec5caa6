"""`vaeserve serve`, and its many options."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Context

from vaeserve._cli.options import (
    Bind,
    Count,
    CudaGraphs,
    Device,
    Flag,
    Host,
    Number,
    Port,
    Text,
    option,
    options_of,
)


def serve(
    context: Context,
    model: Annotated[
        list[Path] | None, Argument(metavar="MODEL...", help="Bundle folders.", show_default=False)
    ] = None,
    host: Host = None,
    port: Port = None,
    device: Device = None,
    workers: Annotated[Count, option("Processes. Default: 1.")] = None,
    threads: Annotated[
        Count, option("For inference in each. Default: its share of the CPUs.")
    ] = None,
    watch: Annotated[Flag, option("Load a new bundle when it appears, as SIGHUP does.")] = None,
    access_log: Annotated[Flag, option("Log every request, not only the faulty ones.")] = None,
    root_path: Annotated[Text, option("The prefix that a proxy strips, for /docs.")] = None,
    trusted_proxies: Annotated[
        Text, option("Addresses or networks whose X-Forwarded-For is believed.")
    ] = None,
    bind: Bind = None,
    cuda_graphs: CudaGraphs = None,
    gpu_memory_mb: Annotated[Count, option("For each graph. Default: 2048.")] = None,
    max_body_bytes: Annotated[Count, option("Default: 64 MiB.")] = None,
    max_rows: Annotated[Count, option("Default: 100,000.")] = None,
    max_samples: Annotated[Count, option("Default: 10,000.")] = None,
    max_refine: Annotated[Count, option("Default: 10,000.")] = None,
    max_work: Annotated[Count, option("Draws times model size. Default: 5,000,000.")] = None,
    max_reply_values: Annotated[Count, option("Default: 20,000,000.")] = None,
    max_queue: Annotated[Count, option("Requests waiting. Default: 512.")] = None,
    max_queue_seconds: Annotated[Number, option("Estimated work waiting. Default: 2.")] = None,
    max_bytes_in_flight: Annotated[Count, option("Default: 256 MiB.")] = None,
    stall_seconds: Annotated[Number, option("Before an idle upload fails. Default: 10.")] = None,
    stuck_seconds: Annotated[Number, option("Before /healthz fails. Default: 30.")] = None,
    drain_seconds: Annotated[Count, option("Of serving after SIGTERM. Default: 3.")] = None,
    shutdown_seconds: Annotated[
        Count, option("For the accepted requests, after that. Default: 20.")
    ] = None,
) -> None:
    """Serve each MODEL over HTTP, under /models/NAME/. A lone one is also at the root.

    Each option is also a variable, such as VAESERVE_MAX_ROWS. VAESERVE_API_KEY sets a key.
    """
    from vaeserve_service import server, settings

    listed = os.environ.get("VAESERVE_MODEL", "")  # one folder, or several as PATH lists them
    folders = [listed] if Path(listed).is_dir() else listed.split(os.pathsep)
    if not model and not listed:
        raise BadParameter("name a bundle folder, or set VAESERVE_MODEL", param_hint="MODEL")
    server.serve(
        model or list(map(Path, folders)), settings.ServiceSettings.checked(**options_of(context))
    )

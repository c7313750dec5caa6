"""One JSON object a line on standard error. No line holds a user's rows or the key."""

import logging
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson

logger = logging.getLogger("vaeserve.service")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            "pid": record.process,
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = _without_input(error)
            line["traceback"] = "".join(traceback.format_tb(error.__traceback__))
        return orjson.dumps(line, default=str).decode()


def _without_input(error: BaseException) -> str:
    """A message may quote a user's cell, so only those about the device or the machine are kept."""
    kind = type(error)
    of_machine = isinstance(error, OSError | MemoryError) or "onnxruntime" in kind.__module__
    return f"{kind.__name__}: {error}" if of_machine else kind.__name__


def log(event: str, level: int = logging.INFO, **fields: object) -> None:
    logger.log(level, event, extra={"fields": fields})


CONFIG: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": JsonFormatter}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {logger.name: {"level": "INFO"}},
}

"""The broker's log, for people or for programs."""

import json
import logging
import time


class _AsJson(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = f"{self.formatTime(record, '%FT%T')}.{int(record.msecs):03}Z"
        line = {
            "time": moment,
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        return json.dumps(line | ({"traceback": self.formatException(record.exc_info)} if record.exc_info else {}))


def log_to_standard_error(as_json: bool) -> None:
    logging.Formatter.converter = time.gmtime
    handler = logging.StreamHandler()
    handler.setFormatter(
        _AsJson() if as_json else logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%FT%TZ")
    )
    logging.basicConfig(level=logging.INFO, handlers=[handler])

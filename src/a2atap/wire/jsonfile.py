"""JSON that a user saved."""

from pathlib import Path

from a2atap.model.errors import BadInput
from a2atap.model.files import read_text
from a2atap.model.values import Json
from a2atap.wire import jsontext


def read_json(path: Path) -> Json:
    try:
        return jsontext.parse(read_text(path))
    except ValueError as error:
        place = f":{error.lineno}:{error.colno}" if hasattr(error, "colno") and hasattr(error, "lineno") else ""
        raise BadInput(f"{path}{place}: this is not JSON: {getattr(error, 'msg', error)}.") from None

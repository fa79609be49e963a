"""OTLP's binary encoding. This module is imported only when it is asked for, since protobuf is slow to load."""

import json
from functools import cache

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from pydantic.alias_generators import to_snake

from a2atap.util.values import Json, Object

# OTLP's JSON is not plain ProtoJSON: its ids are in hex, where ProtoJSON has bytes in base64.
_IDS = ("traceId", "spanId", "parentSpanId")
_INTEGERS = ("startTimeUnixNano", "endTimeUnixNano", "intValue")
_field_name = cache(to_snake)


def encode_request(document: str) -> bytes:
    """Convert an ExportTraceServiceRequest from OTLP's JSON to protobuf."""
    encoded: bytes = ExportTraceServiceRequest(**json.loads(document, object_hook=_fields)).SerializeToString()
    return encoded


def rejected_spans(reply: bytes) -> int:
    try:
        return int(ExportTraceServiceResponse.FromString(reply).partial_success.rejected_spans)
    except Exception:  # protobuf's DecodeError, which has no narrower standard base
        return 0


def _fields(message: Object) -> Object:
    return {_field_name(key): _value(key, value) for key, value in message.items()}


def _value(key: str, value: Json) -> Json:
    if key in _IDS:
        return bytes.fromhex(value)
    return int(value) if key in _INTEGERS else value

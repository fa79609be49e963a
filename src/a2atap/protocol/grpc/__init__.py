"""gRPC. Its messages become ProtoJSON at the edge, so that redaction, storage, replay and rewrites know only JSON."""

import json
from datetime import UTC, datetime

import pytest
from botocore.parsers import create_parser
from botocore.session import Session
from google.auth import jwt

from a2atap.model.traffic import Request
from support.captured.replay import Agent, call, chat

HIDDEN = "[redacted]"


def replayed(reply, url="https://auth.example/token"):
    request, body = Request("GET", url, ()), reply if isinstance(reply, str) else json.dumps(reply)
    return Agent(call(request, body.encode())).fetch(request).decode()


@pytest.mark.parametrize(
    "name, url", [("id_token", "https://auth.example/token"), ("token", "https://iam.example/v1/a:generateIdToken")]
)
def test_an_id_token_decodes_and_matches_where_the_real_one_was(name, url):
    token = json.loads(replayed({name: HIDDEN}, url))[name]
    assert jwt.decode(token, verify=False)["exp"] > datetime.now(UTC).timestamp()
    assert Agent(call(chat(f"Who is {HIDDEN}?"), "Ana")).ask(f"Who is {token}?") == "Ana"


def test_credentials_from_sts_have_not_expired():
    keys = "".join(f"<{name}>{HIDDEN}</{name}>" for name in ("AccessKeyId", "SecretAccessKey", "SessionToken"))
    credentials = f"<Credentials>{keys}<Expiration>2020-05-11T10:00:00Z</Expiration></Credentials>"
    body = replayed(f"<AssumeRoleResponse><AssumeRoleResult>{credentials}</AssumeRoleResult></AssumeRoleResponse>")
    shape = Session().get_service_model("sts").operation_model("AssumeRole").output_shape
    parsed = create_parser("query").parse({"status_code": 200, "headers": {}, "body": body.encode()}, shape)
    assert parsed["Credentials"]["Expiration"] > datetime.now(UTC)


@pytest.mark.parametrize(
    "secret, name, recorded, live",
    [
        ("secretAccessKey", "expiration", 1589191200000, 4070908800000),
        ("SecretKey", "Expiration", 1.5891912e9, 4070908800),
        ("accessToken", "expireTime", "2020-05-11T10:00:00Z", "2099-01-01T00:00:00Z"),
        ("access_token", "expires_on", "1589191200", "4070908800"),
        ("access_token", "expires_in", 60, 60),
        ("password", "expiration", "2020-05-11T10:00:00Z", "2020-05-11T10:00:00Z"),
    ],
)
def test_only_the_expiry_time_of_cloud_credentials_moves(secret, name, recorded, live):
    assert json.loads(replayed({secret: HIDDEN, name: recorded})) == {secret: HIDDEN, name: live}

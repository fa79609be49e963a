import base64
import json
from urllib.parse import quote, urlencode

import pytest

from a2atap.model.traffic import CallKind, Request
from support.captured.capturing import FORM, JSON, KEY, capture, new_redactor, post, reply_body

SECRET = "wJalr7XUtnFEMI/K7MDENG+bPxRfi2CYzq9"
JWT = "eyJhbGciOiJSUzI1NiJ9.eyJpc3MiOiJzdmMtYWNjb3VudCJ9.c2lnbmF0dXJlLW9mLXRoZS10b2tlbg"
DUMMIES = [
    "dummy",
    "test",
    "EMPTY",
    "x",
    "placeholder",
    "not-needed",
    "lm-studio",
    "your-api-key",
    "sk-no-key-required",
]


def redacted(request):
    return new_redactor().request(request, CallKind.HTTP)


def sigv4(key, day, signature):
    scope = f"{key}/{day}/us-east-1/bedrock/aws4_request"
    signed = f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host;x-amz-content-sha256, Signature={signature}"
    return ("Authorization", signed), ("X-Amz-Date", f"{day}T101500Z"), ("X-Amz-Security-Token", signature[::-1])


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


SENDERS = {
    **{
        name: lambda key, body, name=name: post(body, [(name, key)])
        for name in ("x-api-key", "api-key", "x-goog-api-key", "Ocp-Apim-Subscription-Key", "x-amz-sso_bearer_token")
    },
    "bearer": lambda key, body: post(body, [("Authorization", f"Bearer {key}")]),
    "cookie": lambda key, body: post(body, [("Cookie", f"session={key}")]),
    "query": lambda key, body: post(body, url=f"http://g/models/m:generateContent?alt=sse&key={key}"),
    "sigv4": lambda key, body: post(body, sigv4(key, f"202601{len(key):02}", key.encode().hex()[:7])),
}


@pytest.mark.parametrize("how", SENDERS)
def test_a_request_is_the_same_with_any_key_and_keeps_the_words_of_its_prompt(how):
    prompt = {"messages": [{"content": f"About {' and '.join(DUMMIES)} and x-amz-content-sha256"}], "max_tokens": 9}
    recorded = redacted(SENDERS[how](KEY, prompt))
    assert KEY not in repr(recorded)
    assert json.loads(recorded.body) == prompt
    assert {redacted(SENDERS[how](dummy, prompt)) for dummy in DUMMIES} == {recorded}
    assert redacted(SENDERS[how](KEY, {"text": f"is {KEY} it?"})).body == b'{"text": "is [redacted] it?"}'


def test_a_dummy_password_is_not_hidden_in_the_prompt_but_a_real_one_is():
    def sent(password):
        return redacted(post({"text": f"my {password}"}, [("Authorization", basic("me", password))])).body

    assert (sent("password"), sent("correcthorse")) == (b'{"text": "my password"}', b'{"text": "my [redacted]"}')


def test_a_dummy_key_of_a_model_that_is_not_captured_stays_in_messages():
    redactor = new_redactor()
    for key in ("placeholder", KEY):
        redactor.learn_secrets((("Authorization", f"Bearer {key}"),), "http://m/v1/chat/completions")
    assert redactor.text(f"placeholder {KEY}") == "placeholder [redacted]"


def test_signatures_do_not_make_the_store_search_its_calls_again():
    redactor = new_redactor()
    for signature in ("5d672d79c15b13162d9279b0855cfba6", "9f0e4c82de57a1d0b3c6f8e2a4b7d913"):
        before = redactor.secret_registry.news.count
        redactor.request(post(b"", sigv4("AKIAIOSFODNN7EXAMPLE", "20260101", signature)[:2]), CallKind.MODEL)
    assert redactor.secret_registry.news.count == before


@pytest.mark.parametrize(
    "query",
    [
        "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential={key}%2F{day}%2Fus-east-1%2Fs3%2Faws4_request"
        "&X-Amz-Date={day}T000000Z&X-Amz-Security-Token={key}&X-Amz-Signature={key}",
        "AWSAccessKeyId={key}&Expires={day}&Signature={key}",
        "X-Goog-Credential={key}%2F{day}&X-Goog-Date={day}T000000Z&X-Goog-Signature={key}",
        "GoogleAccessId={key}&Expires={day}&Signature={key}",
        "sv=2024-11-04&sp=r&st={day}&se={day}&sig={key}",
        "oauth_consumer_key={key}&oauth_nonce={day}&oauth_timestamp={day}&oauth_signature={key}",
        "q=Lisbon&appid={key}",
    ],
)
def test_a_signed_url_is_the_same_whenever_and_however_it_was_signed(query):
    one, other, replayed = (
        redacted(Request("GET", "https://b/o?" + query.format(key=key, day=day))).url
        for key, day in [(quote(SECRET, safe=""), "20260101"), ("x", "20270202"), ("%5Bredacted%5D", "20260101")]
    )
    assert one == other == replayed
    assert "K7MDENG" not in one


@pytest.mark.parametrize(
    "query",
    [
        "pageToken=CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA",
        "next_token=b26v89c19zqg8o3fpzbkk",
        "continuation-token=1ueGcxLPRx1Tr%2FXYExHnhbYLgveDs2J",
        "$skiptoken=RFNwdAIAAQAAAD8",
        "code=LIS&state=CA&sort_key=price&expires=20260101",
    ],
)
def test_cursors_and_ordinary_parameters_are_kept(query):
    assert redacted(Request("GET", f"http://h/?{query}")).url == f"http://h/?{query}"


GRANTS = [
    {"grant_type": "client_credentials", "client_id": "{}", "client_secret": "{}", "scope": "read"},
    {"grant_type": "authorization_code", "code": "{}", "code_verifier": "{}", "redirect_uri": "http://h/cb"},
    {"grant_type": "refresh_token", "refresh_token": "{}"},
    {"grant_type": "password", "username": "{}", "password": "{}"},
    {"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": "{}"},
    {"grant_type": "urn:ietf:params:oauth:grant-type:device_code", "device_code": "{}"},
    {"grant_type": "client_credentials", "client_assertion": "{}", "client_assertion_type": "jwt-bearer"},
    {"grant_type": "token-exchange", "subject_token": "{}", "subject_token_type": "urn:x:jwt"},
    {"grantType": "refresh_token", "clientId": "{}", "clientSecret": "{}", "refreshToken": "{}"},
    {"Action": "AssumeRoleWithWebIdentity", "RoleArn": "arn:aws:iam::1:role/r", "WebIdentityToken": "{}"},
    {"Action": "AssumeRoleWithSAML", "SAMLAssertion": "{}"},
]


def multipart(fields):
    parts = [
        f'--b0\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n' for name, value in fields.items()
    ]
    return "".join(parts) + "--b0--\r\n"


@pytest.mark.parametrize("grant", GRANTS, ids=lambda grant: list(grant)[-1])
@pytest.mark.parametrize(
    ("encode", "headers"),
    [
        (lambda fields: urlencode(fields, safe=""), FORM),
        (json.dumps, JSON),
        (multipart, [("content-type", "multipart/form-data; boundary=b0")]),
    ],
    ids=["form", "json", "multipart"],
)
def test_a_token_request_is_the_same_with_any_secrets(grant, encode, headers):
    def sent(secret):
        return encode({name: value.format(secret) for name, value in grant.items()})

    bodies = {redacted(post(sent(secret), headers)).body.decode() for secret in (SECRET, JWT, "x", "[redacted]")}
    assert bodies == {sent("[redacted]").replace("%5Bredacted%5D", "[redacted]")}


@pytest.mark.parametrize(
    "reply",
    [
        '{"access_token":"@1","token_type":"Bearer","expires_in":3600,"refresh_token":"@2","id_token":"@3"}',
        "access_token=@1&scope=repo&token_type=bearer",
        '{"device_code":"@1","user_code":"@2","verification_uri_complete":"http://h/d?user_code=@2","interval":5}',
        '{"client_id":"app-7","client_secret":"@1","client_secret_expires_at":0,"registration_access_token":"@2",'
        '"token_endpoint_auth_method":"client_secret_post","grant_types":["authorization_code","refresh_token"]}',
        '{"roleCredentials":{"accessKeyId":"@1","secretAccessKey":"@2","sessionToken":"@3","expiration":1790000000000}}',
        '{"AccessKeyId":"@1","SecretAccessKey":"@2","Token":"@3","Expiration":"2026-05-11T10:00:00Z"}',
        '{"Name":"db","SecretString":"{\\"user\\":\\"@1\\",\\"pin\\":\\"@2\\"}"}',
        '<R xmlns="x"><Credentials><AccessKeyId>@1</AccessKeyId><SecretAccessKey>@2</SecretAccessKey>\n'
        "<SessionToken>\n  @3\n</SessionToken><Expiration>2026-05-11T10:00:00Z</Expiration></Credentials></R>",
        '<wsse:Password Type="text"><![CDATA[@1]]></wsse:Password>',
        "@1",
    ],
)
def test_a_token_reply_loses_its_secrets_and_keeps_its_shape(reply):
    redactor, secrets = new_redactor(), {f"@{index}": f"Zq{index}x8Lw2Pv9Rt4Ky7Mn" for index in (1, 2, 3)}
    sent = expected = reply
    for mark, secret in secrets.items():
        sent, expected = sent.replace(mark, secret), expected.replace(mark, "[redacted]")
    assert reply_body(capture(redactor, post(url="http://h/token"), [sent], ())).decode() == expected
    assert redactor.text(f"saw {secrets['@1']}") == "saw [redacted]"


def test_cookies_and_an_authorization_code_in_a_replys_headers():
    headers = ("Set-Cookie", "sid=8f3a9c1d77e2b604; Path=/"), ("Location", "http://h/cb?code=abc12345&state=s1")
    assert capture(new_redactor(), post(), [], headers, status=302).reply.headers == (
        ("Set-Cookie", "sid=[redacted]; Path=/"),
        ("Location", "http://h/cb?code=[redacted]&state=s1"),
    )


@pytest.mark.parametrize(
    ("key", "quoted"),
    [
        (KEY, "sk-test-************5f68"),
        (KEY, "sk-...5f68"),
        (KEY, "****5f68"),
        (KEY, "sk-test-4be1…"),
        (KEY, "sk-test-4be1907c"),
        ("correcthorse", "correcthorse"),
    ],
)
def test_a_key_that_an_error_quotes(key, quoted):
    def error(shown):
        return {"error": {"message": f"Incorrect API key: {shown}. Wait... see the test", "code": "invalid_api_key"}}

    exchange = capture(new_redactor(), post(b"", [("Authorization", f"Bearer {key}")]), [error(quoted)], status=401)
    assert json.loads(reply_body(exchange)) == error("[redacted]")


def test_a_signature_that_an_error_quotes():
    signature = "5d672d79c15b13162d9279b0855cfba6"
    request, error = post(b"", sigv4("AKIAIOSFODNN7EXAMPLE", "20260101", signature)), "<Provided>{}</Provided>"
    exchange = capture(new_redactor(), request, [error.format(signature)], (), status=403)
    assert reply_body(exchange).decode() == error.format("[redacted]")


@pytest.mark.parametrize(
    "url",
    [
        "https://api.telegram.org/bot{}/sendMessage",
        "https://hooks.slack.com/services/T0123ABCD/B0123ABCD/{}",
        "https://discord.com/api/webhooks/123456789012345678/{}",
        "https://a.webhook.office.com/webhookb2/a@b/IncomingWebhook/{}/c",
    ],
)
def test_a_key_in_the_path_of_a_webhook(url):
    real = "123456789:a8Xk29fLq0Zm3Tt7" if "telegram" in url else "a8Xk29fLq0Zm3Tt7"
    stored = redacted(post({"bot": "123456789", "note": "a8Xk29fLq0Zm3Tt7"}, url=url.format(real)))
    assert json.loads(stored.body) == {"bot": "123456789", "note": "[redacted]"}
    assert stored.url == redacted(post(url=url.format("dummy"))).url == url.format("[redacted]")
    assert json.loads(redacted(post({"note": url.format(real)})).body) == {"note": url.format("[redacted]")}


def test_a_key_in_the_settings_that_a_gateway_takes_as_a_header():
    def header(key):
        return "x-portkey-config", json.dumps({"provider": "openai", "api_key": key})

    assert header("[redacted]") in redacted(post(headers=[header("a8Xk29fLq0Zm3Tt7")])).headers


@pytest.mark.parametrize("opening", ["ek_", "gsk_", "hf_", "github_pat_", "ya29.", "ya29.c.", "sk_live_"])
def test_a_key_that_only_its_opening_gives_away(opening):
    reply = {"value": f"{opening}9fQ2xL7vB1nM4kT8wZ3cY6hJ0dR5sA2e", "call": f"{opening}hub_download_with_progress"}
    assert json.loads(reply_body(capture(new_redactor(), post(), [reply]))) == reply | {"value": "[redacted]"}


@pytest.mark.parametrize("result", [{"authorization": "declined"}, {"require_password": "yes"}, {"api_key": "expired"}])
def test_a_verdict_under_the_name_of_a_credential_is_kept(result):
    request = post({"result": result, "content": json.dumps(result)})
    assert redacted(request).body == request.body

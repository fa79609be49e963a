"""Redaction: removes secrets from traffic before it is stored or shown.

Redaction works in memory, on the tap's own copy of a call; the client and the peer get the real bytes. It changes only
the secrets, so the rest of a body is stored as it was sent. It makes two passes.

Learning secrets by their place
-------------------------------
A secret is hard to recognise by its value, and much easier by where it is sent: an `Authorization` header, a
query parameter or JSON field with a credential's name, the password in a URL. The first pass replaces the values in
such places. Names differ in how much they prove (`Certainty`): anything under `password` is a secret, while a value
under `code` is one only if it also looks like one. Users add their own places and values with `--redact` and
`--secret-env`.

Searching for them elsewhere
----------------------------
A secret that was sent properly in a header may also turn up in a message or an error. So the first pass adds what it
finds to the `SecretRegistry`, and a second pass searches every string for those values, as they are, percent-encoded
and JSON-escaped, and inside the base64 of files. Values under 8 characters, and others that might be ordinary words,
are replaced where they were found but not searched for (`search=False`), since that would garble innocent text.
`typed_secrets.py` has the exception, for a header that the user typed. The registry is kept only in memory.

Placeholders and fingerprints
-----------------------------
A secret is replaced by a placeholder such as `[redacted:18849d1729e9]`. The digits are its fingerprint, an HMAC under
the recording's salt. One secret has one placeholder throughout a recording, so a check can ask whether a key reached
a peer although the key was never stored. A cassette has no salt, and its placeholders are a bare `[redacted]`.
Placeholders are never redacted again, so it is safe to redact the same call twice.

Secrets split over a stream
---------------------------
A model streams its answer a few characters at a time, so no single event may hold a whole secret. The parts of each
artifact, and of each role's messages, are therefore joined into a `TextStream` and searched as one text. When that
text ends with what could be the start of a secret, `StreamRedactor` holds the frames back from storage until more
arrive or a deadline passes. The placeholder goes in the part where the secret starts, and the rest of the secret is
cut from the parts that follow. If the deadline passes first, at most 7 characters of a known secret are stored.

Secrets that are learnt late
----------------------------
A value can be stored before anything shows it to be a secret: it appears in a message, and only later in a header.
Whenever the registry learns a secret it adds that to its `news`, and `store/write/scrubber.py` redacts the run's recent
calls again and overwrites them. A client may bring a new token with every call, so `late/samples.py` first rules out
the calls that can't contain any of the news.

Reading order
-------------
1. `redactor.py`: the entry points, `Redactor` for requests and whole replies and `StreamRedactor` for frames.
2. `rules.py`: which names mean a credential, and the user's own rules.
3. `secret_registry.py`: the known secrets, their placeholders, and the search.
4. `credentials.py`, `scanner.py` and `bodies.py`: the first pass, over headers and URLs, free text, and JSON.
   `url_paths.py` adds the keys in the paths of webhook URLs.
5. `split_secrets.py` and `split_credentials.py`: secrets that span parts, known ones and new ones respectively.

6. `captured/`: what is different for model, MCP and plain HTTP calls.

`capture.py` connects all this to the recorder. `docs/reference/security.md` lists what redaction can't catch.
"""

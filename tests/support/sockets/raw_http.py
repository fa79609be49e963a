"""A client that writes its own bytes, for requests that no HTTP library would send."""

import http.client
import socket
from urllib.parse import urlsplit

import h2.config
import h2.connection
import h2.events


def connect(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=10)


def tunnel(proxy, url):
    connection = connect(proxy)
    connection.sendall(f"CONNECT {urlsplit(url).netloc} HTTP/1.1\r\n\r\n".encode())
    assert b" 200 " in connection.recv(999)
    return connection


def read_response(connection):
    """The response, with its body in `body`."""
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        response.body = response.read()
        return response


def exchange(connection, first_line, headers, body=b""):
    lines = [f"{first_line} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    connection.sendall("\r\n".join([*lines, f"Content-Length: {len(body)}", "", ""]).encode() + body)
    return read_response(connection)


def get_over_http2(url, *requests):
    """Makes each request, given by its headers, on one connection. Returns each status and body."""
    client, answers = h2.connection.H2Connection(h2.config.H2Configuration(header_encoding="utf-8")), []
    client.initiate_connection()
    with connect(url) as connection:
        for headers in requests:
            pseudo = {":method": "GET", ":scheme": "http", ":path": "/", ":authority": "localhost"}
            client.send_headers(client.get_next_available_stream_id(), list((pseudo | headers).items()), True)
            events = []
            while not any(isinstance(event, h2.events.StreamEnded) for event in events):
                connection.sendall(client.data_to_send())
                data = connection.recv(2**16)
                assert data, f"closed after {events}"
                events += client.receive_data(data)
            [head] = (dict(each.headers) for each in events if isinstance(each, h2.events.ResponseReceived))
            body = b"".join(each.data for each in events if isinstance(each, h2.events.DataReceived))
            answers.append((int(head[":status"]), body))
    return answers

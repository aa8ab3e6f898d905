"""An upload written straight to a socket, so that a test can stop it halfway and count what was sent."""

import http.client
import json
import select

from yarl import URL


class OpenUpload:
    """Chunked, unless it declares a `length`."""

    def __init__(self, client, *, length=None):
        self._connection = http.client.HTTPConnection(URL(client.url).host, URL(client.url).port, timeout=60)
        self._connection.putrequest("POST", "/v1/artifacts")
        self._connection.putheader("Authorization", f"Bearer {client.key}")
        self._connection.putheader(*(("Content-Length", length) if length else ("Transfer-Encoding", "chunked")))
        self._connection.endheaders()

    def send(self, chunk):
        """An empty chunk ends the body."""
        self._connection.send(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def send_until_answered(self, *, most):
        """How many bytes that took."""
        sent, chunk = 0, bytes(64 * 1024)
        while sent < most and not select.select([self._connection.sock], [], [], 0.002)[0]:
            self.send(chunk)
            sent += len(chunk)
        return sent

    def answer(self):
        response = self._connection.getresponse()
        return response.status, json.load(response)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._connection.close()

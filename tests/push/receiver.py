"""Usage: receiver.py [CERTIFICATE KEY]

Plays Pyroscope and an OTLP receiver on loopback. It prints its port, and refuses connections until
it reads a line: the answers to give, of which the last is repeated. Another line replaces them.
An answer is STATUS, STATUS:RETRY_AFTER_SECONDS, STATUS:date, `partial`, `drop` or `hang`.

It prints `request ANSWER TIME BYTES UNCOMPRESSED_BYTES TARGET HEADERS` for each request, then
`sample ...` for what it accepts, with tabs between. A request that breaks a rule gets `invalid`.
"""

import email.utils
import gzip
import http.server
import ssl
import sys
import threading
import time
import urllib.parse

from decode import otlp_samples, proto, pyroscope_samples, require

answers = []
stored = {}
lock = threading.Lock()


def unless_taken_for_copies(samples):
    """Of profiles with one type, labels and millisecond, Pyroscope shows one."""

    def key(sample):
        time_ns, kind, labels = sample.split("\t")[:3]
        return int(time_ns) // 1_000_000, kind, labels

    request = hash(tuple(samples))
    return [each for each in samples if stored.setdefault(key(each), request) == request]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def decode(self, body):
        form = (
            urllib.parse.urlsplit(self.path).path,
            self.headers["Content-Type"],
            self.headers["Content-Encoding"],
        )
        if form == ("/push.v1.PusherService/Push", "application/proto", None):
            return pyroscope_samples(body)
        require(form == ("/v1development/profiles", "application/x-protobuf", "gzip"), form)
        return otlp_samples(gzip.decompress(body))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with lock:
            answer = answers.pop(0) if len(answers) > 1 else answers[0]
            try:
                samples, size = self.decode(body)
            except Exception as error:
                print(f"invalid\t{error!r}", flush=True)
                answer, samples, size = "400", [], 0
            headers = "|".join(f"{name}: {value}" for name, value in self.headers.items())
            facts = ("request", answer, time.time_ns(), len(body), size, self.path, headers)
            lines = ["\t".join(map(str, facts))]
            if answer == "200":
                lines += ["sample\t" + sample for sample in unless_taken_for_copies(samples)]
            print("\n".join(lines), flush=True)
        if answer == "hang":
            threading.Event().wait()
        if answer == "drop":
            self.close_connection = True
        else:
            self.respond(*answer.split(":"))

    def respond(self, status, retry_after=None):
        # It repeats the credentials, as a careless server might.
        words = f"not today, {self.headers['Authorization'] or 'stranger'}"
        if status == "partial":
            response = proto.OtlpResponse(
                partial_success={"rejected_profiles": 1, "error_message": words}
            )
            status, body = "200", response.SerializeToString()
        elif status == "200":
            body = b""
        elif self.path.endswith("/profiles"):
            body = proto.Status(message=words).SerializeToString()
        else:
            body = words.encode()
        self.send_response(int(status))
        if retry_after == "date":
            retry_after = email.utils.formatdate(time.time() + 1.5, usegmt=True)
        if retry_after:
            self.send_header("Retry-After", retry_after)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def main():
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
    server.server_bind()
    if len(sys.argv) > 1:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*sys.argv[1:])
        server.socket = context.wrap_socket(server.socket, server_side=True)
    print(f"{server.server_port}\nready", flush=True)
    answers[:] = input().split()
    server.server_activate()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print("answering", flush=True)
    for line in sys.stdin:
        with lock:
            answers[:] = line.split()
            print("answering", flush=True)


main()

"""An OpenAI-compatible server that answers as it is told."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"key": self.headers.get("Authorization")})
        answer = self.server.answer(request) if callable(self.server.answer) else self.server.answer
        text = answer if isinstance(answer, str) else json.dumps(answer)
        reply = {"choices": [{"message": {"content": text}}], "usage": {"total_tokens": 400}}
        reply = answer if isinstance(answer, dict) and "choices" in answer else reply
        refuses = isinstance(answer, int)
        self.send_response(answer if refuses else 200)
        if refuses and self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        refusal = {"error": f"No credit left for {self.headers.get('Authorization')}"}
        self.wfile.write(json.dumps(refusal if refuses else reply).encode())

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": self.server.models}).encode())

    def log_message(self, *_):
        pass


class ChatServer(ThreadingHTTPServer):
    """`answer` is text, JSON, a whole reply, an HTTP status, or a function of the request."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer = self.retry_after = ""
        self.requests, self.models = [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

"""What a project's own tests do with servers on this machine. Prints each one's result, as a line of JSON."""

import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MOCK_REPLY = json.dumps({"choices": [{"message": {"content": "<searchWeb>x</searchWeb>"}, "finish_reason": "stop"}]})
FETCH = "fetch(process.argv[1]).then(reply => reply.text()).then(console.log)"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/drop":
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        body = (MOCK_REPLY if self.command == "POST" else "hello").encode()
        self.send_response(500 if self.path == "/broken" else 200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body) + (self.path == "/short")))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.do_GET()


def curl(*arguments):
    return ["curl", "--silent", *arguments]


def python(url):
    return [sys.executable, "-c", f"import urllib.request; print(urllib.request.urlopen('{url}').read())"]


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
up, down = f"http://localhost:{server.server_port}", "http://localhost:3999"
question = json.dumps({"model": "mock", "messages": [{"role": "user", "content": "Hello"}]})
commands = {
    "up": curl(up),
    "up by address": curl(up.replace("localhost", "127.0.0.1")),
    "up for Python": python(up),
    "up for Node": ["node", "-e", FETCH, up],
    "down": curl(down),
    "down for Python": python(down),
    "error page": curl("--write-out", "%{http_code}", f"{up}/broken"),
    "dropped": curl(f"{up}/drop"),
    "cut short": curl(f"{up}/short"),
    "mock model": curl("--json", question, f"{up}/v1/chat/completions"),
}
done = {name: subprocess.run(command, capture_output=True, text=True) for name, command in commands.items()}
print(json.dumps({name: [each.returncode, each.stdout] for name, each in done.items()}))

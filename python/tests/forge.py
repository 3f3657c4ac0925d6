"""The APIs of GitHub and GitLab that we use, as their docs describe them, on a loopback port."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

BOT = {"id": 41, "type": "Bot"}
VISITOR = {"id": 7, "type": "User"}


class Forge(ThreadingHTTPServer):
    def __init__(self, kind):
        super().__init__(("127.0.0.1", 0), Handler)
        self.kind, self.comments, self.read_only = kind, [], False
        # Each is used up by one write: "limit", "secondary", or "lost" for an answer that does not arrive.
        self.mishaps = []
        # Request 5, as its API gives it, and the last state that was set for each commit.
        self.request, self.statuses = None, {}
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def add(self, body, author=BOT):
        key = "user" if self.kind == "github" else "author"
        self.comments.append({"id": 1000 + len(self.comments), "body": body, key: author})
        return self.comments[-1]

    def ours(self):
        return [each["body"] for each in self.comments if BOT in each.values()]

    def variables(self):
        if self.kind == "gitlab":
            return {
                "CI_API_V4_URL": f"{self.url}/api/v4",
                "CI_MERGE_REQUEST_PROJECT_ID": "12",
                "CI_MERGE_REQUEST_IID": "5",
                "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
                "GITLAB_TOKEN": "secret",
            }
        return {
            "GITHUB_API_URL": self.url,
            "GITHUB_REPOSITORY": "team/kernels",
            "GITHUB_EVENT_NAME": "pull_request",
            "GITHUB_REF": "refs/pull/5/merge",
            "GITHUB_HEAD_REF": "topic",
            "GITHUB_BASE_REF": "main",
            "GITHUB_TOKEN": "secret",
        }


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, value, headers=()):
        body = json.dumps(value).encode()
        self.send_response(status)
        for name, text in [("Content-Length", len(body)), ("Content-Type", "application/json"), *headers]:
            self.send_header(name, str(text))
        self.end_headers()
        self.wfile.write(body)

    def serve(self):
        forge, url = self.server, urlsplit(self.path)
        is_github = forge.kind == "github"
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        url = url._replace(path=url.path.replace("team%2Fkernels", "12"))
        # The project is public.
        if (self.command, url.path) == ("GET", "/api/v4/projects/12/merge_requests/5"):
            return self.answer(200, forge.request)
        thread = "/repos/team/kernels/issues/5/comments" if is_github else "/api/v4/projects/12/merge_requests/5/notes"
        one = re.fullmatch(r"/repos/team/kernels/issues/comments/(\d+)" if is_github else thread + r"/(\d+)", url.path)
        if self.headers["Authorization"] != "Bearer secret" or not self.headers["User-Agent"]:
            return self.answer(401, {"message": "Bad credentials"})
        if (self.command, url.path) == ("GET", "/user" if is_github else "/api/v4/user"):
            refusal = {"message": "Resource not accessible by integration"}
            return self.answer(403, refusal) if is_github else self.answer(200, BOT)
        if (self.command, url.path) == ("GET", "/repos/team/kernels/pulls"):
            is_asked_for = parse_qs(url.query)["head"] == [forge.request["head"]["label"]]
            return self.answer(200, [forge.request] if is_asked_for else [])
        if self.command == "POST" and url.path.startswith("/repos/team/kernels/statuses/") and not forge.read_only:
            forge.statuses[url.path.rsplit("/")[-1], sent["context"]] = sent["state"]
            return self.answer(201, sent)
        if (self.command, url.path) == ("GET", thread):
            query = parse_qs(url.query)
            size, page = min(100, int(query.get("per_page", [20])[0])), int(query.get("page", [1])[0])
            listed = forge.comments if is_github else forge.comments[::-1]
            return self.answer(200, listed[(page - 1) * size : page * size])
        is_new = (self.command, url.path) == ("POST", thread)
        if not is_new and not (one and self.command == ("PATCH" if is_github else "PUT")):
            return self.answer(404, {"message": "Not Found"})
        if forge.read_only:
            return self.answer(403, {"message": "Resource not accessible by integration"})
        if len(sent["body"]) > (65_536 if is_github else 1_000_000):
            return self.answer(422, {"message": "Body is too long"})
        mishap = forge.mishaps.pop(0) if forge.mishaps else None
        if mishap == "limit":
            headers = [("x-ratelimit-remaining", 0), ("x-ratelimit-reset", int(time.time()))]
            return self.answer(403, {"message": "API rate limit exceeded"}, headers)
        if mishap == "secondary":
            return self.answer(429, {"message": "Retry later"}, [("Retry-After", 1)])
        comment = forge.add("") if is_new else forge.comments[int(one[1]) - 1000]
        comment["body"] = sent["body"]
        return self.answer(502, {}) if mishap == "lost" else self.answer(201 if is_new else 200, comment)

    do_GET = do_POST = do_PUT = do_PATCH = serve

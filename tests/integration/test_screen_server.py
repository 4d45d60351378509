"""Whom the screen's server answers, and what it makes of requests that the page would not send."""

import json
import re
from http.client import HTTPConnection
from queue import SimpleQueue
from urllib.parse import urlsplit

import pytest
from websockets.sync.client import connect

from packager.boards.virtual.board import VirtualBoard
from packager.commands.sim.live import LiveBoard
from packager.commands.sim.screen import server as screen_server
from packager.commands.sim.simulation import Simulation


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with screen_server.serving(LiveBoard(Simulation(VirtualBoard()))) as running:
        running.host, running.token = urlsplit(running.address).netloc, running.address[-32:]
        yield running


def get(server, path, **headers):
    connection = HTTPConnection(server.host, timeout=30)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read().decode(), response.headers


def test_it_listens_on_loopback_and_serves_the_page_and_all_that_it_names(server):
    assert server.sockets.socket.getsockname()[0] == "127.0.0.1"
    status, page, headers = get(server, f"/?token={server.token}")
    assert status == 200 and "default-src 'self'" in headers["Content-Security-Policy"]
    named = re.findall(r'(?:href|src)="(?!data:)([^"]+)', page)
    assert {get(server, path)[0] for path in named} == {200}


def test_it_refuses_a_wrong_token_host_or_origin(server):
    page, port = f"/?token={server.token}", server.host.partition(":")[2]
    refused = [
        get(server, "/"),
        get(server, "/?token=" + "x" * 32),
        get(server, "/?token=%E0%B8%81&ticket="),
        get(server, "/main.js"),
        get(server, "//main.js"),
        get(server, page, Host=f"site.invalid:{port}"),
        get(server, page, Origin="http://site.invalid"),
        get(server, page, Origin="null"),
        get(server, f"/{server.token}/socket"),
        get(server, "/wrong/socket", Origin=f"http://{server.host}"),
    ]
    assert [status for status, _, _ in refused] == [403] * len(refused)
    assert not any(server.token in body for _, body, _ in refused)
    assert get(server, f"/{server.token}/../server.py")[0] == 404
    assert get(server, page, Host=f"localhost:{port}")[0] == 200


def test_the_browser_is_given_a_ticket_that_works_once(server, monkeypatch):
    opened = SimpleQueue()
    monkeypatch.setenv("BROWSER", "any")
    monkeypatch.setattr(screen_server.webbrowser, "open", opened.put)
    server.open_browser_once()
    address = opened.get(timeout=30)
    assert server.token not in address
    path = address.removeprefix(f"http://{server.host}")
    assert get(server, path)[2]["Location"] == f"/?token={server.token}"
    assert get(server, path)[0] == 403


def test_a_bad_request_gets_a_problem_and_changes_nothing(server):
    requests = [
        "{",
        json.dumps({"do": "run", "script": "../elsewhere.py"}),
        json.dumps({"do": "control", "name": "humidity", "value": 101}),
        json.dumps({"do": "control", "name": "humidity", "value": float("nan")}),
        json.dumps({"do": "sound", "samples": "AA=="}),
        json.dumps({"do": "recording", "name": "..", "data": ""}),
    ]
    address = f"ws://{server.host}/{server.token}/socket"
    with connect(address, origin=f"http://{server.host}", proxy=None) as page:
        assert json.loads(page.recv(30))["bench"]["conditions"]["humidity"] == 50
        for request in requests:
            page.send(request)
            assert json.loads(page.recv(30)).keys() == {"problem"}

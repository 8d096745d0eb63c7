"""Starting the app on this computer alone."""

import socket
import threading
import webbrowser
from contextlib import suppress

import uvicorn

from bidwell.app.accounts import warm_up
from bidwell.app.web import web_app
from bidwell.problem.errors import InputError


def serve(port: int, *, open_browser: bool) -> None:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {error.strerror}; give another --port") from error
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    print(f"Bidwell is at {address}\nKeep this window open while you use it. Ctrl+C stops it.", flush=True)
    threading.Thread(target=warm_up, daemon=True).start()
    if open_browser:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    config = uvicorn.Config(web_app(), log_level="error", lifespan="off", timeout_graceful_shutdown=2)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
